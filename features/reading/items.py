"""The item table: one row an item, and each column as categories, lists, numbers or true/false."""

import re
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from features.core.errors import KithError
from features.reading import cells, columns, times
from features.reading.blocks import DECLARED_TEXT, DEFAULTS, OTHER, Source, source_blocks
from features.reading.kinds import ITEMS
from features.reading.options import ReadOptions
from features.reading.places import locate

TYPES = ("category", "list", "number", "boolean", "skip")
MAX_COLUMNS = 100  # besides the id, the name and the coordinates
MAX_VALUES = 100_000  # distinct ones, in a column of categories or lists
NO_TYPES: Mapping[str, str] = MappingProxyType({})
DEGREES = {"latitude": 90, "longitude": 180}
CODE = re.compile(r"(?i:(^|[\W_])(id|code|zip|postcode|category|brand|genre))$|[a-z](Id|ID|Code)$")


def read_item_table(
    source: Source,
    options: ReadOptions = DEFAULTS,
    types: Mapping[str, str] = NO_TYPES,
    earlier: Mapping[str, str] = NO_TYPES,
) -> pa.Table:
    """`item`, then `name`, `latitude` and `longitude` if they are there, then the other columns under their own names.

    Each other column is string (a category), list<string>, float64 or bool, with nulls for missing values.
    `types` overrides that choice for the columns that it names, with one of TYPES. `earlier` does the same for
    those that `types` leaves open, and may name columns that are gone.
    """
    where = ITEMS.frame if isinstance(source, pd.DataFrame) else str(source)
    try:
        table = pa.concat_tables(source_blocks(source, ITEMS, options, 1 << 20), promote_options="permissive")
    except pa.ArrowException as error:
        raise KithError(f"{where}: a column has several types ({error})") from None
    given = {name.removeprefix(OTHER): table[name].combine_chunks() for name in table.column_names if name != "line"}
    for name, chosen in types.items():
        if name not in given or name == "item":
            raise KithError(f"--item-types names {name!r}, but {where} has the columns {', '.join(list(given)[1:])}")
        if chosen not in (allowed := ("skip",) if name in ITEMS.spellings else TYPES):
            raise KithError(f"--item-types {name}={chosen}: choose from {', '.join(allowed)}")
    types = {**earlier, **types}
    given = {name: values for name, values in given.items() if types.get(name) != "skip"}
    if (count := len(given.keys() - ITEMS.spellings)) > MAX_COLUMNS:
        raise KithError(f"{where} has {count} columns to describe its items, and the limit is {MAX_COLUMNS}")
    if len(DEGREES.keys() & given.keys()) == 1:
        raise KithError(f"{where} has only one of latitude and longitude; add the other, or skip it with --item-types")
    for name, values in given.items():
        advice = f"skip it with --item-types {name}=skip"
        try:
            given[name] = values = _column(name, values, types.get(name), options)
        except cells.BadCell as bad:
            advice = advice if name in DEGREES else f"pass --item-types {name}=category"
            place = locate(where, table["line"][bad.args[0]])
            raise KithError(f"{place}: the {name} {bad.args[1]}; correct it, or {advice}") from None
        except pa.ArrowException:
            raise KithError(f"{where}: the column {name!r}, of type {values.type}, cannot be read; {advice}") from None
        flat = values.flatten() if pa.types.is_list(values.type) else values
        named = flat.type == pa.string() and name not in ITEMS.spellings
        if named and (count := pc.count_distinct(flat).as_py()) > MAX_VALUES:
            raise KithError(
                f"{where}: {name!r} has {count:,} distinct values, and the limit is {MAX_VALUES:,}; {advice}"
            )
    return _one_row_each(pa.table(given), table["line"], where)


def _column(name: str, values: pa.Array, chosen: str | None, options: ReadOptions) -> pa.Array:
    if name in DEGREES:
        cells.refuse(pc.greater(pc.abs(values), DEGREES[name]), values, f"{{}} is not within ±{DEGREES[name]} degrees")
    if name in ITEMS.spellings:
        return pc.if_else(pc.equal(values, ""), None, values) if name == "name" else values
    chosen = chosen or _propose(name, values)
    if chosen != "number":
        return {"category": cells.present, "list": _lists, "boolean": cells.flags}[chosen](values)
    if columns.shape(values) == "dates":
        return times.read(values, {trait for trait, holds in times.traits(values, options).items() if holds}, options)
    return cells.numbers(values, large=True)


def _propose(name: str, values: pa.Array) -> str:
    if pa.types.is_nested(values.type) or cells.some(written := cells.present(values).drop_null(), r"\|"):
        return "list"
    if values.type == DECLARED_TEXT or CODE.search(name) or not len(written) or cells.some(written, r"^0\d+$"):
        return "category"
    looks = columns.shape(pc.unique(written))
    if looks in ("ones", "flags") and not pa.types.is_floating(values.type):
        return "boolean"
    # A few stray cells, or a currency sign, must not turn prices into categories unseen.
    numeric = pc.match_substring_regex(written, rf"^[-$€£¥]? ?\d[\d.,\xa0]* ?[%€$£]?$|{cells.NUMBER}").true_count
    return "number" if looks == "dates" or numeric >= 0.9 * len(written) else "category"


def _lists(values: pa.Array) -> pa.Array:
    nested = pa.types.is_nested(values.type)
    lists = values.cast(pa.list_(pa.string())) if nested else pc.split_pattern(cells.present(values), "|")
    entries = cells.present(lists.flatten())
    sizes = np.bincount(pc.list_parent_indices(lists).filter(entries.is_valid()), minlength=len(lists))
    return pa.ListArray.from_arrays(np.r_[0, sizes.cumsum()], entries.drop_null(), mask=pa.array(sizes == 0))


def _one_row_each(table: pa.Table, lines: pa.ChunkedArray, where: str) -> pa.Table:
    """An item may be listed again, but not differently."""
    first = pc.index_in(table["item"], table["item"]).to_numpy()
    again = np.flatnonzero(first != np.arange(len(table)))
    for row, one, other in zip(again, table.take(again).to_pylist(), table.take(first[again]).to_pylist(), strict=True):
        if differs := [name for name in one if one[name] != other[name]]:
            cause = f"the item {one['item']!r} is listed above with another {differs[0]}"
            raise KithError(f"{locate(where, lines[row])}: {cause}; keep one row an item")
    return table.take(np.unique(first))
