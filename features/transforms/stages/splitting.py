"""Stage 3: give each row its split and fold, and shuffle by item."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from features.core.dataset import SPLITS, TEST, TRAIN, VALIDATION
from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.hashing import content_sum, draw
from features.transforms.engine.runner import Addressed, Report
from features.transforms.engine.shards import Ranges, deal
from features.transforms.engine.workspace import Workspace
from features.transforms.settings import DataSettings

SAMPLE_ROWS = 1_000_000  # up to here a split by time has exactly the shares asked for


@dataclass(frozen=True)
class Cuts:
    """Where validation, and then test, begin among the rows that are not yet held out.

    Rows stand in the order of (time, draw), so a seeded draw divides the rows of a day that a cut falls in.
    """

    by_time: bool
    starts: tuple[tuple[float, float], ...]

    def split(self, time: np.ndarray, lot: np.ndarray) -> np.ndarray:
        time = _sort_time(time, self.by_time)
        split = np.full(len(lot), TRAIN, np.int8)
        for name, (start_time, start_lot) in zip((VALIDATION, TEST), self.starts, strict=False):
            split[(time > start_time) | ((time == start_time) & (lot >= start_lot))] = name
        return split


def sample(rows: Block, seed: int) -> Block:
    """The rows that `choose_cuts` may need of this shard."""
    free = rows["split"] == TRAIN
    key = rows["key"][free]
    return _thinned({"key": key, "time": rows["rated_at"][free], "lot": draw(key, "split", seed)})


def choose_cuts(samples: Iterable[Block], shares: tuple[float, ...], by_time: bool) -> Cuts:
    """Cuts that give train and one or two more splits these shares, and leave none empty if rows allow."""
    shards = iter(samples)
    rows = next(shards)
    for more in shards:
        rows = _thinned(blocks.concat([rows, more]))
    count = len(rows["lot"])
    shares = tuple(share for share in shares if share)[:count]
    edges = np.cumsum(shares)[:-1] / sum(shares)
    if not by_time:
        # Fixed thresholds make a row's split its own affair. Only tiny data needs the counting below.
        cuts = Cuts(by_time, tuple((0.0, float(edge)) for edge in edges))
        if len(np.unique(cuts.split(rows["time"], rows["lot"]))) == len(shares):
            return cuts
    time = _sort_time(rows["time"], by_time)
    order = np.lexsort((rows["lot"], time))
    starts = [0]
    for index, edge in enumerate(edges):
        starts.append(min(max(round(edge * count), starts[-1] + 1), count - len(edges) + index))
    return Cuts(by_time, tuple((float(time[row]), float(rows["lot"][row])) for row in order[starts[1:]]))


def _sort_time(time: np.ndarray, by_time: bool) -> np.ndarray:
    return np.nan_to_num(time, nan=-np.inf) if by_time else np.zeros(len(time))


def _thinned(rows: Block) -> Block:
    if len(rows["key"]) <= SAMPLE_ROWS:
        return rows
    return blocks.take(rows, np.argpartition(rows["key"], SAMPLE_ROWS)[:SAMPLE_ROWS])


@dataclass(frozen=True)
class Splitting:
    workspace: Workspace
    settings: DataSettings
    cuts: Cuts
    items: Ranges
    first_user: list[int]  # of each user shard
    first_row: list[int]

    def scatter(self, shard: int) -> Addressed:
        rows = self.workspace.read("merged-rows", shard)
        folds, seed = self.settings.folds, self.settings.split_seed
        cut = self.cuts.split(rows["rated_at"], draw(rows["key"], "split", seed))
        split = np.where(rows["split"] == TRAIN, cut, rows["split"])
        fold = np.where(split == TRAIN, draw(rows["key"], "fold", seed) * folds, folds).astype(np.int8)
        self.workspace.write("assigned", shard, {"split": split, "fold": fold})
        rows |= {
            "user": rows["user"] + self.first_user[shard],
            "row": np.arange(len(fold), dtype=np.int32) + self.first_row[shard],
            "split": split,
            "fold": fold,
            "coclicks": self._within_cap(rows["user"], fold),
        }
        return deal("rows", rows, self.items.shard_of(rows["item"]), len(self.items))

    def gather(self, shard: int, given: dict[str, Block]) -> Report:
        rows = given["rows"]
        ids = blocks.vocabulary(rows["item"])
        self.workspace.write("item-ids", shard, {"id": ids})
        self.workspace.write("item-rows", shard, rows | {"item": blocks.positions_in(rows["item"], ids)})
        rated = ~np.isnan(rows["rating"])
        in_split = {name: rows["split"] == split for split, name in enumerate(SPLITS)}
        by_fold = [rows["rating"][rated & (rows["fold"] == fold)] for fold in range(self.settings.folds + 1)]
        return {
            "items": len(ids),
            "content": content_sum(rows["key"], rows["rating"], rows["timestamp"], rows["split"]),
            "rating_counts": [len(ratings) for ratings in by_fold],
            "rating_sums": [_precise_sum(ratings.tolist()) for ratings in by_fold],
            "ratings": {name: _extremes(rows["rating"][mask]) for name, mask in in_split.items()},
            "times": {name: _extremes(rows["rated_at"][mask]) for name, mask in in_split.items()},
            **{name: int(mask.sum()) for name, mask in in_split.items()},
        }

    def _within_cap(self, user: np.ndarray, fold: np.ndarray) -> np.ndarray:
        """Cap heavy users fold by fold. Under one cap for a whole history, a hidden row would push out a seen one."""
        group = user.astype(np.int64) << 8 | fold
        order = np.argsort(group, kind="stable")
        within = np.empty(len(order), bool)
        within[order] = blocks.rank_in_run(group[order]) < -(-self.settings.coclick_history // self.settings.folds)
        return within


def _precise_sum(values: list[float]) -> tuple[float, float]:
    """A sum and its rounding error, so that the total does not depend on how rows fall into shards."""
    total = math.fsum(values)
    return total, math.fsum([*values, -total])


def _extremes(values: np.ndarray) -> list[float]:
    present = values[~np.isnan(values)]
    return [float(present.min()), float(present.max())] if len(present) else []
