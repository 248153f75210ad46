"""Prepared data in memory: the events, the rows, the links, the item table, and their statistics in every view.

An *event* is one line of the user's log. A *row* is one distinct user and item, derived from that pair's events.

A *view* is what can be known from a subset of the rows. With K folds there are K + 2 views, and
the last axis of every `[..., V]` array runs over them:

    0 .. K-1   the train rows without that fold   read by training batches from that fold
               (timed data: before that fold)
    K          the train rows                     read by evaluation, and by the refit for held-out rows
    K + 1      every row                          read by the served model

Train rows are hashed into folds 0 .. K-1, or cut into them by time if the data is timed. Held-out rows form
fold K, so view `f` never holds a row of fold `f`. Users and items are numbered from 1; 0 stands for an unknown id.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from features.core.item_table import ItemTable

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
ROLES = ("goal", "evidence", "negative")
GOAL, EVIDENCE, NEGATIVE = range(3)


def visible(fold: np.ndarray, view: int, folds: int, by_time: bool) -> np.ndarray:
    """Which of the rows with these folds the view holds."""
    return fold < view if by_time else (fold != view) & ((fold < folds) | (view > folds))


@dataclass(frozen=True)
class EventTypes:
    """The goals in the order given, then the other types by name. Untyped data has one goal, named ""."""

    names: tuple[str, ...]  # in lower case
    roles: np.ndarray  # [T] int8, an index into ROLES


@dataclass(frozen=True)
class Events:
    """Every event, by user and then oldest first. Absent times count as the oldest.

    Events with equal times stand by split and then in the input's order; those with none, by split and then by a
    seeded hash of the two ids. A constant column is a broadcast of one value, and takes no memory.
    """

    user: np.ndarray  # [E] int32
    item: np.ndarray  # [E] int32
    timestamp: np.ndarray  # [E] float64 seconds, NaN where absent
    type: np.ndarray  # [E] int8, an index into `EventTypes`
    count: np.ndarray  # [E] float32; 1 where not given
    rating: np.ndarray  # [E] float32, NaN where unrated
    # The event's own. A train event may belong to a held-out row: an item viewed before the cut and bought after it.
    split: np.ndarray  # [E] int8
    row: np.ndarray  # [E] int32, the position of the event's pair in `Rows`


@dataclass(frozen=True)
class Rows:
    """One entry for each distinct user and item, in the order of the users' histories.

    That is by user, then most recent first. A seeded hash of the two ids orders equal or absent times.

    One event *decides* a row's rating and split. It is the latest rating if the pair has one; else the first event
    of the pair's final run of goals or of negatives, so a repeated goal leaves the row in its earliest split; else
    the first event. No field of a row comes from an event in a later split than the row's.
    """

    user: np.ndarray  # [R] int32
    item: np.ndarray  # [R] int32
    rating: np.ndarray  # [R] float32, NaN where unrated
    timestamp: np.ndarray  # [R] float64 seconds of the first event, NaN where absent
    rated_at: np.ndarray  # [R] float64 seconds of the deciding event, NaN where absent
    role: np.ndarray  # [R] int8, that of the last goal or negative event; EVIDENCE where there is none
    split: np.ndarray  # [R] int8, an index into SPLITS
    fold: np.ndarray  # [R] int8
    by_item: np.ndarray  # [R] int32, the rows' positions in the order of the items' histories
    # sign(d) * ceil(|d| / step), within -4 .. 4, where a step is a quarter of the scale;
    # 0 where the row is unrated, or hidden from the view
    user_bucket: np.ndarray  # [R, V] int8, d = the rating minus the item's mean in the view
    item_bucket: np.ndarray  # [R, V] int8, d = the rating minus the user's mean in the view


@dataclass(frozen=True)
class Nodes:
    """The users or the items, sorted by id. The items include those that only the item table has."""

    ids: np.ndarray  # [N] str objects; ids[0] is ""
    count: np.ndarray  # [N, V] int32, GOAL rows in the view; so 0 for an item that was only viewed
    mean: np.ndarray  # [N, V] float32, mean rating in the view; the view's global mean where there is none


@dataclass(frozen=True)
class Links:
    """Trust links without self-links or repeats, by user and then by a seeded hash of the two ids."""

    user: np.ndarray  # [L] int32
    friend: np.ndarray  # [L] int32
    weight: np.ndarray  # [L] float32, positive; 1 where not given
    timestamp: np.ndarray  # [L] float64 seconds, NaN where absent
    late: np.ndarray  # [L] bool, made after the train rows' cut in a split by time: only the last view holds it
    reciprocal: np.ndarray  # [L, V] bool, the view also holds the opposite link
    # T = 1 + the items that are GOAL rows of both users, or NEGATIVE rows of both, rated within delta or unrated
    strength: np.ndarray  # [L, V], of the narrowest signed type that holds it
    extra: np.ndarray  # [L, X] float32, the chosen columns of the trust file, as given


@dataclass(frozen=True)
class CoClicks:
    """Each item's strongest links to other items, by item and then by other."""

    item: np.ndarray  # [M] int32
    other: np.ndarray  # [M] int32
    count: np.ndarray  # [M, V] int32, users with GOAL rows of both; 0 where not among the view's strongest


@dataclass(frozen=True)
class Dataset:
    event_types: EventTypes
    events: Events
    rows: Rows
    users: Nodes
    items: Nodes
    item_table: ItemTable
    private: np.ndarray  # [U] bool, the users whom no answer may name
    links: Links
    coclicks: CoClicks
    folds: int
    fold_starts: np.ndarray | None  # [K - 1] float64, the times at which folds 1 .. K-1 begin; None if they are hashed
    timed: bool  # the held-out events are the train events' future, but for a few
    ordered: bool  # each user's held-out events follow their own train events, but for a few; true of all timed data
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
        return visible(self.rows.fold, view, self.folds, self.fold_starts is not None)

    def links_in(self, view: int) -> np.ndarray:
        if self.fold_starts is not None and view < self.folds:
            return ~self.links.late & ~(self.links.timestamp >= self.fold_starts[max(view - 1, 0)])
        return ~self.links.late | (view == self.served_view)

    def without_graph_features(self) -> Self:
        """With no co-clicks or item histories, and every trust strength 1. They are a third of the data's memory."""
        coclicks = CoClicks(*(column[:0].copy() for column in vars(self.coclicks).values()))
        links = replace(self.links, strength=np.broadcast_to(np.int8(1), self.links.strength.shape))
        return replace(
            self, coclicks=coclicks, links=links, rows=replace(self.rows, by_item=self.rows.by_item[:0].copy())
        )
