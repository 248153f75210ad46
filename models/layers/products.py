"""Scores as products of a query's vector and an item's."""

from typing import Any, NamedTuple

import numpy as np

from models.data.biases import Biases
from models.data.sizes import is_exact
from models.framework import tf
from models.layers.top_k import GROUP


class Keys(NamedTuple):
    """The items' vectors, in two layouts. A step or an export keeps only those that it reads."""

    rows: tf.Tensor  # [I, d]
    columns: tf.Tensor  # [d, at least I]: whole groups of columns, which multiply fastest

    @classmethod
    def of(cls, vectors: tf.Tensor) -> "Keys":
        return cls(vectors, tf.pad(tf.transpose(vectors), [[0, 0], [0, -vectors.shape[0] % GROUP]]))


class BiasTerms(NamedTuple):
    """A number for each user and for each item. Of the ridge biases, the user's holds the global mean."""

    user: Any  # [U]
    item: Any  # [I]

    @classmethod
    def of(cls, biases: Biases) -> "BiasTerms":
        return cls((biases.mean + biases.user).astype("float32"), biases.item.astype("float32"))


def halved(table: np.ndarray) -> np.ndarray:
    """A table of many nodes in half the memory, with about three digits to a number. Read it with `floats_at`."""
    return table if is_exact(len(table)) else table.astype(tf.bfloat16.as_numpy_dtype)


def floats_at(table: tf.Tensor, nodes: tf.Tensor) -> tf.Tensor:
    """The nodes' rows as float32, however the table stores them."""
    return tf.cast(tf.gather(table, nodes), tf.float32)


def dot(queries: tf.Tensor, keys: tf.Tensor, rows: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """`[B, N]`: the products of `queries[rows]` with `keys[items]`, for `rows [B]` and `items [B, N]`."""
    return tf.reduce_sum(tf.gather(queries, rows)[:, None] * floats_at(keys, items), -1)


def bias_sum(biases: BiasTerms, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """`[B, N]`, for `users [B]` and `items [B, N]`."""
    return tf.gather(biases.user, users)[:, None] + tf.gather(biases.item, items)
