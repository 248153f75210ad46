"""Sums over the users or items that each query reaches. Their cost does not grow with the number of nodes.

Among few nodes, a query's row has a column for every node, which is fastest. Among many, it has one for each node that
the query reaches.
"""

from typing import Any, NamedTuple

from models.data.sizes import is_scanned
from models.framework import tf
from models.layers import top_k

ROW = 1 << 32  # a pair's key is its row times this, plus its node


def pair_keys(rows: tf.Tensor, nodes: tf.Tensor) -> tf.Tensor:
    """A flat number for each pair. `rows` is broadcast to the shape of `nodes`."""
    return tf.reshape(tf.cast(rows, tf.int64) * ROW + tf.cast(nodes, tf.int64), [-1])


def key_pairs(keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.cast(tf.bitwise.right_shift(keys, 32), tf.int32), tf.cast(keys, tf.int32)


def padded_rows(size: tf.Tensor, rows: tf.Tensor, nodes: tf.Tensor) -> tf.Tensor:
    """`[size, P]`: the `nodes [E]` of ascending `rows [E]`, after a column of padding.

    `P` is a round number, since a CPU's kernel for a product is made anew for each shape.
    """
    found = _laid_out(size, rows, nodes)[0]
    return tf.pad(found, [[0, 0], [0, -tf.shape(found)[1] % 128]])


def _laid_out(size: tf.Tensor, rows: tf.Tensor, nodes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The same without that rounding, and each node's column."""
    column = tf.range(1, tf.size(rows) + 1) - tf.gather(tf.searchsorted(rows, tf.range(size)), rows)
    return tf.scatter_nd(tf.stack([rows, column], 1), nodes, [size, tf.maximum(tf.reduce_max(column), 0) + 1]), column


class Distinct:
    """The `D` distinct pairs of a row and a node, numbered in the order in which they first stand."""

    def __init__(self, rows: tf.Tensor, nodes: tf.Tensor) -> None:
        self.keys, self.numbers = tf.unique(pair_keys(rows, nodes))
        self.count = tf.size(self.keys)

    def find(self, rows: tf.Tensor, nodes: tf.Tensor) -> tf.Tensor:
        """`[B, N]`: the numbers of `rows [B]` with `nodes [B, N]`, or `D` for a pair that is not among them."""
        numbers = tf.unique(tf.concat([self.keys, pair_keys(rows[:, None], nodes)], 0)).idx[self.count :]
        return tf.reshape(tf.minimum(numbers, self.count), tf.shape(nodes))


class Reach:
    """The `nodes [E, W]`, of `targets` in all, that `size` queries reach. `rows [E]` ascends, and names the query.

    `whole` says whether a row has a column for every target. By default their number decides.
    """

    def __init__(
        self, size: tf.Tensor, rows: tf.Tensor, nodes: tf.Tensor, targets: Any, whole: bool | None = None
    ) -> None:
        self._rows, self._shape = rows, tf.shape(nodes)
        self._splits = tf.searchsorted(rows, tf.range(size + 1), out_type=tf.int64) * tf.shape(nodes, tf.int64)[1]
        self._found: dict[tuple[int, int], tuple[tf.Tensor, ...]] = {}
        self._columns, self._width, self.nodes = tf.reshape(nodes, [-1]), targets, None
        if not (is_scanned(targets) if whole is None else whole):
            self._pairs = Distinct(rows[:, None], nodes)
            self.nodes, column = _laid_out(size, *key_pairs(self._pairs.keys))
            self._pair_columns = tf.pad(column, [[0, 1]])
            self._columns, self._width = tf.gather(column, self._pairs.numbers), tf.shape(self.nodes)[1]

    def sums(self, weights: tf.Tensor) -> Sums:
        """Of `weights [E, W]`, or `[E, 1]` for a row's nodes alike. It has no gradient."""
        return Sums(self, tf.stop_gradient(self._added(weights)))

    def differentiable_sums(self, weights: tf.Tensor) -> Sums:
        """Of `weights [E]`."""

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(top_k.take(upstream, tf.reshape(self._columns, self._shape), self._rows), 1)

        @tf.custom_gradient
        def added(weights: tf.Tensor) -> tuple[tf.Tensor, Any]:
            return self._added(weights[:, None]), gradient

        return Sums(self, added(weights))

    def _added(self, weights: tf.Tensor) -> tf.Tensor:
        each = tf.reshape(tf.broadcast_to(weights, self._shape), [-1])
        # This kernel adds four times as fast as a segment sum.
        sums = tf.raw_ops.RaggedBincount(splits=self._splits, values=self._columns, size=self._width, weights=each)
        return tf.ensure_shape(sums, [None, tf.get_static_value(self._width)])

    def columns(self, rows: tf.Tensor, nodes: tf.Tensor) -> tf.Tensor:
        """`[B, N]`: where `nodes [B, N]` stand in the `rows [B]`."""
        if self.nodes is None:
            return nodes
        if (key := (id(rows), id(nodes))) not in self._found:  # the tensors are kept so that their ids stay their own
            self._found[key] = tf.gather(self._pair_columns, self._pairs.find(rows, nodes)), rows, nodes
        return self._found[key][0]

    def of_nodes(self, values: tf.Tensor) -> tf.Tensor:
        """Each column's entry in `values [targets]`."""
        return values if self.nodes is None else tf.gather(values, self.nodes)


class Sums(NamedTuple):
    """A number for each query and node, which is 0 for a node that the query does not reach."""

    reach: Reach
    table: tf.Tensor  # [Q, columns]

    def at(self, rows: tf.Tensor, nodes: tf.Tensor) -> tf.Tensor:
        """`[B, N]`, for the queries `rows [B]` with `nodes [B, N]`."""
        return top_k.take(self.table, self.reach.columns(rows, nodes), rows)

    def times(self, values: tf.Tensor) -> Sums:
        """With each node's sums multiplied by its entry in `values [targets]`."""
        return self._replace(table=self.table * self.reach.of_nodes(values))

    def scaled(self, factors: tf.Tensor) -> Sums:
        """With each query's sums multiplied by its entry in `factors [Q]`."""
        return self._replace(table=self.table * factors[:, None])

    def peak(self) -> tf.Tensor:
        """`[Q]`"""
        return tf.reduce_max(self.table, 1)

    def heaviest(self, count: tf.Tensor | int, but: tf.Tensor | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        """Each `[Q, at most count]`: the nodes with the highest sums above 0, other than `but [Q]`; and those sums."""
        table, nodes = tf.stop_gradient(self.table), self.reach.nodes
        if but is not None and nodes is None:
            table = top_k.without_cells(table, top_k.cells(but[:, None]))
        elif but is not None:
            table = tf.where(nodes == but[:, None], 0.0, table)
        columns, values = top_k.best_items(table, count)
        found = tf.where(values > 0, columns if nodes is None else top_k.take(nodes, columns), 0)
        return found, top_k.take(self.table, columns) * tf.cast(found > 0, tf.float32)

    def best(self, count: tf.Tensor) -> tf.Tensor:
        """`[Q, N]`: each query's `count [Q]` heaviest nodes, padded with 0."""
        return top_k.first(self.heaviest(tf.reduce_max(count))[0], count)
