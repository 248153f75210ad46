"""The items that a source scores: a whole small catalogue, or those that were proposed from a large one.

A source's score is written once, against either pool. `people` and `audience` do the same with users.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from features.core.limits import MAX_K
from models.framework import tf
from models.layers import top_k
from models.layers.halves import floats_at
from models.layers.products import Keys
from models.layers.reach import Sums


class Pool:
    """Every item. Each method gives `[Q or 1, P]`; in `products`, `P` may pass the last item."""

    def sums(self, sums: Sums) -> tf.Tensor:
        return sums.table

    def column(self, values: tf.Tensor) -> tf.Tensor:
        """The items' entries in `values [I]`."""
        return values[None]

    def products(self, vectors: tf.Tensor, keys: Keys) -> tf.Tensor:
        """Of `vectors [Q, d]` with the items' vectors."""
        return tf.matmul(vectors, keys.columns)

    def lookup(self, table: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
        """Each query's entry in `table [Q, S]`, at the items' `slots [I]`."""
        return tf.gather(table, slots, axis=1)


class Among(Pool):
    """Each query's own `items [Q, P]`."""

    def __init__(self, items: tf.Tensor) -> None:
        self.items, self._rows = items, tf.range(tf.shape(items)[0])

    def sums(self, sums: Sums) -> tf.Tensor:
        return sums.at(self._rows, self.items)

    def column(self, values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, self.items)

    def products(self, vectors: tf.Tensor, keys: Keys) -> tf.Tensor:
        return tf.linalg.matvec(floats_at(keys.rows, self.items), vectors)

    def lookup(self, table: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
        return top_k.take(table, self.column(slots))


EVERYTHING = Pool()


class Source(NamedTuple):
    """One way of finding candidates."""

    score: Callable[[Pool], tf.Tensor]  # quick scores, [Q, P]
    # Only asked of a large catalogue: lists `[Q, N]` that should hold each query's best `count [Q]`, padded with 0.
    propose: Callable[[tf.Tensor], Sequence[tf.Tensor]]
    share: float = 1.0  # of the model's `candidates`. A model's shares add up to 1 or more.


def summed(parts: Sequence[Sums], share: float) -> Source:
    return Source(
        lambda pool: tf.add_n([pool.sums(part) for part in parts]),
        lambda count: [part.best(count) for part in parts],
        share,
    )


def highest(values: np.ndarray, count: int = MAX_K) -> np.ndarray:
    """The nodes with the highest `values`, in order, for `leading`."""
    return np.argsort(-values, kind="stable")[:count].astype(np.int32)


def leading(nodes: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """`[Q, N]`: for each query, the first `count [Q]` of the same `nodes`."""
    return top_k.first(nodes[None, : tf.reduce_max(count)], count)
