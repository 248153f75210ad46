"""Reading a `Graph` of tensors: one node's list at a time, or all edges at once."""

from collections.abc import Callable
from typing import NamedTuple

from features.core.graph import Bundles, Graph
from models.framework import tf
from models.layers.noise import Noise
from models.layers.slices import node_count, sum_over_edges

MASKED = -1e9  # a logit that a softmax ignores


class Neighbours(NamedTuple):
    """Padded lists, `[..., K]`."""

    nodes: tf.Tensor  # 0 in the padding
    edges: tf.Tensor  # positions in the graph
    present: tf.Tensor  # 1.0, or 0.0 in the padding


def neighbours(graph: Graph, nodes: tf.Tensor, width: int | tf.Tensor, noise: Noise | None = None) -> Neighbours:
    """The first `width` entries of each node's list; with `noise`, a window that starts anywhere in it."""
    count = tf.gather(graph.count, nodes)[..., None]
    slot = offset = tf.range(width)
    if noise is not None:
        offset = slot + tf.cast(noise.uniform(count.shape) * tf.cast(count, tf.float32), tf.int32)
        offset = tf.where(offset < count, offset, offset - count)
    present = tf.cast(slot < count, tf.int32)
    edges = (tf.gather(graph.start, nodes)[..., None] + offset) * present
    return Neighbours(tf.gather(graph.target, edges) * present, edges, tf.cast(present, tf.float32))


def all_neighbours(graph: Graph, nodes: tf.Tensor) -> Neighbours:
    """Whole lists, padded to the longest. Not for compiled steps: the shape varies."""
    return neighbours(graph, nodes, tf.reduce_max(tf.gather(graph.count, nodes)))


def edge_positions(graph: Graph | Bundles, nodes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For every edge of `nodes [B]`: its owner's position in `nodes`, and its own in the graph. Not for XLA."""
    return run_positions(tf.gather(graph.start, nodes), tf.gather(graph.count, nodes))


def run_positions(start: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For every position in the runs of `count [B]` from `start [B]`: the number of its run, and the position."""
    # One range counts out both, the run in the high half of each number.
    start = tf.cast(start, tf.int64) + tf.range(tf.size(start, tf.int64)) * (1 << 32)
    end = start + tf.cast(count, tf.int64)
    both = tf.raw_ops.RaggedRange(starts=start, limits=end, deltas=tf.ones([], tf.int64)).rt_dense_values
    return tf.cast(tf.bitwise.right_shift(both, 32), tf.int32), tf.cast(both, tf.int32)


def with_self(nodes: tf.Tensor, others: Neighbours) -> Neighbours:
    """Put each node before its neighbours. `edges` still lists the neighbours alone."""
    own = nodes[..., None]
    present = tf.concat([tf.ones_like(own, tf.float32), others.present], -1)
    return Neighbours(tf.concat([own, others.nodes], -1), others.edges, present)


def gather_with_self(own: tf.Tensor, stored: tf.Tensor, rows: tf.Tensor, others: Neighbours) -> tf.Tensor:
    """`[..., 1 + K, D]`: each row's vector in `own`, then its neighbours' vectors in `stored`."""
    if own is stored:  # the queries are the stored users, and one gather is quicker than two
        return tf.gather(stored, with_self(rows, others).nodes)
    return tf.concat([tf.gather(own, rows[..., None]), tf.gather(stored, others.nodes)], -2)


def real_edges(graph: Graph) -> tf.Tensor:
    return tf.cast(graph.target > 0, tf.float32)


def sum_by_owner(graph: Graph, values: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(values, graph.owner, node_count(graph))


def max_by_owner(graph: Graph, values: tf.Tensor) -> tf.Tensor:
    """The lowest number of the type, for a node with no edges."""
    return tf.math.unsorted_segment_max(values, graph.owner, node_count(graph))


def propagate(graph: Graph, vectors: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """For each node, the sum over its edges of the edge's weight, which is not trained, times the target's vector."""

    def term(pick: Callable[[tf.Tensor], tf.Tensor], vectors: tf.Tensor) -> tf.Tensor:
        return tf.gather(vectors, pick(graph.target)) * pick(weights)[:, None]

    return sum_over_edges(graph, term, vectors.shape[1], vectors)


def root_count_weights(graph: Graph) -> tf.Tensor:
    """`|R(u)|^(-1/2)` on each of a node's edges."""
    return tf.gather(tf.math.rsqrt(tf.maximum(tf.cast(graph.count, tf.float32), 1.0)), graph.owner) * real_edges(graph)


def extremes(graph: Graph, vectors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The maximum and minimum, in each dimension, of each node's targets' vectors; zero for a node with none.

    One pass over the edges finds the winners, on integers that sort as the values do and end in the value's
    position. That is outside the gradient, so the backward pass costs a node and not an edge.
    """
    owner = tf.where(graph.target > 0, graph.owner, -1)  # the reductions drop the padding
    targets = graph.target
    if graph.target.shape[0] is None:  # a request has few edges, so no pass is made over every vector
        vectors, targets = tf.gather(vectors, targets), tf.range(tf.size(targets))
    bits = tf.bitcast(tf.stop_gradient(vectors), tf.int32)
    rising = tf.cast(tf.where(bits < 0, tf.bitwise.bitwise_xor(bits, 0x7FFFFFFF), bits), tf.int64)
    position = tf.reshape(tf.range(tf.size(vectors, tf.int64)), tf.shape(vectors))
    keys = tf.gather(tf.bitwise.left_shift(rising, 32) + position, targets)
    some = tf.cast(graph.count > 0, tf.int32)[:, None]

    def best(reduce: Callable[..., tf.Tensor]) -> tf.Tensor:
        winners = tf.bitwise.bitwise_and(reduce(keys, owner, node_count(graph)), 0x7FFFFFFF)
        return tf.gather(tf.reshape(vectors, [-1]), tf.cast(winners, tf.int32) * some) * tf.cast(some, tf.float32)

    return best(tf.math.unsorted_segment_max), best(tf.math.unsorted_segment_min)
