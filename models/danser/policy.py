"""The policy that chooses among DANSER's four towers."""

from models.framework import keras, tf
from models.layers.dense import dense
from models.layers.noise import Noise

TOWERS = 4


class PolicyHeads(keras.layers.Layer):
    """`L` independent heads, `π_l = softmax(W₂ tanh(W₁(p_u ‖ q_i) + b₁) + b₂)`."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.hidden = [dense(2 * width, width, "tanh") for _ in range(heads)]
        self.arms = [dense(width, TOWERS, scale=0.1) for _ in range(heads)]

    def call(self, pairs: tf.Tensor) -> tf.Tensor:
        """Log probabilities `[B, N, L, 4]`. The policy reads the embeddings and does not train them."""
        pairs = tf.stop_gradient(pairs)
        return tf.nn.log_softmax(
            tf.stack([arms(hidden(pairs)) for hidden, arms in zip(self.hidden, self.arms, strict=True)], 2)
        )


def draw_towers(log_policy: tf.Tensor, tower_losses: tf.Tensor, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
    """Let each head draw a tower. `tower_losses` is `[B, N, 4]`.

    Returns, each `[B]` and averaged over the heads, the drawn towers' loss and a term whose gradient is
    REINFORCE's. Its baseline is the head's expected reward; rescaling the advantages makes the policy's
    step independent of the loss's units.
    """
    drawn = tf.one_hot(tf.argmax(log_policy + noise.gumbel(log_policy.shape), -1, tf.int32), TOWERS)
    loss = tf.reduce_sum(drawn * tower_losses[:, :, None], -1)
    advantage = tf.reduce_sum(tf.exp(log_policy) * tower_losses[:, :, None], -1) - loss
    advantage = tf.stop_gradient(advantage * tf.math.rsqrt(tf.reduce_mean(tf.square(advantage)) + 1e-12))
    reinforce = -advantage * tf.reduce_sum(drawn * log_policy, -1)
    return tf.reduce_sum(tf.reduce_mean(loss, 2), 1), tf.reduce_sum(tf.reduce_mean(reinforce, 2), 1)
