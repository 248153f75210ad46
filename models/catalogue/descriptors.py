"""Every column of the item table as sparse vectors, whose products say how alike two items are. No TensorFlow.

A *descriptor* is something that an item may share with others: a category, an entry of a list, a true value, a range of
a number, or a cell of the map. A rare one weighs more.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from features.core.item_table import BooleanColumn, ItemTable, NumberColumn
from models.data.attributes import membership, number_columns, one_hot, places
from models.data.neighbours import Neighbours, strongest_entries

WIDTH = 16  # of an item's descriptors, the heaviest count
CELL_SIZES = (0.5, 2.0, 8.0, 50.0)  # km
RANGE_SIZE = 0.8  # of a number's normal score
MINOR = 0.4  # the weight of a column of numbers or of true/false, beside one of categories


class Descriptors(NamedTuple):
    """Each `[C, T]`, with rows of unit length or empty. Column 0 is empty."""

    every: sp.csr_array
    kinds: sp.csr_array  # those that a varied list should cover: the categories and lists, if there are any


def describe(table: ItemTable) -> Descriptors:
    items, kinds, others = len(table.listed), [], []
    for column in table.columns.values():
        if isinstance(column, BooleanColumn):
            others.append(MINOR * _by_rarity(membership(column)))
        elif not isinstance(column, NumberColumn):
            kinds.append(_by_rarity(membership(column)))
    for name, scores in number_columns(table).items():
        given = ~np.isnan(table.columns[name].values)  # type: ignore[union-attr]
        ranges = (_cells(scores[:, None] / RANGE_SIZE + shift, given) for shift in (0, 0.5))
        others.append(MINOR * _by_rarity(sp.hstack(list(ranges), "csr")))
    if found := places(table):
        others.append(_by_rarity(sp.hstack([_cells(found.points / size, found.given) for size in CELL_SIZES], "csr")))
    every, varied = _joined(items, kinds + others), _joined(items, kinds)
    return Descriptors(every, varied if varied.nnz else every)


def as_lists(descriptors: sp.csr_array) -> Neighbours:
    return strongest_entries(descriptors, max(int(np.diff(descriptors.indptr).max()), 1))


def _cells(points: np.ndarray, given: np.ndarray) -> sp.csr_array:
    """Each item's cell in a grid of unit steps."""
    corner = np.floor(points).astype(np.int64)
    cell = np.unique(corner @ (1 << 20) ** np.arange(points.shape[1]), return_inverse=True)[1]
    return one_hot(np.where(given, cell, -1))


def _by_rarity(column: sp.csr_array) -> sp.csr_array:
    """A descriptor of one item, or of all, tells no items apart. A column of long lists weighs no more than another."""
    count, entries = np.bincount(column.indices, minlength=column.shape[1]), np.diff(column.indptr)
    rarity = np.log(max(np.count_nonzero(entries), 1) / np.maximum(count, 1)) * (count > 1)
    if count.size == 1:  # true/false: the items without it are the others
        rarity = np.log((column.shape[0] - 1) / np.maximum(count, 1)) * (count > 1)
    weights = rarity[column.indices] / np.sqrt(np.repeat(entries, entries))
    return sp.csr_array((weights.astype(np.float32), column.indices, column.indptr), column.shape)


def _joined(items: int, columns: list[sp.csr_array]) -> sp.csr_array:
    whole = sp.hstack([sp.csr_array((items, 1), dtype=np.float32), *columns], "csr")
    nodes, weights = strongest_entries(whole, WIDTH)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True) + 1e-12
    row, place = np.nonzero(weights)
    return sp.csr_array((weights[row, place], (row, nodes[row, place])), whole.shape)
