"""Each example's loss, through TFRS's ranking task. Labels and scores broadcast; nothing is reduced over the batch."""

from collections.abc import Callable

from models.framework import keras, tf, tfrs


def _elementwise(loss: type[keras.losses.Loss], **options: bool) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    task = tfrs.tasks.Ranking(loss(reduction="none", **options))

    def apply(labels: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        return task(tf.broadcast_to(labels, scores.shape)[..., None], scores[..., None], compute_metrics=False)

    return apply


squared_error = _elementwise(keras.losses.MeanSquaredError)
cross_entropy = _elementwise(keras.losses.BinaryCrossentropy, from_logits=True)


def bpr(positive: tf.Tensor, negative: tf.Tensor) -> tf.Tensor:
    return cross_entropy(tf.ones([]), positive - negative)


def sampled_softmax(positive: tf.Tensor, negatives: tf.Tensor) -> tf.Tensor:
    """`positive` is `[B]`; `negatives` is `[B, P]`, with the pool's log weights already added."""
    return tf.nn.softplus(tf.reduce_logsumexp(negatives, 1) - positive)
