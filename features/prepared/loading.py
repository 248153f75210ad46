"""From a folder of prepared data to a `Dataset`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features import storage
from features.core.dataset import ROLES, CoClicks, Dataset, Events, EventTypes, Links, Nodes, Rows
from features.core.errors import KithError
from features.prepared import examples, items, migration, records
from features.prepared.manifest import Manifest, damaged, file_entry, read_manifest
from features.prepared.records import Block

# The manifest's count of a table's rows, where it is not named after the table.
LENGTHS = {"events": "rows_read", "item_histories": "rows", "item_table": "listed_items"}


def load(path: storage.Place) -> Dataset:
    """The prepared data at a folder or an address, with every checksum verified. Its arrays may be read-only."""
    manifest, tables = read_tables(path, _as_loaded)
    rows, links, types = tables["rows"], tables["links"], manifest["event_types"]
    rows["rated_at"] = _shared(rows["rated_at"], rows["timestamp"])
    events = tables.pop("events")
    for table, names in (
        (events, events),
        (rows, ("rating", "user_bucket", "item_bucket")),
        (links, ("timestamp", "weight")),
    ):
        for name in names:
            table[name] = _broadcast_if_constant(table[name])
    links["strength"] = links["strength"].astype(np.min_scalar_type(-links["strength"].max(initial=1) - 1))
    links["reciprocal"] = _broadcast_if_constant(links["reciprocal"], axis=1)
    events["user"] = _shared(events["user"], rows["user"])
    global_mean = np.array(manifest["global_mean"], np.float32)
    extra = np.empty((len(links["user"]), len(manifest["settings"]["edge_features"])), np.float32)
    for index in range(extra.shape[1]):
        extra[:, index] = links[f"extra_{index}"]
    return Dataset(
        event_types=EventTypes(
            tuple(each["name"] for each in types), np.array([ROLES.index(each["role"]) for each in types], np.int8)
        ),
        events=_record(Events, events),
        rows=_record(Rows, rows | {"by_item": tables["item_histories"]["row"]}),
        users=_nodes(tables["users"], global_mean),
        items=_nodes(tables["items"], global_mean),
        item_table=items.to_loaded(tables["item_table"], manifest["item_table"], tables["items"]["id"]),
        private=np.r_[False, np.asarray(pc.is_in(tables["users"]["id"], tables["private"]["id"]))],
        links=_record(Links, links | {"extra": extra}),
        coclicks=_record(CoClicks, tables["coclicks"]),
        folds=manifest["settings"]["folds"],
        fold_starts=manifest["fold_starts"] and np.array(manifest["fold_starts"]),
        timed=manifest["timed"],
        ordered=manifest["ordered"],
        global_mean=global_mean,
        train_scale=manifest["train_scale"] and tuple(manifest["train_scale"]),
        scale=manifest["scale"] and tuple(manifest["scale"]),
        fingerprint=manifest["fingerprint"],
        manifest=manifest,
    )


def read_tables(
    folder: storage.Place, narrow: Callable[[Block], Block] = lambda block: block
) -> tuple[Manifest, dict[str, Block]]:
    """The manifest and every table, all of one generation and in today's format. `narrow` is applied to each record."""
    while True:
        manifest = read_manifest(folder)
        try:
            tables = {
                name: _joined(map(narrow, _read(folder, manifest, name)), manifest["counts"][LENGTHS.get(name, name)])
                for name in manifest["files"]
            }
        except KithError:
            # A job that replaced the data meanwhile is no damage: read what it wrote.
            if read_manifest(folder) == manifest:
                raise
        else:
            tables.setdefault("private", {"id": pa.array([], pa.large_string())})  # this table is optional
            return migration.migrated(manifest, tables) if manifest["format_version"] == 1 else (manifest, tables)


def _read(folder: storage.Place, manifest: Manifest, table: str) -> Iterator[Block]:
    for entry in manifest["files"][table]:
        file = storage.join(folder, manifest["generation"], entry["name"])
        try:
            content = storage.read_bytes(file)
        except FileNotFoundError:
            raise damaged(folder, f"{file} is missing") from None
        if file_entry(entry["name"], content) != entry:
            raise damaged(file, "its size or checksum is not the manifest's")
        if manifest["format_version"] == 1:
            yield records.to_block(records.decode(content))
        else:
            yield from examples.decode(content, manifest["schema"][table])


def _joined(parts: Iterable[Block], rows: int) -> Block:
    """Copy each record's numbers into place as it comes, so that the data is never held twice."""
    numbers: Block = {}
    text, start = defaultdict(list), 0
    for part in parts:
        for name, column in part.items():
            if not isinstance(column, np.ndarray):
                text[name].append(column)
                continue
            if name not in numbers:
                numbers[name] = np.empty((rows, *column.shape[1:]), column.dtype)
            numbers[name][start : start + len(column)] = column
        start += len(column)
    pa.default_memory_pool().release_unused()
    return numbers | {name: pa.concat_arrays(columns) for name, columns in text.items()}


def _as_loaded(block: Block) -> Block:
    """Leave out what only `rebuild` reads."""
    block.pop("sequence", None)
    return block | {"rating": block["rating"].astype(np.float32)} if "rating" in block else block


def _shared(column: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`other` in place of an equal column, as where no pair recurs."""
    bits = f"u{column.itemsize}"  # compared as bits, NaN equals NaN
    return other if np.array_equal(column.view(bits), other.view(bits)) else column


def _broadcast_if_constant(column: np.ndarray, axis: int = 0) -> np.ndarray:
    first = column[:, :1] if axis else column[:1]
    return _shared(column, np.broadcast_to(first.copy(), column.shape))  # a view would keep the whole alive


def _record(kind: Any, block: Block) -> Any:
    return kind(**{field.name: block[field.name] for field in fields(kind)})


def _nodes(stored: Block, global_mean: np.ndarray) -> Nodes:
    """Node 0, the unknown id, is not stored."""
    return Nodes(
        ids=np.array(["", *stored["id"].to_pylist()], object),
        count=np.vstack([np.zeros_like(global_mean, np.int32), stored["count"]]),
        mean=_broadcast_if_constant(np.vstack([global_mean, stored["mean"]])),
    )
