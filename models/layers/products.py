"""Scores of `users [B]` with `items [B, N]` from a table of each: `[B, N]`."""

from collections.abc import Mapping
from typing import Any

from models.framework import tf


def dot(
    nodes: Mapping[str, Any], users: tf.Tensor, items: tf.Tensor, query: str = "queries", key: str = "keys"
) -> tf.Tensor:
    return tf.reduce_sum(tf.gather(nodes[query], users)[:, None] * tf.gather(nodes[key], items), -1)


def bias_base(nodes: Mapping[str, Any], users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    return tf.gather(nodes["user_base"], users)[:, None] + tf.gather(nodes["item_base"], items)
