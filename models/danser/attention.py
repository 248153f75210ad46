"""One of DANSER's four graph attention layers."""

from models.danser.settings import DanserSettings
from models.framework import keras, tf
from models.layers.dense import dense
from models.layers.graphs import MASKED

SLOPE = 0.2


class GraphAttention(keras.layers.Layer):
    """`h*_a = σ(Σ_b α_ab W h_b + bias)`, with scores `wᵀ((W_E e_ab) ⊙ (W h_a ‖ W h_b))`, or without `e` for items.

    Both the sum and the score are linear in `h_b`, so `W` is never applied neighbour by neighbour.
    """

    def __init__(self, settings: DanserSettings, link_features: int = 0) -> None:
        super().__init__()
        self.attends, self.residual = settings.attention, settings.residual
        self.transform = dense(settings.width, settings.width, "elu")
        if not self.residual:  # products of outputs near zero are a saddle that is slow to leave
            self.transform.bias.assign(tf.ones(settings.width))
        self.scorer = self.add_weight("scorer", (1, 2 * settings.width))
        if link_features:
            self.link_gate = self.add_weight("link_gate", (link_features, 2 * settings.width))
            self.self_loop = self.add_weight("self_loop", (1, link_features), initializer="ones")

    def call(
        self, vectors: tf.Tensor, present: tf.Tensor, links: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """`vectors [B, N, K, D]` has the node first, then its neighbours; `links` is `[B, 1, K - 1, E]`.

        Returns the node's new vector `[B, N, D]` and the attention `[B, N, K]`.
        """
        own = vectors[:, :, 0]
        scores = self._scores(own, vectors, links) if self.attends else tf.zeros_like(vectors[..., 0])
        attention = tf.nn.softmax(scores + (1 - present) * MASKED)
        output = self.transform(tf.reduce_sum(attention[..., None] * vectors, 2))
        return (output + own if self.residual else output), attention

    def _scores(self, own: tf.Tensor, vectors: tf.Tensor, links: tf.Tensor | None) -> tf.Tensor:
        gates = self.scorer if links is None else self.scorer * self.link_gate
        to_own, to_other = (tf.matmul(half, self.transform.kernel, transpose_b=True) for half in tf.split(gates, 2, 1))
        own_term = tf.tensordot(own, to_own, [[2], [1]])[:, :, None]
        if links is None:
            return tf.nn.leaky_relu(own_term[..., 0] + tf.reduce_sum(vectors * to_other[0], -1), SLOPE)
        links = tf.concat([tf.broadcast_to(self.self_loop, [tf.shape(links)[0], 1, *self.self_loop.shape]), links], 2)
        scores = tf.reduce_sum(own_term * links, -1) + tf.reduce_sum(vectors * tf.tensordot(links, to_other, 1), -1)
        return tf.nn.leaky_relu(scores, SLOPE)
