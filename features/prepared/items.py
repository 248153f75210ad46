"""The item table as it is read, as it is stored, and as it is loaded."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.core.item_table import (
    MISSING,
    BooleanColumn,
    CategoryColumn,
    ItemColumn,
    ItemTable,
    ListColumn,
    NumberColumn,
)
from features.prepared.manifest import Manifest
from features.prepared.records import Block

TEXT = pa.large_string()
NO_ITEMS = pa.table({"item": pa.array([], TEXT)})


def to_stored(table: pa.Table) -> tuple[Block, Manifest]:
    """The rows by id, and the manifest's `item_table`. The input is what `read_item_table` or `from_stored` gives."""
    table = table.sort_by("item")
    given = {name: table[name].combine_chunks() for name in table.column_names}
    named = "name" in given
    block = {
        "id": given.pop("item").cast(TEXT),
        "name": given.pop("name", pa.nulls(len(table))).cast(TEXT).fill_null(""),
    }
    columns = []
    for index, (name, values) in enumerate(given.items()):
        block[f"column_{index}"], facts = _stored_column(values)
        columns.append({"name": name, **facts})
    return block, {"named": named, "columns": columns}


def from_stored(block: Block, facts: Manifest) -> pa.Table:
    named = {"name": block["name"]} if facts["named"] else {}
    columns = {column["name"]: block[f"column_{index}"] for index, column in enumerate(facts["columns"])}
    return pa.table({"item": block["id"]} | named | columns)


def to_loaded(block: Block, facts: Manifest, ids: pa.Array) -> ItemTable:
    """The table by item number. `ids` are those of the items 1, 2 and so on."""
    at = pa.concat_arrays([pa.nulls(1, pa.int32()), pc.index_in(ids, block["id"])])
    return ItemTable(
        listed=np.asarray(at.is_valid()),
        names=np.asarray(block["name"].take(at).fill_null("")) if facts["named"] else None,
        columns={
            column["name"]: _loaded_column(pa.array(block[f"column_{index}"]).take(at), column["type"])
            for index, column in enumerate(facts["columns"])
        },
    )


def _stored_column(values: pa.Array) -> tuple[Any, Manifest]:
    """A column with its own mark for a missing value, as an Example has no nulls; and what the summary says of it."""
    if pa.types.is_nested(values.type):
        lists = values.cast(pa.large_list(TEXT)).fill_null([])
        missing = np.asarray(lists.value_lengths()) == 0
        return lists, {"type": "list", "missing": int(missing.sum()), "values": len(lists.flatten().unique())}
    if pa.types.is_floating(values.type):
        numbers = np.asarray(values)
        return numbers, {"type": "number", "missing": int(np.isnan(numbers).sum())}
    if values.type in (pa.bool_(), pa.int8()):
        flags = np.asarray(values.cast(pa.int8()).fill_null(MISSING))
        return flags, {"type": "boolean", "missing": int((flags == MISSING).sum())}
    text = values.cast(TEXT).fill_null("")
    missing = np.asarray(pc.equal(text, ""))
    return text, {"type": "category", "missing": int(missing.sum()), "values": len(_vocabulary(text))}


def _loaded_column(values: pa.Array, kind: str) -> ItemColumn:
    if kind == "number":
        return NumberColumn(np.asarray(values.fill_null(np.nan)))
    if kind == "boolean":
        return BooleanColumn(np.asarray(values.fill_null(MISSING)))
    text = values.flatten() if kind == "list" else values
    vocabulary = _vocabulary(text)
    codes = np.asarray(pc.index_in(text, vocabulary).fill_null(MISSING))
    if kind == "category":
        return CategoryColumn(np.asarray(vocabulary), codes)
    owner = np.repeat(np.arange(len(values)), values.value_lengths().fill_null(0))
    entries = np.unique((owner << 32 | codes)[codes != MISSING])
    offsets = np.searchsorted(entries >> 32, np.arange(len(values) + 1))
    return ListColumn(np.asarray(vocabulary), offsets.astype(np.int32), (entries & 0xFFFFFFFF).astype(np.int32))


def _vocabulary(text: pa.Array) -> pa.Array:
    return text.filter(pc.not_equal(text, "")).unique().sort()
