"""Format 1 read as format 2. It kept one row a pair, so each row becomes one untyped event."""

import numpy as np

from features.core.dataset import GOAL, ROLES, SPLITS
from features.prepared import chronology, items
from features.prepared.manifest import Manifest
from features.prepared.records import Block


def migrated(manifest: Manifest, tables: dict[str, Block]) -> tuple[Manifest, dict[str, Block]]:
    """The manifest and tables with all that format 2 adds. The fingerprint stays, so a run knows its data again."""
    rows, counts = tables["rows"], manifest["counts"]
    events = _events_of(rows)
    item_table, described = items.to_stored(items.NO_ITEMS)
    timed = chronology.is_timed(events["timestamp"], events["split"])
    order = chronology.count_order(events["user"], events["timestamp"], events["split"])
    facts = {
        "timed": timed,
        "fold_starts": None,  # its folds were always hashed
        "ordered": timed or chronology.is_ordered(*order),
        "event_types": [{"name": "", "role": ROLES[GOAL], "events": counts["rows"]}],
        "item_table": described,
        "counts": counts | {f"{name}_events": counts[name] for name in SPLITS},
    }
    rows = rows | {"role": np.full(len(rows["user"]), GOAL, np.int8)}
    return manifest | facts, tables | {"events": events, "rows": rows, "item_table": item_table}


def first_events(rows: Block) -> Block:
    """An unrated event for each row whose first time is not its rating's, so that a rebuild keeps both times."""
    earlier = np.flatnonzero(~np.isnan(rows["timestamp"]) & (rows["timestamp"] != rows["rated_at"]))
    events = {name: rows[name][earlier] for name in ("user", "item", "timestamp", "split")}
    return events | _untyped(len(earlier)) | {"rating": np.full(len(earlier), np.nan), "row": earlier}


def _events_of(rows: Block) -> Block:
    """Each event has the time of its row's rating, which is the time that decided its split."""
    order = np.lexsort((rows["split"], np.nan_to_num(rows["rated_at"], nan=-np.inf), rows["user"])).astype(np.int32)
    events = {name: rows[name][order] for name in ("item", "rating", "split")}
    return events | _untyped(len(order)) | {"user": rows["user"], "timestamp": rows["rated_at"][order], "row": order}


def _untyped(events: int) -> Block:
    constants: Block = {"type": np.int8(0), "count": np.float32(1), "sequence": np.int32(0)}
    return {name: np.broadcast_to(value, events) for name, value in constants.items()}
