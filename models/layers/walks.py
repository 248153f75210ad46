"""Steps along a graph from a few weighted nodes. A step costs the edges that it follows, whatever the graph's size."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from features.core.graph import Bundles, Graph
from models.framework import tf
from models.layers import graphs, top_k

LONGEST = 512  # of any one node's list, a walk follows this many entries
BUNDLE = 16


def bundles_of(matrix: sp.csr_array) -> Bundles:
    return Graph.of_matrix(matrix, LONGEST).bundled(BUNDLE)


def users_of_items(liked: sp.csr_array) -> Bundles:
    """Every crowded item keeps the same users, in one seeded order, so that their overlaps stay whole."""
    order = np.random.default_rng(0).permutation(liked.shape[0])
    shuffled = liked[order].T.tocsr()
    shuffled.indices = order[shuffled.indices].astype(np.int32)
    return bundles_of(shuffled)


class WeightedNodes(NamedTuple):
    """Weighted users or items for each of `size` queries, end to end."""

    size: tf.Tensor
    rows: tf.Tensor  # [E], ascending: the query
    nodes: tf.Tensor  # [E]
    weights: tf.Tensor  # [E]

    @classmethod
    def heaviest(cls, weights: tf.Tensor, users: tf.Tensor, count: int) -> "WeightedNodes":
        """For each of `users [Q]`, the `count` heaviest others in `weights [Q, U]`. Node 0 fills up a row."""
        nodes, _ = top_k.best_items(top_k.without_cells(tf.stop_gradient(weights), top_k.cells(users[:, None])), count)
        chosen = cls._make([tf.size(users), *tf.unstack(top_k.cells(nodes), axis=1), None])
        found = chosen.read(weights)
        return chosen._replace(weights=found).only((found > 0) & (chosen.nodes > 0))

    def only(self, kept: tf.Tensor) -> "WeightedNodes":
        """The same shape, with node 0 and no weight in place of those that are not `kept`."""
        return self._replace(nodes=tf.where(kept, self.nodes, 0), weights=self.weights * tf.cast(kept, tf.float32))

    def read(self, table: tf.Tensor) -> tf.Tensor:
        """Each node's entry in its query's row of `table [Q, N]`."""
        return tf.gather(tf.reshape(table, [-1]), self.rows * table.shape[1] + self.nodes)

    def total(self, values: tf.Tensor) -> tf.Tensor:
        """`[E, ...]` to `[Q, ...]`"""
        return tf.math.unsorted_segment_sum(values, self.rows, self.size)

    def shares(self) -> "WeightedNodes":
        """The same nodes, with weights that sum to 1 for each query."""
        return self._replace(weights=self.weights / tf.gather(self.total(self.weights), self.rows))

    def summed(self, table: tf.Tensor) -> tf.Tensor:
        """`[Q, D]`: the weighted sum of the nodes' rows of `table [N, D]`."""
        return self.total(tf.cast(tf.gather(table, self.nodes), tf.float32) * self.weights[:, None])


class Step:
    """The edges of some weighted nodes in a graph whose targets number `targets`."""

    def __init__(self, start: WeightedNodes, graph: Bundles, targets: int) -> None:
        self._start, self._targets = start, targets
        self._members, bundles = graphs.edge_positions(graph, start.nodes)
        self._rows, self._reached = tf.gather(start.rows, self._members), tf.gather(graph.target, bundles)
        self._splits = tf.searchsorted(self._rows, tf.range(start.size + 1), out_type=tf.int64) * graph.target.shape[1]

    def spread(self, weights: tf.Tensor) -> tf.Tensor:
        """`[Q, targets]`: the summed `weights [E]` of the nodes that lead to each target. Padding leads to 0."""

        @tf.custom_gradient
        def counted(weights: tf.Tensor) -> tuple[tf.Tensor, Any]:
            each = tf.broadcast_to(tf.gather(weights, self._members)[:, None], tf.shape(self._reached))
            # This kernel adds four times as fast as a segment sum, but has no gradient of its own.
            sums = tf.raw_ops.RaggedBincount(
                splits=self._splits,
                values=tf.reshape(self._reached, [-1]),
                size=self._targets,
                weights=tf.reshape(each, [-1]),
            )
            return tf.ensure_shape(sums, [None, self._targets]), self._gathered

        return counted(weights)

    def _gathered(self, upstream: tf.Tensor) -> tf.Tensor:
        found = tf.gather(tf.reshape(upstream, [-1]), self._rows[:, None] * self._targets + self._reached)
        return tf.math.unsorted_segment_sum(tf.reduce_sum(found, 1), self._members, tf.size(self._start.nodes))
