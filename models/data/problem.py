"""One task on one dataset: which rows are targets, and in what units."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from features.core.dataset import SPLITS, TRAIN, VALIDATION, Dataset
from features.core.errors import KithError
from features.core.graph import Graph
from models.data.biases import RIDGES, fit_biases


def default_task(dataset: Dataset) -> str:
    return "ranking" if np.isnan(dataset.rows.rating).any() else "rating"


class Problem:
    """Models see any rating scale as -2 .. 2, in steps of a quarter of the train rows' range.

    `spent` marks held-out rows that the starting weights have already learned from. They measure nothing.
    """

    def __init__(self, dataset: Dataset, task: str, liked: float | None = None, spent: np.ndarray | None = None):
        self.dataset, self.task, self.rows = dataset, task, dataset.rows
        self.users, self.items = len(dataset.users.ids), len(dataset.items.ids)
        low, high = dataset.train_scale or (0.0, 0.0)
        self.middle, self.step = (low + high) / 2, (high - low) / 4 or 1.0
        rated = ~np.isnan(self.rows.rating)
        self.labels = np.nan_to_num(self.standardised(self.rows.rating))
        if liked is not None:
            self.liked = ~rated | (self.rows.rating >= np.float32(liked))
        else:
            self.liked = ~rated | (self.labels > 1e-6) | (low == high)
        self.targets = rated if task == "rating" else self.liked
        self.spent = np.zeros_like(rated) if spent is None else spent & (self.rows.split != TRAIN)
        for split in (TRAIN, VALIDATION):
            if not len(self.split(split)):
                wanted = (
                    "a rating; try --task ranking" if task == "rating" else "a liked item; lower --set liked=RATING"
                )
                cause = "is new to the warm-start run" if self.spent.any() else f"has {wanted}"
                raise KithError(f"no {SPLITS[split]} row {cause}")

    def standardised(self, ratings: np.ndarray) -> np.ndarray:
        return ((ratings - self.middle) / self.step).astype(np.float32)

    def ratings(self, scores: np.ndarray) -> np.ndarray:
        """Standardised scores on the train rows' scale."""
        return np.clip(scores * self.step + self.middle, *self.dataset.train_scale or (0, 0))

    def split(self, split: int) -> np.ndarray:
        """The positions of a split's targets."""
        return np.flatnonzero(self.targets & (self.rows.split == split) & ~self.spent)

    def matrix(self, chosen: np.ndarray) -> sp.csr_array:
        """A user-by-item matrix of ones whose entries are the chosen rows, in order."""
        ends = np.cumsum(np.bincount(self.rows.user[chosen], minlength=self.users))
        item = self.rows.item[chosen]
        parts = np.ones(len(item), np.float32), item, np.r_[0, ends].astype(np.int32)
        return sp.csr_array(parts, (self.users, self.items))

    def known(self, last_split: int) -> Graph:
        """Every item that each user has, liked or not, in the splits up to `last_split`."""
        chosen = self.rows.split <= last_split
        return Graph.of(self.users, self.rows.user[chosen], self.rows.item[chosen]).padded(len(chosen) + 1)

    @cached_property
    def chronological(self) -> bool:
        """Whether the validation rows are the train rows' future."""
        train, held = (self.rows.timestamp[self.rows.split == split] for split in (TRAIN, VALIDATION))
        timed = not np.isnan(self.rows.timestamp).any()
        return timed and bool(np.quantile(held, 0.05) >= np.quantile(train, 0.95) > np.quantile(train, 0.1))

    @cached_property
    def ridges(self) -> np.ndarray:
        """The biases' two penalties, `[1, 2]`, chosen on the validation rows."""
        train, held = self.split(TRAIN), self.split(VALIDATION)
        predicted = fit_biases(self.matrix(train), self.labels[train], RIDGES).predict(
            self.rows.user[held], self.rows.item[held]
        )
        return RIDGES[[np.square(predicted - self.labels[held, None]).mean(0).argmin()]]
