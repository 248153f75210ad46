"""What an export says of the data behind it, so that the next night's data can be compared with it.

It holds counts and sketches, and no id, row or link.
"""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from features.core.dataset import ROLES, Dataset
from pipeline.runs.gate.sketch import Sketch, hash_ids, hash_pairs

SUMMARY = Path("assets.extra", "data_summary.json")
PERIODS = 4


class Period(BaseModel):
    """The rows from `start` up to `end`. With neither, it is every row, timed or not."""

    start: float | None = None
    end: float | None = None
    users: Sketch
    items: Sketch
    rows: Sketch
    ratings: Sketch | None = None  # each rated row, with whether its rating is above `DataSummary.mean_rating`


class EventType(BaseModel):
    role: str
    recent: int  # its events in the last period


class DataSummary(BaseModel):
    """A later release may add optional fields, and must keep the meaning of these."""

    periods: list[Period]  # oldest first; the last has no end
    scale: tuple[float, float] | None = None  # None unless there are two different ratings
    mean_rating: float | None = None
    links: Sketch | None = None
    event_types: dict[str, EventType] = {}
    described_items: int = 0  # of the last period's items, those that the item table has
    item_columns: list[str] = []


@dataclass(frozen=True)
class HashedRows:
    """Rows whose users and items are hashes of their ids, and so can be compared between datasets."""

    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray
    timestamp: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset) -> HashedRows:
        rows, users, items = dataset.rows, hash_ids(dataset.users.ids), hash_ids(dataset.items.ids)
        return cls(users[rows.user], items[rows.item], rows.rating, rows.timestamp)

    def between(self, start: float | None, end: float | None) -> HashedRows:
        if start is None:
            return self
        chosen = (self.timestamp >= start) & (self.timestamp < (np.inf if end is None else end))
        return HashedRows(self.user[chosen], self.item[chosen], self.rating[chosen], self.timestamp[chosen])

    def pairs(self) -> np.ndarray:
        return hash_pairs(self.user, self.item)

    def opinions(self, mean_rating: float) -> np.ndarray:
        """Only the side of the mean counts, so ratings that are computed afresh each night still match."""
        above = (self.rating > mean_rating).astype(np.uint64)
        return hash_pairs(self.pairs(), above)[~np.isnan(self.rating)]

    def period(self, start: float | None = None, end: float | None = None, mean_rating: float | None = None) -> Period:
        rows = self.between(start, end)
        return Period(
            start=start,
            end=end,
            users=Sketch.of(np.unique(rows.user)),
            items=Sketch.of(np.unique(rows.item)),
            rows=Sketch.of(rows.pairs()),
            ratings=None if mean_rating is None else Sketch.of(rows.opinions(mean_rating)),
        )


def hashed_links(dataset: Dataset) -> np.ndarray:
    users = hash_ids(dataset.users.ids)
    return hash_pairs(users[dataset.links.user], users[dataset.links.friend])


def rating_scale(dataset: Dataset) -> tuple[float, float] | None:
    ratings = dataset.rows.rating
    return dataset.scale if np.fmin.reduce(ratings) < np.fmax.reduce(ratings) else None


def event_types(dataset: Dataset, since: float | None) -> dict[str, EventType]:
    events, types = dataset.events, dataset.event_types
    counts = np.bincount(
        events.type if since is None else events.type[events.timestamp >= since], None, len(types.names)
    )
    return {
        name: EventType(role=ROLES[role], recent=int(count))
        for name, role, count in zip(types.names, types.roles, counts, strict=True)
    }


def described_items(dataset: Dataset, since: float | None) -> int:
    items = dataset.rows.item if since is None else dataset.rows.item[dataset.rows.timestamp >= since]
    return int(dataset.item_table.listed[np.unique(items)].sum())


def summarise(dataset: Dataset) -> DataSummary:
    rows, scale = HashedRows.of(dataset), rating_scale(dataset)
    mean = float(dataset.global_mean[dataset.served_view]) if scale else None
    times, starts = rows.timestamp[~np.isnan(rows.timestamp)], [None]
    if 2 * len(times) > len(rows.timestamp):
        starts = np.unique(np.quantile(times, np.arange(PERIODS) / PERIODS, method="lower")).tolist()
    periods = [rows.period(start, end, mean) for start, end in itertools.pairwise([*starts, None])]
    return DataSummary(
        periods=periods,
        scale=scale,
        mean_rating=mean,
        links=Sketch.of(hashed_links(dataset)),
        event_types=event_types(dataset, starts[-1]),
        described_items=described_items(dataset, starts[-1]),
        item_columns=list(dataset.item_table.columns),
    )
