"""Building lists of neighbours from shared users, and summing the lists of a query's items."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from models.data.neighbours import Neighbours, list_width, strongest_entries
from models.data.spectrum import normalised
from models.data.view import View
from models.framework import tf
from models.layers.walks import WeightedNodes

WIDTH, PAIRS_AT_ONCE = 96, 1 << 22
HEAVY_USER = 200  # one with more items says little about any two of them


def shared_users(view: View, ends: np.ndarray, user_power: float, start_power: float, end_power: float) -> Neighbours:
    """For each item, the items that its users have among the rows `ends`.

    A shared user counts less by `user_power` of each of their two degrees, and by those powers of the items' degrees.
    """
    problem = view.problem
    light = (view.count("users", view.positive) <= HEAVY_USER)[problem.rows.user]
    starts = normalised(problem.matrix(view.positive & light), user_power, start_power).T.tocsr()
    reached, width = normalised(problem.matrix(ends & light), user_power, end_power), list_width(problem.items, WIDTH)
    pairs, found = starts.sign() @ np.diff(reached.indptr), []
    for block in np.split(np.arange(problem.items), np.flatnonzero(np.diff(np.cumsum(pairs) // PAIRS_AT_ONCE)) + 1):
        together = starts[block] @ reached
        together.data[together.indices == np.repeat(block, np.diff(together.indptr))] = 0
        found.append(strongest_entries(together, width))
    return Neighbours(*map(np.concatenate, zip(*found, strict=True)))


def spread(
    start: WeightedNodes, lists: Neighbours, targets: int, transform: Callable[..., Any] = tf.identity
) -> tf.Tensor:
    """`[Q, targets]`: the sum of the lists of each query's nodes, times the nodes' weights. It has no gradient."""
    reached, weights = tf.gather(lists.nodes, start.nodes), transform(tf.gather(lists.weights, start.nodes))
    sums = tf.raw_ops.RaggedBincount(
        splits=tf.searchsorted(start.rows, tf.range(start.size + 1), out_type=tf.int64) * reached.shape[1],
        values=tf.reshape(reached, [-1]),
        size=targets,
        weights=tf.reshape(weights * start.weights[:, None], [-1]),
    )
    return tf.stop_gradient(tf.ensure_shape(sums, [None, targets]))


def divided(matrix: sp.csr_array, row_power: float, column_power: float) -> sp.csr_array:
    """Divide each entry by these powers of its row's and its column's sum, where those are above 1."""
    rows, columns = (np.maximum(matrix.sum(axis), 1) ** -power for axis, power in ((1, row_power), (0, column_power)))
    scale = np.repeat(rows, np.diff(matrix.indptr)) * columns[matrix.indices]
    return sp.csr_array(((matrix.data * scale).astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)
