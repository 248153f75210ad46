"""An index of the item table, in which the items that meet any one condition stand together. No TensorFlow."""

from typing import Any, NamedTuple

import numpy as np

from features.core.item_table import (
    TYPES,
    BooleanColumn,
    CategoryColumn,
    ItemColumn,
    ItemTable,
    ListColumn,
    NumberColumn,
)
from models.data.attributes import membership

CODES = 1 << 32  # a key is its column's position times this, plus its value's code


class ColumnIndex(NamedTuple):
    """A value's code is its position in `words` or in `numbers`. False is 0 and true is 1."""

    names: Any  # [N] strings
    types: Any  # [N] strings, from `TYPES`
    words: Any  # [V] strings: the categories and list entries of all columns
    numbers: Any  # [X] float64, ascending: the numbers of all columns
    keys: Any  # [K] int64, ascending
    starts: Any  # [K + 1] int32, the position in `items` of each key's first item
    items: Any  # [E] int32
    cell_starts: Any  # [N * C + 1] int32, by column and then item: the position of that cell's first entry in `places`
    places: Any  # [E] int32, the entries' positions in `items`


def column_index(table: ItemTable) -> ColumnIndex:
    columns = table.columns.values()
    words = sorted(
        {word for each in columns if isinstance(each, CategoryColumn | ListColumn) for word in each.vocabulary}
    )
    numbers = np.concatenate([[], *(each.values for each in columns if isinstance(each, NumberColumn))])
    numbers, codes = np.unique(numbers[~np.isnan(numbers)]), {word: code for code, word in enumerate(words)}
    items, keys = [np.zeros(0, np.int32)], [np.zeros(0, np.int64)]
    for position, column in enumerate(columns):
        item, code = _entries(column, codes, numbers)
        items.append(item)
        keys.append(position * CODES + code.astype(np.int64))
    order = np.argsort(key := np.concatenate(keys), kind="stable")
    distinct, starts = np.unique(key[order], return_index=True)
    size = len(table.listed)
    cell = ((key // CODES) * size + np.concatenate(items))[order]
    return ColumnIndex(
        np.array(list(table.columns), object),
        np.array([TYPES[type(column)] for column in columns], object),
        np.array(words, object),
        numbers,
        distinct,
        np.r_[starts, len(key)].astype(np.int32),
        np.concatenate(items)[order].astype(np.int32),
        np.r_[0, np.bincount(cell, minlength=len(columns) * size).cumsum()].astype(np.int32),
        np.argsort(cell, kind="stable").astype(np.int32),
    )


def _entries(column: ItemColumn, codes: dict[str, int], numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The item and the code of each value that is given."""
    if isinstance(column, NumberColumn):
        item = np.flatnonzero(~np.isnan(column.values))
        return item, np.searchsorted(numbers, column.values[item])
    if isinstance(column, BooleanColumn):
        item = np.flatnonzero(column.values >= 0)
        return item, column.values[item]
    item, own_code = membership(column).nonzero()
    return item, np.array([codes[word] for word in column.vocabulary], np.int64)[own_code]
