"""The item table as numbers: tags, ranks and places."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtri
from scipy.stats import rankdata

from features.core.item_table import BooleanColumn, CategoryColumn, ItemTable, ListColumn, NumberColumn

MOST_TAGS, MOST_NUMBERS = 16_384, 8
COORDINATES = ("latitude", "longitude")
EARTH_RADIUS = 6371.0  # km


class Places(NamedTuple):
    points: np.ndarray  # [I, 3] float64, in km from the centre of the Earth; 0 where an item has no place
    given: np.ndarray  # [I] bool


def one_hot(codes: np.ndarray) -> sp.csr_array:
    """A row for each code, which is empty for a negative one."""
    given = np.flatnonzero(codes >= 0)
    cells = np.ones(len(given), np.float32), (given, codes[given])
    return sp.csr_array(cells, (len(codes), int(codes.max(initial=0)) + 1))


def membership(column: CategoryColumn | ListColumn | BooleanColumn) -> sp.csr_array:
    """`[I, values]` ones. A column of true/false has the one value true."""
    if isinstance(column, ListColumn):
        entries = np.ones(len(column.codes), np.float32), column.codes, column.offsets
        return sp.csr_array(entries, (len(column.offsets) - 1, len(column.vocabulary)))
    return one_hot(column.codes if isinstance(column, CategoryColumn) else column.values - 1)


def tag_matrix(table: ItemTable) -> sp.csr_array:
    """`[I, T]` ones: a column for each category, list entry or true value that two items share, commonest first."""
    items = len(table.listed)
    parts = [membership(column) for column in table.columns.values() if not isinstance(column, NumberColumn)]
    tags = sp.hstack([sp.csr_array((items, 0), dtype=np.float32), *parts], "csc")
    count = np.diff(tags.indptr)
    order = np.argsort(-count, kind="stable")
    return tags[:, order[(count[order] > 1) & (count[order] < items - 1)][:MOST_TAGS]].tocsr()


def number_columns(table: ItemTable) -> dict[str, np.ndarray]:
    """Each `[I]`: the first columns of numbers as normal scores, which no unit changes. A missing one is 0."""
    found: dict[str, np.ndarray] = {}
    for name, column in table.columns.items():
        if isinstance(column, NumberColumn) and name not in COORDINATES and len(found) < MOST_NUMBERS:
            given, scores = ~np.isnan(column.values), np.zeros(len(column.values), np.float32)
            scores[given] = ndtri((rankdata(column.values[given]) - 0.5) / given.sum())
            if scores.any():
                found[name] = scores
    return found


def places(table: ItemTable) -> Places | None:
    """None unless two items have coordinates. A straight line between near places is their distance on the map."""
    columns = [column.values for name in COORDINATES if isinstance(column := table.columns.get(name), NumberColumn)]
    if len(columns) < 2 or (given := ~np.isnan(columns[0] + columns[1])).sum() < 2:
        return None
    north, east = (np.radians(np.nan_to_num(column)) for column in columns)
    points = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return Places(EARTH_RADIUS * points * given[:, None], given)
