"""Whether a split follows time. Both judgements allow a few events that are untimed or out of place."""

import numpy as np

from features.core.dataset import TRAIN, VALIDATION

FEW = 0.05


def is_timed(timestamp: np.ndarray, split: np.ndarray) -> bool:
    """Whether the validation events come after nearly all train events. A sample of the events will do."""
    train, held = (timestamp[split == each] for each in (TRAIN, VALIDATION))
    # Untimed events count as the oldest, so they may be many in train, and only few in validation.
    if not len(held) or np.isnan(held).mean() > FEW or np.isnan(train).mean() > 0.5:
        return False
    early, late = np.nanquantile(train, [0.1, 1 - FEW])
    first, last = np.nanquantile(held, [FEW, 1 - FEW])
    return bool(first >= late and last > early)


def fold_starts(train_times: np.ndarray, folds: int) -> list[float]:
    """The times that cut the train events into equal folds. Equal times stay together, so a fold may be empty."""
    return np.nanquantile(train_times, np.arange(1, folds) / folds, method="higher").tolist()


def count_order(user: np.ndarray, timestamp: np.ndarray, split: np.ndarray) -> tuple[int, int]:
    """How many held-out events come after their user's last train event, and how many before it or at no time."""
    train = split == TRAIN
    last = np.full(user.max(initial=0) + 1, np.nan)
    np.fmax.at(last, user[train], timestamp[train])
    held, last = timestamp[~train], last[user[~train]]
    return int((held > last).sum()), int(((held < last) | np.isnan(held)).sum())


def is_ordered(in_order: int, out_of_order: int) -> bool:
    """Whether each user's held-out events follow their own train events, from the totals of `count_order`."""
    return in_order > 0 and out_of_order <= FEW * (in_order + out_of_order)
