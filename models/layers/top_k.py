"""The best allowed items of each row of scores."""

from models.data.listing import BARRED as BARRED
from models.data.listing import unlisted as unlisted
from models.framework import tf

GROUP = 32


def without_cells(scores: tf.Tensor, barred: tf.Tensor) -> tf.Tensor:
    """`scores [B, I]`, with `BARRED` in the `barred [E, 2]` cells."""
    return tf.tensor_scatter_nd_update(scores, barred, tf.fill(tf.shape(barred)[:1], BARRED))


def best_items(scores: tf.Tensor, k: tf.Tensor | int, least: int = 0) -> tuple[tf.Tensor, tf.Tensor]:
    """From `scores [B, I]`: `[B, min(k, I)]` items, best first, and their scores. The lower number wins a tie.

    A row with too few items that are not `BARRED` ends in item 0. Only the `k` groups with the highest maxima can
    hold the best `k` items, so the slow selection sees a thirty-second of the scores after one vectorised pass.

    Args:
        least: If `I` is not fixed, the least that it can be.
    """
    catalogue = scores.shape[1] or tf.shape(scores)[1]
    groups = catalogue // GROUP
    if (scores.shape[1] or least) // GROUP >= max(64, 2 * (tf.get_static_value(k) or 0)):
        grouped = tf.reshape(scores[:, : GROUP * groups], [-1, GROUP])
        peaks = tf.reshape(tf.reduce_max(grouped, 1), [-1, groups])
        leading = tf.math.top_k(peaks, tf.minimum(k, groups), sorted=False).indices
        leading = -tf.math.top_k(-leading, tf.shape(leading)[1]).values  # else the choice among ties would follow `k`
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


def first(items: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """`items [B or 1, N]`, with 0 past each row's `count [B]`."""
    return tf.where(tf.range(tf.shape(items)[1]) < count[:, None], items, 0)


def take(table: tf.Tensor, columns: tf.Tensor, rows: tf.Tensor | None = None) -> tf.Tensor:
    """`table[rows[b], columns[b, n]]`, where `rows` are by default the table's own."""
    rows = tf.range(tf.shape(table)[0]) if rows is None else rows
    return tf.gather(tf.reshape(table, [-1]), rows[:, None] * tf.shape(table)[1] + columns)


def cells(items: tf.Tensor) -> tf.Tensor:
    """`items [B, X]` as `[B * X, 2]` positions in a matrix of scores."""
    rows = tf.range(tf.shape(items)[0])[:, None] + tf.zeros_like(items)
    return tf.stack([tf.reshape(rows, [-1]), tf.reshape(items, [-1])], 1)
