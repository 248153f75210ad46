"""From a folder of prepared data to a `Dataset`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from features.core.dataset import GOAL, CoClicks, Dataset, Events, EventTypes, Links, Nodes, Rows
from features.core.item_table import ItemTable
from features.prepared import migration, records
from features.prepared.manifest import Manifest, damaged, file_entry, read_manifest
from features.prepared.records import Block

TABLES = ("rows", "item_histories", "users", "items", "links", "coclicks")


def load(path: Path | str) -> Dataset:
    """The prepared data in the folder `path`, with every checksum verified. Its arrays may be read-only."""
    manifest, tables = read_tables(Path(path), _as_loaded)
    rows, links = tables["rows"], tables["links"]
    global_mean = np.array(manifest["global_mean"], np.float32)
    extra = np.empty((len(links["user"]), len(manifest["settings"]["edge_features"])), np.float32)
    for index in range(extra.shape[1]):
        extra[:, index] = links[f"extra_{index}"]
    events = migration.events_of(rows)
    timed, ordered = migration.chronology_of(events)
    return Dataset(
        event_types=EventTypes(("",), np.array([GOAL], np.int8)),
        events=Events(**events),
        item_table=ItemTable(np.zeros(len(tables["items"]["id"]) + 1, bool), None, {}),
        timed=timed,
        ordered=ordered,
        rows=Rows(
            rated_at=rows["rated_at"],
            role=np.full(len(rows["user"]), GOAL, np.int8),
            by_item=tables["item_histories"]["row"],
            **_pick(rows, "user", "item", "rating", "timestamp", "split", "fold", "user_bucket", "item_bucket"),
        ),
        users=_nodes(tables["users"], global_mean),
        items=_nodes(tables["items"], global_mean),
        links=Links(extra=extra, **_pick(links, "user", "friend", "weight", "late", "reciprocal", "strength")),
        coclicks=CoClicks(**_pick(tables["coclicks"], "item", "other", "count")),
        folds=manifest["settings"]["folds"],
        global_mean=global_mean,
        train_scale=manifest["train_scale"] and tuple(manifest["train_scale"]),
        scale=manifest["scale"] and tuple(manifest["scale"]),
        fingerprint=manifest["fingerprint"],
        manifest=manifest,
    )


def read_tables(
    folder: Path, narrow: Callable[[pa.Table], pa.Table] = lambda table: table
) -> tuple[Manifest, dict[str, Block]]:
    """The manifest and every stored column, all of one generation. `narrow` is applied to each file's table."""
    while True:
        manifest = read_manifest(folder)
        generation = folder / manifest["generation"]
        try:
            return manifest, {
                name: _joined(narrow(_read(generation, entry)) for entry in manifest["files"][name]) for name in TABLES
            }
        except FileNotFoundError as error:
            # A job that replaced the data meanwhile is no damage: read what it wrote.
            if read_manifest(folder) == manifest:
                raise damaged(folder, f"{error.filename} is missing") from None


def _read(generation: Path, entry: dict[str, Any]) -> pa.Table:
    file = generation / entry["name"]
    content = file.read_bytes()
    try:
        table = records.decode(content)
    except ValueError as error:
        raise damaged(file, error) from None
    if file_entry(entry["name"], content) != entry:
        raise damaged(file, "its size or checksum is not the manifest's")
    return table


def _joined(tables: Iterable[pa.Table]) -> Block:
    """Join one column at a time and let its parts go, so that the data is never held twice."""
    parts = [records.to_block(table) for table in tables]
    block = {}
    for name in list(parts[0]):
        column = [part.pop(name) for part in parts]
        block[name] = np.concatenate(column) if isinstance(column[0], np.ndarray) else pa.concat_arrays(column)
        del column
        pa.default_memory_pool().release_unused()
    return block


def _as_loaded(table: pa.Table) -> pa.Table:
    """Leave out what only `rebuild` reads."""
    if "rating" in table.column_names:
        rating = table["rating"].cast(pa.float32(), safe=False)
        return table.drop_columns("rating").append_column("rating", rating)
    return table.drop_columns("timestamp") if "friend" in table.column_names else table


def _pick(block: Block, *names: str) -> Block:
    return {name: block[name] for name in names}


def _nodes(stored: Block, global_mean: np.ndarray) -> Nodes:
    """Node 0, the unknown id, is not stored."""
    return Nodes(
        ids=np.array(["", *stored["id"].to_pylist()], object),
        count=np.vstack([np.zeros_like(global_mean, np.int32), stored["count"]]),
        mean=np.vstack([global_mean, stored["mean"]]),
    )
