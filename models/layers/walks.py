"""Steps along a graph from a few weighted nodes. A step costs the edges that it follows, whatever the graph's size."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from features.core.graph import Bundles
from models.data.caching import once_for_each
from models.data.view import View
from models.framework import tf
from models.layers import graphs, top_k
from models.layers.halves import floats_at
from models.layers.reach import Reach, Sums
from models.tracing import as_tensors

LONGEST = 512  # of any one node's list, a walk follows this many entries
BUNDLE = 16


class Walks(NamedTuple):
    """The graphs that the model and the related lists all walk. A user's *circle* is their friends and followers."""

    user_items: Bundles
    item_users: Bundles
    circles: Bundles


@once_for_each
def walks_of(view: View) -> Walks:
    """As tensors, so that an export stores them once."""
    liked, trust = view.problem.matrix(view.positive), view.trust()
    return as_tensors(Walks(bundles_of(liked), users_of_items(liked), bundles_of(trust + trust.T)))


def bundles_of(matrix: sp.csr_array, width: int = BUNDLE) -> Bundles:
    return Bundles.of(matrix.indptr, matrix.indices, LONGEST, width)


def users_of_items(liked: sp.csr_array, width: int = BUNDLE) -> Bundles:
    """Every crowded item keeps the same users, in one seeded order, so that their overlaps stay whole."""
    order = np.random.default_rng(0).permutation(liked.shape[0]).astype(np.int32)
    shuffled = liked[order].T.tocsr()
    shuffled.indices = order[shuffled.indices]
    return bundles_of(shuffled, width)


class WeightedNodes(NamedTuple):
    """Weighted users or items for each of `size` queries, end to end."""

    size: tf.Tensor
    rows: tf.Tensor  # [E], ascending: the query
    nodes: tf.Tensor  # [E]
    weights: tf.Tensor  # [E]

    @classmethod
    def padded(cls, nodes: tf.Tensor, weights: tf.Tensor) -> WeightedNodes:
        """From `[Q, N]` each. The padding stays, as node 0 with no weight."""
        return cls._make([tf.shape(nodes)[0], *tf.unstack(top_k.cells(nodes), axis=1), tf.reshape(weights, [-1])])

    @classmethod
    def listed(cls, graph: Bundles, owners: tf.Tensor) -> WeightedNodes:
        """The lists of `owners [Q]`. Each entry weighs 1."""
        rows, bundles = graphs.edge_positions(graph, owners)
        nodes = tf.gather(graph.target, bundles)
        real = tf.where(nodes > 0)
        found = tf.gather_nd(nodes, real)
        return cls(tf.size(owners), tf.gather(rows, real[:, 0]), found, tf.ones_like(found, tf.float32))

    def only(self, kept: tf.Tensor) -> WeightedNodes:
        """The same shape, with node 0 and no weight in place of those that are not `kept`."""
        return self._replace(nodes=tf.where(kept, self.nodes, 0), weights=self.weights * tf.cast(kept, tf.float32))

    def read(self, sums: Sums) -> tf.Tensor:
        """Each node's sum for its query."""
        return sums.at(self.rows, self.nodes[:, None])[:, 0]

    def total(self, values: tf.Tensor) -> tf.Tensor:
        """`[E, ...]` to `[Q, ...]`"""
        return tf.math.unsorted_segment_sum(values, self.rows, self.size)

    def shares(self) -> WeightedNodes:
        """The same nodes, with weights that sum to 1 for each query."""
        return self._replace(weights=self.weights / tf.gather(self.total(self.weights), self.rows))

    def summed(self, table: tf.Tensor) -> tf.Tensor:
        """`[Q, D]`: the weighted sum of the nodes' rows of `table [N, D]`."""
        return self.total(floats_at(table, self.nodes) * self.weights[:, None])

    def sums(self, targets: int) -> Sums:
        """Each node's total weight."""
        return Reach(self.size, self.rows, self.nodes[:, None], targets).sums(self.weights[:, None])


class Step:
    """The edges of some weighted nodes in a graph whose targets number `targets`. See `Reach` for `whole`."""

    def __init__(self, start: WeightedNodes, graph: Bundles, targets: int, whole: bool | None = None) -> None:
        self._members, bundles = graphs.edge_positions(graph, start.nodes)
        rows, reached = tf.gather(start.rows, self._members), tf.gather(graph.target, bundles)
        self._reach = Reach(start.size, rows, reached, targets, whole)

    def spread(self, weights: tf.Tensor) -> Sums:
        """For each target, the summed `weights [E]` of the nodes that lead to it. Padding leads to 0."""
        return self._reach.differentiable_sums(tf.gather(weights, self._members))
