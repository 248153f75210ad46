"""An export's catalogue, as one file beside the graph and its variables. No TensorFlow.

The file is a `tf.train.Example` with a feature for each array. The graph reads it when the export is loaded, so a
version with other items needs only this file written again.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from google.protobuf.message import DecodeError

from features.core.errors import KithError
from features.core.item_table import TYPES, CategoryColumn, ItemTable, ListColumn
from features.prepared.examples import Example
from kith.versions import METADATA

if TYPE_CHECKING:
    from models.catalogue.catalogue import Catalogue

CATALOGUE = Path("assets", "catalogue.pb")
NAMES = METADATA.with_name("catalogue.parquet")  # in the explaining export
SHOWN_VALUES = 50


def arrays_of(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each array of nested records in order, with a name such as `columns.keys`."""
    for name, member in record._asdict().items():
        yield from arrays_of(member, f"{prefix}{name}.") if isinstance(member, tuple) else [(prefix + name, member)]


def write_catalogue(catalogue: "Catalogue", file: Path) -> None:
    """Text has a value for each entry. Numbers have two values: their int64 shape, and their raw bytes."""
    example = Example()
    for name, array in arrays_of(catalogue):
        values = (
            map(str.encode, array)
            if array.dtype == object
            else [np.array(array.shape, np.int64).tobytes(), array.tobytes()]
        )
        example.features.feature.add(key=name).value.bytes_list.value.extend(values)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(example.SerializeToString())


def trained_items(export: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The ids and the `Catalogue.users` of the model's own items; and the ids that may be listed, or None for all."""
    found = _read(export, ids=object, users=np.float32, restricted=bool, eligible=bool, eligible_unknown=object)
    ids, users, restricted, eligible, unknown = found
    return ids[: len(users)], users, np.r_[ids[eligible], unknown] if restricted[0] else None


def listed_items(export: Path) -> np.ndarray:
    ids, unlisted = _read(export, ids=object, unlisted=np.float32)
    return ids[unlisted == 0]


def known_items(export: Path) -> frozenset[bytes]:
    return frozenset(map(str.encode, _read(export, ids=object)[0]))


def _read(export: Path, **types: type) -> list[np.ndarray]:
    """Some arrays of one dimension."""
    try:
        entries = Example.FromString((export / CATALOGUE).read_bytes()).features.feature
        found = {entry.key: entry.value.bytes_list.value for entry in entries}
        return [
            np.array(list(map(bytes.decode, found[name])), kind)
            if kind is object
            else np.frombuffer(found[name][1], kind)
            for name, kind in types.items()
        ]
    except (OSError, DecodeError, KeyError) as error:
        raise KithError(f"{export / CATALOGUE} is damaged or missing: {error}") from error


def table_facts(table: ItemTable, users: np.ndarray) -> dict[str, Any]:
    """For kith.json: each column's type and commonest values, and how many of the items with `users` the table has."""
    facts: dict[str, dict[str, Any]] = {name: {"type": TYPES[type(column)]} for name, column in table.columns.items()}
    for name, column in table.columns.items():
        if isinstance(column, CategoryColumn | ListColumn):
            commonest = np.argsort(-np.bincount(column.codes[column.codes >= 0]), kind="stable")[:SHOWN_VALUES]
            facts[name]["values"] = column.vocabulary[commonest].tolist()
    return {"item_columns": facts, "described_items": int(table.listed[np.flatnonzero(users)].sum())}


def write_names(export: Path, *sources: pd.DataFrame | None) -> None:
    """Each item gets its name from the first source that has one."""
    named = [source[["item", "name"]] for source in sources if source is not None and "name" in source]
    names = pd.concat(named) if named else pd.DataFrame(columns=["item", "name"])
    if len(names := names[names["name"].fillna("") != ""].drop_duplicates("item")):
        names.astype(str).to_parquet(export / NAMES, index=False)
