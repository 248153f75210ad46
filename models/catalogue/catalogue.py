"""All that an export holds of today's items. It needs no training, so `refresh` builds it again. No TensorFlow.

The catalogue numbers `C` items: first the model's own `I`, then those that were added to the item table since.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from features.core.graph import Graph
from features.core.item_table import ItemTable
from models.catalogue.columns import ColumnIndex, column_index
from models.catalogue.descriptors import as_lists, describe
from models.data.attributes import places
from models.data.listing import listing_order, unlisted
from models.data.neighbours import Neighbours, strongest_entries

STAND_INS = 4  # a power of two, so that the mean of equal scores is exact
SEARCHED, SHORTLIST = 128, 32  # for a stand-in: the items of each descriptor, and those that are then compared in full
NEW_AT_ONCE = 4096


class Catalogue(NamedTuple):
    ids: Any  # [C] strings
    users: Any  # [I] float32, how many had an event on each of the model's own items
    restricted: Any  # [1] bool, whether `--catalogue` named the items that may be listed
    eligible: Any  # [C] bool, the item is one of those, or there is no such restriction
    eligible_unknown: Any  # strings: those that are neither in the data nor in the item table. `rank` may return them.
    unlisted: Any  # [C] float32: 0 if the item is eligible, and has an event or stands in the item table; else `BARRED`
    order: Any  # [I] int32, see `listing_order`
    stand_ins: Any  # [C, STAND_INS] int32, the model's items whose mean score is this item's; for its own, themselves
    descriptors: Neighbours  # each item's
    described: Graph  # each descriptor's items, with their weights, the most popular first
    kinds: Neighbours  # each item's descriptors that a varied list should cover
    points: Any  # [C, 3] float32, in km from the centre of the Earth; 0 for an item without a place
    columns: ColumnIndex


def build_catalogue(ids: np.ndarray, users: np.ndarray, table: ItemTable, allowed: np.ndarray | None) -> Catalogue:
    """`table` describes all `C` items. `allowed` has the ids that may be listed; without it, every item may."""
    (every, kinds), found = describe(table), places(table)
    eligible, unknown = np.arange(len(ids)) > 0, np.zeros(0, object)
    if allowed is not None:
        eligible &= pd.Index(ids).isin(allowed)
        unknown = allowed[pd.Index(ids).get_indexer(allowed) < 0]
    listed = eligible & (table.listed | np.pad(users > 0, (0, len(ids) - len(users))))
    return Catalogue(
        ids=ids,
        users=users,
        restricted=np.array([allowed is not None]),
        eligible=eligible,
        eligible_unknown=unknown,
        unlisted=unlisted(listed),
        order=listing_order(listed[: len(users)], users),
        stand_ins=_stand_ins(every, users),
        descriptors=as_lists(every),
        described=_described(every, users),
        kinds=as_lists(kinds),
        points=(found.points if found else np.zeros((len(ids), 3))).astype(np.float32),
        columns=column_index(table),
    )


def _described(descriptors: sp.csr_array, users: np.ndarray) -> Graph:
    """Added items count as the most popular, as nothing else would find them."""
    popularity = np.pad(users, (0, descriptors.shape[0] - len(users)), constant_values=np.inf)
    order = np.argsort(-popularity, kind="stable").astype(np.int32)
    items = descriptors[order].T.tocsr()
    items.indices = order[items.indices]
    return Graph.of_matrix(items)


def _stand_ins(descriptors: sp.csr_array, users: np.ndarray) -> np.ndarray:
    """An added item's are the most alike that have events. If none is alike, it is scored as an unknown item."""
    known, found = len(users), np.tile(np.arange(descriptors.shape[0], dtype=np.int32)[:, None], STAND_INS)
    if len(found) == known:
        return found
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(users))
    searched = descriptors[shuffled].T.tocsr()
    searched.data[np.arange(searched.nnz) - np.repeat(searched.indptr[:-1], np.diff(searched.indptr)) >= SEARCHED] = 0
    searched.eliminate_zeros()
    for start in range(known, len(found), NEW_AT_ONCE):
        new = descriptors[start : start + NEW_AT_ONCE]
        places_found, rough = strongest_entries(new @ searched, SHORTLIST)
        shortlist = np.where(rough > 0, shuffled[places_found], 0)
        each = np.repeat(np.arange(len(shortlist)), shortlist.shape[1])
        likeness = new[each].multiply(descriptors[shortlist.ravel()]).sum(1).reshape(shortlist.shape)
        best = np.take_along_axis(shortlist, np.argsort(-likeness, 1, kind="stable")[:, :STAND_INS], 1)
        found[start : start + NEW_AT_ONCE] = np.where(best > 0, best, best[:, :1])
    return found
