"""How widely a system's lists spread over the catalogue, and how varied each one is. No TensorFlow."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from models.catalogue.descriptors import describe
from models.data.taste import taste_space
from models.data.view import View

TOP_SHARE = 0.01
COLUMNS = ("coverage", "top_1%_share", "variety")


def list_variety(view: View, lists: pd.DataFrame) -> dict[str, dict[str, float]]:
    """For each `system` of `lists` (system, user, item), its number of `lists` and the `COLUMNS`.

    `coverage` is the share of the catalogue that is in some list. `top_1%_share` is the share of the slots that go to
    the most liked hundredth of the catalogue. `variety` is 1 minus the mean cosine of two items in one list: by their
    attributes if the items have any, else by who likes them.
    """
    kinds, catalogue = describe(view.dataset.item_table).kinds, np.flatnonzero(view.listed)
    vectors = kinds if kinds.nnz else taste_space(view).items
    top = catalogue[np.argsort(-view.popularity[catalogue], kind="stable")[: int(np.ceil(TOP_SHARE * len(catalogue)))]]
    found = {}
    for system, own in lists.groupby("system"):
        row, item = pd.factorize(own["user"])[0], own["item"].to_numpy(np.int64)
        slots = sp.csr_array((np.ones(len(item), np.float32), (row, item)), (row.max() + 1, view.problem.items))
        sizes = np.bincount(row)
        cosines = ((slots @ vectors) ** 2).sum(1) - slots @ (vectors**2).sum(1)
        alike = (cosines / np.maximum(sizes * (sizes - 1), 1))[sizes > 1]
        values = len(np.unique(item)) / len(catalogue), np.isin(item, top).mean(), 1 - alike.mean() if len(alike) else 0
        found[str(system)] = {"lists": len(sizes)} | dict(zip(COLUMNS, map(float, values), strict=True))
    return found
