"""Steps along a graph from a few weighted nodes. A step costs the edges that it follows, whatever the graph's size."""

from typing import Any, NamedTuple

from features.core.graph import Bundles, Graph
from models.framework import tf
from models.layers import graphs, top_k


class Crowd(NamedTuple):
    """Weighted nodes for each of `size` users, end to end."""

    size: tf.Tensor
    rows: tf.Tensor  # [E], ascending: whose node it is
    nodes: tf.Tensor  # [E]
    weights: tf.Tensor  # [E]

    @classmethod
    def around(cls, graph: Graph, users: tf.Tensor) -> "Crowd":
        rows, edges = graphs.edge_positions(graph, users)
        return cls(tf.size(users), rows, tf.gather(graph.target, edges), tf.gather(graph.values, edges)[:, 0])

    @classmethod
    def heaviest(cls, weights: tf.Tensor, users: tf.Tensor, count: int) -> "Crowd":
        """The `count` heaviest others of each user, from `weights [B, U]`. Node 0 stands in for any that lack."""
        rows = tf.range(tf.size(users))
        nodes, _ = top_k.best_items(tf.stop_gradient(weights), tf.stack([rows, users], 1), count)
        cells = (tf.reshape(part, [-1]) for part in (rows[:, None] + tf.zeros_like(nodes), nodes))
        crowd = cls._make([tf.size(users), *cells, None])
        found = crowd.read(weights)
        real = tf.cast((found > 0) & (crowd.nodes > 0), tf.int32)
        return crowd._replace(nodes=crowd.nodes * real, weights=found * tf.cast(real, tf.float32))

    def read(self, table: tf.Tensor) -> tf.Tensor:
        """Each node's entry in its user's row of `table [B, N]`."""
        return tf.gather(tf.reshape(table, [-1]), self.rows * table.shape[1] + self.nodes)

    def total(self, values: tf.Tensor) -> tf.Tensor:
        """`[E, ...]` to `[B, ...]`"""
        return tf.math.unsorted_segment_sum(values, self.rows, self.size)


class Step:
    """The edges of a crowd's nodes in a graph whose targets number `targets`."""

    def __init__(self, crowd: Crowd, graph: Bundles, targets: int) -> None:
        self._crowd, self._targets = crowd, targets
        self._members, bundles = graphs.edge_positions(graph, crowd.nodes)
        self._rows, self._reached = tf.gather(crowd.rows, self._members), tf.gather(graph.target, bundles)
        self._splits = tf.searchsorted(self._rows, tf.range(crowd.size + 1), out_type=tf.int64) * graph.target.shape[1]

    def spread(self, weights: tf.Tensor) -> tf.Tensor:
        """`[B, targets]`: the summed `weights [E]` of the nodes that lead to each target. Padding leads to 0."""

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

    def _gathered(self, slopes: tf.Tensor) -> tf.Tensor:
        found = tf.gather(tf.reshape(slopes, [-1]), self._rows[:, None] * self._targets + self._reached)
        return tf.math.unsorted_segment_sum(tf.reduce_sum(found, 1), self._members, tf.size(self._crowd.nodes))
