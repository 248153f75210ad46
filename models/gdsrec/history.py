"""GDSRec's user model. The item model is its mirror image, and the social model has its form."""

from features.core.graph import Graph
from models.framework import keras, tf
from models.gdsrec.settings import GDSRecSettings
from models.layers import graphs
from models.layers.dense import dense

MAX_BUCKET = 4


class HistoryEncoder(keras.layers.Layer):
    """`x = MLP(q ‖ s)`, `η = softmax(w₂ᵀ ReLU(W₁(x ‖ p) + b₁))`, `h = tanh(W Σ η x + b)`.

    A layer on `a ‖ b` is a layer on `a` plus one on `b`, so those halves cost a node and not an edge.
    """

    def __init__(self, settings: GDSRecSettings) -> None:
        super().__init__()
        width, self.pooling, self.buckets = settings.width, settings.pooling, settings.buckets
        self.bucket_embedding = self.add_weight("bucket_embedding", (2 * MAX_BUCKET + 1, width))
        self.from_other, self.from_bucket = dense(width, width), dense(width, width, bias=False)
        self.attend_message, self.attend_owner = (
            dense(width, settings.hidden, bias=False),
            dense(width, settings.hidden),
        )
        self.attend = dense(settings.hidden, 1, bias=False)
        self.transform = dense(width, width, "tanh")

    def call(self, history: Graph, owners: tf.Tensor, others: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each owner's vector `[N, D]`, and each edge's share in it `[E]`."""
        opinions = tf.matmul(
            tf.one_hot(self._bucket(history), 2 * MAX_BUCKET + 1), self.from_bucket(self.bucket_embedding)
        )
        messages = tf.nn.relu(tf.gather(self.from_other(others), history.target) + opinions)
        if self.pooling == "max":
            real = graphs.real_edges(history)
            pooled = tf.maximum(graphs.max_by_owner(history, messages * real[:, None]), 0.0)
            wins = tf.reduce_mean(tf.cast(messages >= tf.gather(pooled, history.owner), tf.float32), 1) * real
            return self.transform(pooled), tf.math.divide_no_nan(
                wins, tf.gather(graphs.sum_by_owner(history, wins), history.owner)
            )
        logits = tf.zeros_like(history.owner, tf.float32)
        if self.pooling == "attention":
            hidden = self.attend_message(messages) + tf.gather(self.attend_owner(owners), history.owner)
            logits = self.attend(tf.nn.relu(hidden))[:, 0]
        shares = graphs.softmax_by_owner(history, logits)
        return self.transform(graphs.sum_by_owner(history, messages * shares[:, None])), shares

    def _bucket(self, history: Graph) -> tf.Tensor:
        deviation, rating = history.values[:, 0], history.values[:, 1]
        bucket = {"signed": deviation, "absolute": tf.abs(deviation), "ratings": tf.round(2 * rating)}[self.buckets]
        return tf.cast(tf.clip_by_value(bucket, -MAX_BUCKET, MAX_BUCKET), tf.int32) + MAX_BUCKET
