"""From events to rows: one for each user and item. `features.core.dataset.Rows` states the rules."""

from collections.abc import Collection

import numpy as np

from features.core.dataset import EVIDENCE
from features.prepared.records import Block
from features.transforms.engine.hashing import draw

NONE = -1
NEVER = np.iinfo(np.int64).max
POSITION = 0xFFFFFFFF


def history_order(node: np.ndarray, rows: Block, seed: int) -> np.ndarray:
    """By node, then most recent first. NumPy sorts absent times last."""
    return np.lexsort((draw(rows["key"], "order", seed), -rows["timestamp"], node))


def rows_of(events: Block, roles: Collection[int]) -> Block:
    """A row for each `pair`, a number from 0. Each user's events must stand oldest first."""
    pair, split = events["pair"], events["split"]
    role = np.array(list(roles), np.int8)[events["type"]]
    pairs, position = pair.max(initial=NONE) + 1, np.arange(len(pair))
    # A split column need not follow time. An event in a later split then still counts as later.
    rank = split.astype(np.int64) << 32 | position

    def highest(values: np.ndarray, among: np.ndarray) -> np.ndarray:
        found = np.full(pairs, NONE)
        np.maximum.at(found, pair[among], values[among])
        return found

    def lowest(values: np.ndarray, among: np.ndarray) -> np.ndarray:
        found = np.full(pairs, NEVER)
        np.minimum.at(found, pair[among], values[among])
        return found

    def last_role(among: np.ndarray) -> np.ndarray:
        last = highest(rank, among & (role != EVIDENCE))
        return np.where(last == NONE, np.int8(EVIDENCE), role[np.maximum(last, 0) & POSITION])

    # A pair with only evidence has one run, of all its events.
    of_final_role = role == last_role(np.ones(len(pair), bool))[pair]
    in_final_run = of_final_role & (rank > highest(rank, ~of_final_role & (role != EVIDENCE))[pair])
    latest_rating = highest(position, ~np.isnan(events["rating"]))
    deciding = np.where(latest_rating == NONE, lowest(rank, in_final_run) & POSITION, latest_rating)

    known = split <= split[deciding][pair]
    timestamp = np.full(pairs, np.nan)
    np.fmin.at(timestamp, pair[known], events["timestamp"][known])
    return {name: events[name].take(deciding) for name in ("user", "item", "key", "rating", "split")} | {
        "timestamp": timestamp,
        "rated_at": events["timestamp"][deciding],
        "role": last_role(known),
    }
