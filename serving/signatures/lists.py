"""What the signatures that return lists share: their inputs, exclusions, and padding."""

from features.core.limits import MAX_K, MAX_LIST
from models.framework import tf
from models.layers import top_k
from serving.signatures.served import Served


def check_limits(k: tf.Tensor | None, *lists: tf.Tensor) -> None:
    """TF Serving answers a failed assertion with a 400."""
    if k is not None:
        tf.raw_ops.Assert(
            condition=tf.reduce_all((k >= 0) & (k <= MAX_K)), data=[f"k must be at most {MAX_K}, and not negative"]
        )
    for ids in lists:
        tf.raw_ops.Assert(condition=tf.shape(ids)[1] <= MAX_LIST, data=[f"a list may hold at most {MAX_LIST} ids"])


def longest(k: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.reduce_max(k), 0)


def cells(items: tf.Tensor) -> tf.Tensor:
    """`items [B, X]` as `[B * X, 2]` positions in a matrix of scores."""
    rows = tf.range(tf.shape(items)[0])[:, None] + tf.zeros_like(items)
    return tf.stack([tf.reshape(rows, [-1]), tf.reshape(items, [-1])], 1)


def without(items: tf.Tensor, excluded: tf.Tensor) -> tf.Tensor:
    """`items [B, N]`, with 0 for those in the same row of `excluded [B, X]`."""
    excluded = tf.sort(tf.pad(excluded, [[0, 0], [1, 0]]))
    return tf.where(top_k.take(excluded, tf.searchsorted(excluded, items, "right") - 1) == items, 0, items)


def answer(served: Served, items: tf.Tensor, scores: tf.Tensor, k: tf.Tensor) -> dict[str, tf.Tensor]:
    """Ordered lists with real ids, each cut to its own `k`."""
    wanted = tf.range(tf.shape(items)[1]) < k[:, None]
    return {"items": served.item_ids(tf.where(wanted, items, 0)), "scores": tf.where(wanted, scores, top_k.BARRED)}
