"""Prepared data in memory: the rows, the links, and their statistics in every view.

A *view* is what can be known from a subset of the rows. With K folds there are K + 2 views, and
the last axis of every `[..., V]` array runs over them:

    0 .. K-1   the train rows without that fold   read by training batches from that fold
    K          the train rows                     read by evaluation, and by the refit for held-out rows
    K + 1      every row                          read by the served model

Train rows are hashed into folds 0 .. K-1 and held-out rows form fold K, so view `f` never holds a
row of fold `f`. Users and items are numbered from 1; 0 stands for an unknown id.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)


def visible(fold: np.ndarray, view: int, folds: int) -> np.ndarray:
    """Which of the rows with these folds the view holds."""
    return (fold != view) & ((fold < folds) | (view > folds))


@dataclass(frozen=True)
class Rows:
    """One entry for each distinct user and item, in the order of the users' histories.

    That is by user, then most recent first. A seeded hash of the two ids orders equal or absent times.
    """

    user: np.ndarray  # [R] int32
    item: np.ndarray  # [R] int32
    rating: np.ndarray  # [R] float32, NaN where unrated
    timestamp: np.ndarray  # [R] float64 seconds, NaN where absent
    split: np.ndarray  # [R] int8, an index into SPLITS
    fold: np.ndarray  # [R] int8
    by_item: np.ndarray  # [R] int32, the rows' positions in the order of the items' histories
    # sign(d) * ceil(|d| / step), within -4 .. 4, where a step is a quarter of the scale;
    # 0 where the row is unrated, or hidden from the view
    user_bucket: np.ndarray  # [R, V] int8, d = the rating less the item's mean in the view
    item_bucket: np.ndarray  # [R, V] int8, d = the rating less the user's mean in the view


@dataclass(frozen=True)
class Nodes:
    """The users or the items, sorted by id."""

    ids: np.ndarray  # [N] str objects; ids[0] is ""
    count: np.ndarray  # [N, V] int32, rows in the view
    mean: np.ndarray  # [N, V] float32, mean rating in the view; the view's global mean where there is none


@dataclass(frozen=True)
class Links:
    """Trust links without self-links or repeats, by user and then by a seeded hash of the two ids."""

    user: np.ndarray  # [L] int32
    friend: np.ndarray  # [L] int32
    weight: np.ndarray  # [L] float32, positive; 1 where not given
    late: np.ndarray  # [L] bool, made after the train rows' cut in a split by time: only the last view holds it
    reciprocal: np.ndarray  # [L, V] bool, the view also holds the opposite link
    strength: np.ndarray  # [L, V] int32, T = 1 + the shared items rated within delta (or either unrated)
    extra: np.ndarray  # [L, X] float32, the chosen columns of the trust file, as given


@dataclass(frozen=True)
class CoClicks:
    """Each item's strongest links to other items, by item and then by other."""

    item: np.ndarray  # [M] int32
    other: np.ndarray  # [M] int32
    count: np.ndarray  # [M, V] int32, users with both; 0 where the link is not among the view's strongest


@dataclass(frozen=True)
class Dataset:
    rows: Rows
    users: Nodes
    items: Nodes
    links: Links
    coclicks: CoClicks
    folds: int
    global_mean: np.ndarray  # [V] float32; 0 without ratings
    train_scale: tuple[float, float] | None  # as stated, else the range of the train ratings; None without ratings
    scale: tuple[float, float] | None  # as stated, else the range of all ratings
    fingerprint: str
    manifest: dict[str, Any]

    @property
    def train_view(self) -> int:
        return self.folds

    @property
    def served_view(self) -> int:
        return self.folds + 1

    def rows_in(self, view: int) -> np.ndarray:
        return visible(self.rows.fold, view, self.folds)

    def links_in(self, view: int) -> np.ndarray:
        return ~self.links.late | (view == self.served_view)
