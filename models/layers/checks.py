"""Refusing a request inside the graph. TF Serving answers a failed assertion with a 400."""

from contextlib import AbstractContextManager

from models.framework import tf


def require(holds: tf.Tensor, *message: str | tf.Tensor) -> tf.Operation:
    return tf.raw_ops.Assert(condition=tf.reduce_all(holds), data=list(message))


def refuse(faulty: tf.Tensor, messages: tf.Tensor) -> AbstractContextManager[None]:
    """The ops made inside run only if no entry is `faulty`. Otherwise the first such entry's message is the error."""
    return tf.control_dependencies([require(~faulty, tf.gather_nd(messages, tf.where(faulty)[:1]))])
