"""Where the splits begin, chosen from a sample of the rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from features.core.dataset import TEST, TRAIN, VALIDATION
from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.hashing import draw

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


NO_CUTS = Cuts(False, ())


def sample(rows: Block, seed: int) -> Block:
    """The rows that `choose_cuts` may need of this shard."""
    free = rows["split"] == TRAIN
    key = rows["key"][free]
    return thinned({"key": key, "time": rows["rated_at"][free], "lot": draw(key, "split", seed)})


def choose_cuts(samples: Iterable[Block], shares: tuple[float, ...], by_time: bool) -> Cuts:
    """Cuts that give train and one or two more splits these shares, and leave none empty if rows allow."""
    rows = pooled(samples)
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


def thinned(rows: Block) -> Block:
    """The rows with the lowest keys: a sample that does not depend on how rows fall into shards."""
    if len(rows["key"]) <= SAMPLE_ROWS:
        return rows
    return blocks.take(rows, np.argpartition(rows["key"], SAMPLE_ROWS)[:SAMPLE_ROWS])


def pooled(samples: Iterable[Block]) -> Block:
    return reduce(lambda rows, more: thinned(blocks.concat([rows, more])), samples)
