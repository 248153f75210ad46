"""Storing a large table in half the bytes, and reading it back."""

import numpy as np

from models.data.sizes import is_exact
from models.framework import tf


def halved(table: np.ndarray) -> np.ndarray:
    """A table of many nodes in half the memory, with about three digits to a number. Read it with `floats_at`."""
    return table if is_exact(len(table)) else table.astype(tf.bfloat16.as_numpy_dtype)


def floats_at(table: tf.Tensor, nodes: tf.Tensor) -> tf.Tensor:
    """The nodes' rows as float32, however the table stores them."""
    return tf.cast(tf.gather(table, nodes), tf.float32)
