"""The best allowed items of each row of scores."""

import numpy as np

from models.framework import tf

BARRED = -1e30  # finite, because JSON cannot carry infinity
GROUP = 32


def unlisted(listed: np.ndarray) -> np.ndarray:
    """What to add to a row of scores so that only the `listed` items can be chosen."""
    return np.where(listed, 0, BARRED).astype(np.float32)


def best_items(scores: tf.Tensor, barred: tf.Tensor, k: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
    """From `scores [B, I]`, less the `barred [E, 2]` cells: `[B, min(k, I)]` items, best first, and their scores.

    A row with too few items ends in item 0. Only the `k` groups with the highest maxima can hold the
    best `k` items, so the slow selection sees a thirty-second of the scores after one vectorised pass.
    """
    scores = tf.tensor_scatter_nd_update(scores, barred, tf.fill(tf.shape(barred)[:1], BARRED))
    catalogue = scores.shape[1]
    groups = catalogue // GROUP
    if groups >= max(64, 2 * (tf.get_static_value(k) or 0)):
        grouped = tf.reshape(scores[:, : GROUP * groups], [-1, GROUP])
        peaks = tf.reshape(tf.reduce_max(grouped, 1), [-1, groups])
        leading = tf.math.top_k(peaks, tf.minimum(k, groups), sorted=False).indices
        values = tf.gather(grouped, leading + groups * tf.range(tf.shape(scores)[0])[:, None])
        values = tf.concat([tf.reshape(values, [-1, GROUP * tf.shape(leading)[1]]), scores[:, GROUP * groups :]], 1)
        leading = tf.pad(leading, [[0, 0], [0, 1]], constant_values=groups)  # the items past the last whole group
        values, chosen = tf.math.top_k(values, tf.minimum(k, catalogue))
        items = take(leading, chosen // GROUP) * GROUP + chosen % GROUP
    else:
        values, items = tf.math.top_k(scores, tf.minimum(k, catalogue))
    return tf.where(values > BARRED / 2, items, 0), values


def ordered(items: tf.Tensor, scores: tf.Tensor, k: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
    """The `k` best of each row's own `items [B, N]`, padded with item 0 and `BARRED`."""
    missing = [[0, 0], [0, tf.maximum(k - tf.shape(items)[1], 0)]]
    items = tf.pad(items, missing)
    scores, order = tf.math.top_k(tf.where(items > 0, tf.pad(scores, missing), BARRED), k)
    return take(items, order), scores


def take(rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """`rows[b, columns[b, n]]`"""
    starts = tf.range(tf.shape(rows)[0])[:, None] * tf.shape(rows)[1]
    return tf.gather(tf.reshape(rows, [-1]), starts + columns)
