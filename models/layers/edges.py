"""Lists of any length for the rows of a batch, end to end. Their shapes vary, so they are not for compiled steps."""

from typing import NamedTuple

from features.core.graph import Graph
from models.framework import tf
from models.layers.graphs import edge_positions
from models.layers.halves import floats_at
from models.layers.slices import node_count


class Edges(NamedTuple):
    """`E` entries of the lists of `size` rows, with no padding."""

    size: tf.Tensor
    owner: tf.Tensor  # [E] int32, ascending: the row
    target: tf.Tensor  # [E] int32
    values: tf.Tensor  # [E, X] float32

    @classmethod
    def of(cls, graph: Graph, nodes: tf.Tensor) -> Edges:
        """A row for each of `nodes`, with its list in `graph`."""
        owner, edges = edge_positions(graph, nodes)
        values = floats_at(graph.values, edges)  # see `Graph.for_lookups`
        return cls(tf.size(nodes), owner, tf.gather(graph.target, edges), values)

    @classmethod
    def all(cls, graph: Graph) -> Edges:
        """A row for each node of `graph`."""
        edges = tf.reduce_sum(graph.count)
        columns = (tf.convert_to_tensor(column)[:edges] for column in (graph.owner, graph.target, graph.values))
        return cls(tf.convert_to_tensor(node_count(graph)), *columns)

    @classmethod
    def from_padded(cls, targets: tf.Tensor, values: tf.Tensor) -> Edges:
        """The entries of `targets [B, N]` that are not 0, with their `values [B, N, X]`."""
        cells = tf.where(targets > 0)
        owner = tf.cast(cells[:, 0], tf.int32)
        return cls(tf.shape(targets)[0], owner, tf.gather_nd(targets, cells), tf.gather_nd(values, cells))

    def positions(self) -> tf.Tensor:
        return tf.range(tf.size(self.owner))

    def counts(self) -> tf.Tensor:
        """`[size]`: the length of each row's list."""
        return self.total(tf.ones_like(self.owner))

    def total(self, values: tf.Tensor) -> tf.Tensor:
        """`[E, ...]` to `[size, ...]`"""
        return tf.math.unsorted_segment_sum(values, self.owner, self.size)

    def ranks(self) -> tf.Tensor:
        """`[E]`: each entry's place in its row's list, from 0."""
        return self.positions() - tf.gather(tf.cumsum(self.counts(), exclusive=True), self.owner)

    def take(self, positions: tf.Tensor) -> Edges:
        return Edges(self.size, *(tf.gather(column, positions) for column in self[1:]))

    def where(self, kept: tf.Tensor) -> Edges:
        return self.take(tf.where(kept)[:, 0])

    def first(self, count: int) -> Edges:
        return self.where(self.ranks() < count)

    def before(self, other: Edges) -> Edges:
        """Each row's list, followed by that row's list in `other`."""
        joined = Edges(self.size, *(tf.concat(pair, 0) for pair in zip(self[1:], other[1:], strict=True)))
        ours = self.positions() + tf.gather(tf.cumsum(other.counts(), exclusive=True), self.owner)
        theirs = other.positions() + tf.gather(tf.cumsum(self.counts()), other.owner)
        return joined.take(tf.math.invert_permutation(tf.concat([ours, theirs], 0)))

    def distinct(self, precedence: tf.Tensor) -> Edges:
        """Each row's distinct targets, where they first stand, with the values of the entry of lowest `precedence`."""
        keys, group = tf.unique(tf.cast(self.owner, tf.int64) * (1 << 32) + tf.cast(self.target, tf.int64))
        ranked = tf.cast(precedence, tf.int64) * (1 << 32) + tf.cast(self.positions(), tf.int64)
        return self.take(tf.math.unsorted_segment_min(ranked, group, tf.size(keys)) % (1 << 32))

    def graph(self) -> Graph:
        """The same lists as a `Graph`, which ends in one edge of padding."""
        count = self.counts()
        owner, target = tf.pad(self.owner, [[0, 1]]), tf.pad(self.target, [[0, 1]])
        return Graph(tf.cumsum(count, exclusive=True), count, owner, target, tf.pad(self.values, [[0, 1], [0, 0]]))
