"""What the item table says of each item. Every array has one entry for each item number, item 0 included."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

MISSING = -1  # a category's code, or a true/false value, that is not given


@dataclass(frozen=True)
class CategoryColumn:
    vocabulary: np.ndarray  # [C] str objects, sorted
    codes: np.ndarray  # [I] int32, an index into `vocabulary`, or MISSING


@dataclass(frozen=True)
class ListColumn:
    """Item `i` has the values `vocabulary[codes[offsets[i] : offsets[i + 1]]]`, each once and in rising order."""

    vocabulary: np.ndarray  # [C] str objects, sorted
    offsets: np.ndarray  # [I + 1] int32
    codes: np.ndarray  # [offsets[-1]] int32


@dataclass(frozen=True)
class NumberColumn:
    values: np.ndarray  # [I] float64, NaN where not given


@dataclass(frozen=True)
class BooleanColumn:
    values: np.ndarray  # [I] int8: 1 for true, 0 for false, or MISSING


ItemColumn = CategoryColumn | ListColumn | NumberColumn | BooleanColumn
TYPES = {CategoryColumn: "category", ListColumn: "list", NumberColumn: "number", BooleanColumn: "boolean"}


@dataclass(frozen=True)
class ItemTable:
    listed: np.ndarray  # [I] bool, the item is in the table; all False without one
    names: np.ndarray | None  # [I] str objects, "" where not given; None without a `name` column
    columns: Mapping[str, ItemColumn]  # in the table's order; `latitude` and `longitude` are numbers among them
