"""Picking a query's candidates from a model's sources."""

from collections.abc import Sequence

from models.framework import tf
from models.layers import top_k
from models.recommender import Source


def pick_candidates(sources: Sequence[Source], count: tf.Tensor, unlisted: tf.Tensor, barred: tf.Tensor) -> tf.Tensor:
    """`[Q, N]` distinct items, padded with 0.

    Each source in turn adds its best items that are not yet taken, up to its share of `count [Q]`.

    Args:
        unlisted: `[Q, I]`, or `[1, I]` for all queries alike: `BARRED` or less for an item that the list may not
            hold, else 0.
        barred: `[E, 2]`, single queries' items that their lists may not hold.
    """
    items = []
    for source in sources:
        beyond = [[0, 0], [0, source.scores.shape[1] - unlisted.shape[1]]]
        allowed = top_k.without_cells(source.scores + tf.pad(unlisted, beyond, constant_values=top_k.BARRED), barred)
        wanted = tf.cast(tf.math.ceil(tf.cast(count, tf.float32) * source.share), tf.int32)
        best, _ = top_k.best_items(allowed, tf.maximum(tf.reduce_max(wanted), 1))
        items.append(tf.where(tf.range(tf.shape(best)[1]) < wanted[:, None], best, 0))
        barred = tf.concat([barred, top_k.cells(items[-1])], 0)
    return tf.concat(items, 1)
