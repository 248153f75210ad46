"""GDSRec's user model. The item model is its mirror image, and the social model has its form."""

from collections.abc import Callable
from typing import NamedTuple

from features.core.graph import Graph
from models.data.view import BUCKET, RATING
from models.framework import keras, tf
from models.gdsrec.settings import GDSRecSettings
from models.layers import graphs
from models.layers.dense import dense
from models.layers.slices import spans, sum_over_edges

MAX_BUCKET = 4
MAX_LOGIT = 30.0  # so that the softmax needs no pass to find each history's largest


class Halves(NamedTuple):
    """What an edge's message and attention are made of."""

    other: tf.Tensor  # [M, D]
    bucket: tf.Tensor  # [buckets, D]
    owner: tf.Tensor  # [N, hidden]
    attend_message: tf.Tensor  # [D, hidden]
    attend: tf.Tensor  # [hidden, 1]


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
        """Each owner's vector `[N, D]`, and each edge's share in it `[E]`. `others` has been through `from_other`."""
        bucket, real = self._bucket(history), graphs.real_edges(history)
        tables = Halves(
            others,
            self.from_bucket(self.bucket_embedding),
            self.attend_owner(owners),
            *map(tf.convert_to_tensor, (self.attend_message.kernel, self.attend.kernel)),
        )

        def edges(pick: Callable[[tf.Tensor], tf.Tensor], halves: Halves) -> tuple[tf.Tensor, tf.Tensor]:
            """Each edge's message, and its attention before the softmax's division."""
            opinions = tf.matmul(tf.one_hot(pick(bucket), 2 * MAX_BUCKET + 1), halves.bucket)
            messages = tf.nn.relu(tf.gather(halves.other, pick(history.target)) + opinions)
            if self.pooling != "attention":
                return messages, pick(real)[:, None]
            hidden = tf.matmul(messages, halves.attend_message) + tf.gather(halves.owner, pick(history.owner))
            logits = tf.clip_by_value(tf.matmul(tf.nn.relu(hidden), halves.attend), -MAX_LOGIT, MAX_LOGIT)
            return messages, tf.exp(logits) * pick(real)[:, None]

        def term(pick: Callable[[tf.Tensor], tf.Tensor], *halves: tf.Tensor) -> tf.Tensor:
            messages, weights = edges(pick, Halves(*halves))
            return tf.concat([messages * weights, weights], 1)

        width = tables.other.shape[1]
        if self.pooling == "max":
            messages, weights = edges(lambda column: column, tables)
            pooled = tf.maximum(graphs.max_by_owner(history, messages * weights), 0.0)
            weights *= tf.reduce_mean(tf.cast(messages >= tf.gather(pooled, history.owner), tf.float32), 1, True)
        else:
            sums = sum_over_edges(history, term, width + 1, *tables)
            pooled = tf.math.divide_no_nan(sums[:, :-1], sums[:, -1:])
            # Only explanations read these, so a compiled step drops them.
            weights = tf.concat([edges(pick, tables)[1] for pick in spans(history, width)], 0)
        totals = tf.gather(graphs.sum_by_owner(history, weights[:, 0]), history.owner)
        return self.transform(pooled), tf.math.divide_no_nan(weights[:, 0], totals)

    def _bucket(self, history: Graph) -> tf.Tensor:
        deviation, rating = history.values[:, BUCKET], history.values[:, RATING]
        bucket = {"signed": deviation, "absolute": tf.abs(deviation), "ratings": tf.round(2 * rating)}[self.buckets]
        return tf.cast(tf.clip_by_value(bucket, -MAX_BUCKET, MAX_BUCKET), tf.int32) + MAX_BUCKET
