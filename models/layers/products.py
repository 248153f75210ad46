"""Scores as products of a query's vector and an item's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from models.data.biases import Biases
from models.data.requests import NOTHING
from models.data.sizes import is_scanned
from models.framework import tf
from models.layers.halves import floats_at, halved
from models.layers.top_k import GROUP


class Keys(NamedTuple):
    """The items' vectors, in two layouts. A step or an export keeps only those that it reads.

    On a CPU, a few queries multiply with the columns up to seven times as fast as with the rows.
    """

    rows: Any  # [I, d]
    columns: Any  # [d, at least I]

    @classmethod
    def of(cls, vectors: tf.Tensor) -> Keys:
        """The columns are padded to whole groups, from which the best items are picked fastest."""
        return cls(vectors, tf.pad(tf.transpose(vectors), [[0, 0], [0, -vectors.shape[0] % GROUP]]))

    @classmethod
    def stored(cls, vectors: np.ndarray) -> Keys:
        """Of vectors that are not trained. The columns have no padding, and only a scanned catalogue needs them."""
        rows = np.ascontiguousarray(vectors, np.float32)
        return cls(halved(rows), np.ascontiguousarray(rows.T) if is_scanned(len(rows)) else NOTHING)


class BiasTerms(NamedTuple):
    """A number for each user and for each item. Of the ridge biases, the user's holds the global mean."""

    user: Any  # [U]
    item: Any  # [I]

    @classmethod
    def of(cls, biases: Biases) -> BiasTerms:
        return cls((biases.mean + biases.user).astype("float32"), biases.item.astype("float32"))


def dot(queries: tf.Tensor, keys: tf.Tensor, rows: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """`[B, N]`: the products of `queries[rows]` with `keys[items]`, for `rows [B]` and `items [B, N]`."""
    return tf.reduce_sum(tf.gather(queries, rows)[:, None] * floats_at(keys, items), -1)


def products(
    vectors: Mapping[str, tf.Tensor], keys: tf.Tensor, rows: tf.Tensor, items: tf.Tensor
) -> dict[str, tf.Tensor]:
    """Each `[B, N]`: the product of the queries' `vectors [Q, d]` with the items' `keys [I, d]`."""
    found = tf.matmul(floats_at(keys, items), tf.gather(tf.stack(list(vectors.values()), 2), rows))
    return dict(zip(vectors, tf.unstack(found, len(vectors), 2), strict=True))


def bias_sum(biases: BiasTerms, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """`[B, N]`, for `users [B]` and `items [B, N]`."""
    return tf.gather(biases.user, users)[:, None] + tf.gather(biases.item, items)
