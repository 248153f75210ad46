"""The metrics, one value for each row or user, and the paired test between two systems. No TensorFlow."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from features.core.dataset import Rows

LOWER_IS_BETTER = {"mae", "rmse"}


def sample(keys: np.ndarray, most: int) -> tuple[np.ndarray, int]:
    """Which entries belong to a seeded sample of at most `most` distinct keys, and the sample's size."""
    chosen = np.random.default_rng(0).permutation(np.unique(keys))[:most]
    return np.isin(keys, chosen), len(chosen)


def pairs_frame(rows: Rows, chosen: np.ndarray) -> pd.DataFrame:
    """The user, item and rating of the rows at these positions, which are the frame's index."""
    return pd.DataFrame({name: getattr(rows, name)[chosen] for name in ("user", "item", "rating")}, chosen)


def list_frame(users: np.ndarray, items: np.ndarray) -> pd.DataFrame:
    """The user, rank and item of each entry of `items [B, k]` that is not padding."""
    row, column = np.nonzero(items)
    return pd.DataFrame({"user": users[row], "rank": column + 1, "item": items[row, column]})


def rating_errors(truth: pd.DataFrame, scores: np.ndarray) -> pd.DataFrame:
    """A row for each of `truth`'s, indexed by user. The `rmse` column is squared until `average` takes its root."""
    error = np.asarray(scores, np.float64) - truth["rating"].to_numpy(np.float64)
    return pd.DataFrame({"mae": np.abs(error), "rmse": error**2}, truth["user"].to_numpy())


def list_quality(truth: pd.DataFrame, lists: pd.DataFrame, k: int) -> pd.DataFrame:
    """A row for each user of `truth` (user, item), from `lists` (user, rank from 1, item)."""
    wanted = truth.groupby("user").size()
    hits = lists[lists["rank"] <= k].merge(truth[["user", "item"]]).sort_values(["user", "rank"])
    hits = hits.assign(
        hit=1, gain=1 / np.log2(hits["rank"] + 1), precision=(hits.groupby("user").cumcount() + 1) / hits["rank"]
    )
    found = hits.groupby("user")[["hit", "gain", "precision"]].sum().reindex(wanted.index, fill_value=0)
    ideal = np.cumsum(1 / np.log2(np.arange(k) + 2))[np.minimum(wanted, k) - 1]
    columns = {"recall": found["hit"] / wanted, "ndcg": found["gain"] / ideal, "map": found["precision"] / wanted}
    return pd.DataFrame(columns | {"precision": found["hit"] / k}).add_suffix(f"@{k}").astype(float)


def auc(positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
    """For each positive and its one negative; a tie is half right, and NaN where there is no negative."""
    return (np.sign(positive - negative) + 1) / 2


def average(values: pd.DataFrame) -> dict[str, float]:
    return {
        str(name): float(np.sqrt(mean) if name == "rmse" else mean) for name, mean in values.mean().dropna().items()
    }


def paired_test(ours: pd.Series, theirs: pd.Series) -> dict[str, float]:
    """Ours minus theirs, with a 95% interval and a two-sided p-value from a t-test.

    Both are one column of the frames above. A user's rows are not independent, so users are the units.
    """
    difference = pd.Series(ours.to_numpy() - theirs.to_numpy(), ours.index)
    mean, users = float(difference.mean()), difference.index.nunique()
    totals = (difference - mean).groupby(level=0).sum()
    error = float(np.sqrt(np.square(totals).sum() * users / max(users - 1, 1))) / len(difference)
    freedom = max(users - 1, 1)
    p_value = 1.0 if users < 2 or mean == 0 else float(2 * stdtr(freedom, -abs(mean) / max(error, 1e-300)))
    # a² - b² = (a - b)(a + b) turns a difference of mean squares into one of their roots.
    unit = (float(np.sqrt(ours.mean()) + np.sqrt(theirs.mean())) or 1.0) if ours.name == "rmse" else 1.0
    margin = float(stdtrit(freedom, 0.975)) * error
    return {
        "difference": mean / unit,
        "low": (mean - margin) / unit,
        "high": (mean + margin) / unit,
        "p_value": p_value,
    }
