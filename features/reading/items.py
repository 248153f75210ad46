"""The item table: one row an item, and each column as categories, lists, numbers or true/false."""

import re
from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.core.errors import KithError
from features.reading import cells
from features.reading.blocks import DEFAULTS, Source, read_table
from features.reading.kinds import ITEMS, OTHER
from features.reading.options import ReadOptions

MAX_COLUMNS = 100
MAX_VALUES = 100_000  # distinct ones, in a column of categories or lists
DEGREES = {"latitude": 90, "longitude": 180}
CODE = re.compile(r"(?i:(^|[\W_])(id|code|zip|postcode|category|brand|genre))$|[a-z](Id|ID|Code)$")


def read_item_table(
    source: Source, options: ReadOptions = DEFAULTS, types: Mapping[str, str] = MappingProxyType({})
) -> pa.Table:
    """`item`, then `name`, `latitude` and `longitude` if they are there, then the other columns under their own names.

    Each other column is string (a category), list<string>, float64 or bool, with nulls for missing values.
    `types` overrides that choice for the columns that it names, with `category`, `list`, `number`, `boolean` or `skip`.
    """
    where, table = ITEMS.frame if hasattr(source, "columns") else str(source), read_table(source, ITEMS, options)
    given = {name.removeprefix(OTHER): table[name].combine_chunks() for name in table.column_names if name != "line"}
    for name, chosen in types.items():
        if name not in given or name == "item":
            raise KithError(f"--item-types names {name!r}, but {where} has the columns {', '.join(list(given)[1:])}")
        if chosen not in (allowed := ("skip",) if name in ITEMS.spellings else (*READERS, "skip")):
            raise KithError(f"--item-types {name}={chosen}: choose from {', '.join(allowed)}")
    given = {name: values for name, values in given.items() if types.get(name) != "skip"}
    if len(given) > MAX_COLUMNS:
        raise KithError(f"{where} has {len(given)} columns, and the limit is {MAX_COLUMNS}")
    if len(DEGREES.keys() & given.keys()) == 1:
        raise KithError(f"{where} has only one of latitude and longitude; add the other, or skip it with --item-types")
    columns = {}
    for name, values in given.items():
        try:
            columns[name] = _column(name, values, types.get(name))
        except cells.BadCell as bad:
            raise KithError(f"{where}, line {table['line'][bad.position]}: the {name} {bad.cause}") from None
        except pa.ArrowException:
            cause = f"has the type {values.type}, which cannot be read; skip it with --item-types {name}=skip"
            raise KithError(f"{where}: the column {name!r} {cause}") from None
    return _one_row_each(pa.table(columns), table["line"], where)


def _column(name: str, values: pa.Array, chosen: str | None) -> pa.Array:
    if name in DEGREES:
        values = cells.numbers(values)
        cells.refuse(pc.greater(pc.abs(values), DEGREES[name]), values, f"{{}} is not within ±{DEGREES[name]} degrees")
    if name in ITEMS.spellings:
        return pc.if_else(pc.equal(values, ""), None, values) if name == "name" else values
    values = READERS[chosen or _propose(name, values)](values)
    flat = values.flatten() if pa.types.is_list(values.type) else values
    if flat.type == pa.string() and len(distinct := pc.unique(flat.drop_null())) > MAX_VALUES:
        raise KithError(
            f"the item table's column {name!r} has {len(distinct):,} distinct values, and the limit is "
            f"{MAX_VALUES:,}; skip it with --item-types {name}=skip"
        )
    return values


def _propose(name: str, values: pa.Array) -> str:
    if pa.types.is_nested(values.type):
        return "list"
    written = pc.unique(cells.present(values).drop_null())
    if pc.any(pc.match_substring(written, "|")).as_py():
        return "list"
    if CODE.search(name) or not len(written) or pc.any(pc.match_substring_regex(written, r"^0\d+$")).as_py():
        return "category"
    for proposal in ("boolean", "number"):
        try:
            READERS[proposal](written)
            return proposal
        except cells.BadCell:
            continue
    return "category"


def _lists(values: pa.Array) -> pa.Array:
    if pa.types.is_nested(values.type):
        values = pc.binary_join(values.cast(pa.list_(pa.string())), "|")
    values = pc.utf8_trim(pc.replace_substring_regex(cells.present(values), r"\s*\|[\s|]*", "|"), "|")
    return pc.split_pattern(pc.if_else(pc.equal(values, ""), None, values), "|")


def _one_row_each(table: pa.Table, lines: pa.ChunkedArray, where: str) -> pa.Table:
    """An item may be listed again, but not differently."""
    first = pc.index_in(table["item"], table["item"]).to_numpy()
    again = np.flatnonzero(first != np.arange(len(table)))
    for row, one, other in zip(again, table.take(again).to_pylist(), table.take(first[again]).to_pylist(), strict=True):
        if differs := [name for name in one if one[name] != other[name]]:
            raise KithError(
                f"{where}, line {lines[row]}: the item {one['item']!r} is also on line {lines[first[row]]}, "
                f"with another {differs[0]}; keep one row an item"
            )
    return table.take(np.unique(first))


READERS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "category": cells.present,
    "list": _lists,
    "number": cells.numbers,
    "boolean": cells.flags,
}
