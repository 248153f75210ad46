"""Building lists of neighbours from shared users, and summing the lists of a query's items."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from models.data.neighbours import Neighbours, strongest_products
from models.data.sizes import is_large, list_width
from models.data.spectrum import normalised
from models.data.view import View
from models.framework import tf
from models.layers.halves import floats_at, halved
from models.layers.reach import Reach, Sums
from models.layers.walks import WeightedNodes

WIDTH = 96
HEAVY_USER = 200  # one with more items says little about any two of them
LARGE_USERS, LARGE_ITEMS = 128, 16  # in large data: about so many of an item's users count, and a user's latest items


def shared_users(view: View, ends: np.ndarray, user_power: float, start_power: float, end_power: float) -> Neighbours:
    """For each item, the items that its users have among the rows `ends`.

    A shared user counts less by `user_power` of each of their two degrees, and by those powers of the items' degrees.
    """
    problem = view.problem
    light = (view.count("users", view.positive) <= HEAVY_USER)[problem.rows.user]
    starts = normalised(problem.matrix(view.positive & light), user_power, start_power).T.tocsr()
    reached = normalised(problem.matrix(ends & light), user_power, end_power)
    if is_large(len(light)):
        stride = np.repeat(-(-np.diff(starts.indptr) // LARGE_USERS), np.diff(starts.indptr))
        starts.data *= stride * (_places(starts) % stride == 0)
        reached.data *= _places(reached) < LARGE_ITEMS
        starts.eliminate_zeros()
        reached.eliminate_zeros()
    return to_spread(strongest_products(starts, reached, list_width(problem.items, WIDTH), problem.workers))


def to_spread(lists: Neighbours) -> Neighbours:
    """In less memory, for lists that only `Spread` reads."""
    return lists._replace(weights=halved(lists.weights))


def _places(matrix: sp.csr_array) -> np.ndarray:
    """Each entry's place in its row."""
    return np.arange(matrix.nnz, dtype=matrix.indptr.dtype) - np.repeat(matrix.indptr[:-1], np.diff(matrix.indptr))


class Spread:
    """The lists of each query's nodes, whose entries are among `targets` nodes. See `Reach` for `whole`."""

    def __init__(self, start: WeightedNodes, lists: Neighbours, targets: int, whole: bool | None = None) -> None:
        self._start, self._weights = start, floats_at(lists.weights, start.nodes)
        self._reach = Reach(start.size, start.rows, tf.gather(lists.nodes, start.nodes), targets, whole)

    def sums(self, weights: tf.Tensor | None = None, transform: Callable[..., Any] = lambda each: each) -> Sums:
        """The sum of the lists, times the nodes' own weights or these `weights [E]`. It has no gradient."""
        return self._reach.sums(
            transform(self._weights) * (self._start.weights if weights is None else weights)[:, None]
        )


def spread(start: WeightedNodes, lists: Neighbours, targets: int, whole: bool | None = None) -> Sums:
    return Spread(start, lists, targets, whole).sums()


def divided(matrix: sp.csr_array, row_power: float, column_power: float) -> sp.csr_array:
    """Divide each entry by these powers of its row's and its column's sum, where those are above 1."""
    rows, columns = (np.maximum(matrix.sum(axis), 1) ** -power for axis, power in ((1, row_power), (0, column_power)))
    scale = np.repeat(rows, np.diff(matrix.indptr)) * columns[matrix.indices]
    return sp.csr_array(((matrix.data * scale).astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)
