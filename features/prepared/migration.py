"""Format 1 read as format 2. It kept one row a pair, so each row becomes one untyped event."""

import numpy as np

from features.prepared import chronology
from features.prepared.records import Block


def events_of(rows: Block) -> Block:
    """Each event has the time of its row's rating, which is the time that decided its split."""
    order = np.lexsort((rows["split"], np.nan_to_num(rows["rated_at"], nan=-np.inf), rows["user"])).astype(np.int32)
    return {
        "user": rows["user"],
        "timestamp": rows["rated_at"][order],
        "type": np.broadcast_to(np.int8(0), len(order)),
        "count": np.broadcast_to(np.float32(1), len(order)),
        "row": order,
        **{name: rows[name][order] for name in ("item", "rating", "split")},
    }


def chronology_of(events: Block) -> tuple[bool, bool]:
    timed = chronology.is_timed(events["timestamp"], events["split"])
    order = chronology.count_order(events["user"], events["timestamp"], events["split"])
    return timed, timed or chronology.is_ordered(*order)
