"""What the two halves of `kith` share: signals that have no weights, and a small network over them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from features.core.dataset import TRAIN
from models.data.evidence import forecasts
from models.data.problem import Problem
from models.framework import tf
from models.layers.dense import dense
from models.recommender import Recommender


class Kith(Recommender):
    """Signals depend on the evidence alone, so each example's are computed once and every epoch reuses them."""

    pairwise = True

    def __init__(self, problem: Problem, settings: Any, signals: int, outputs: int) -> None:
        super().__init__(problem, settings)
        self.centre = self.add_weight("centre", (signals,), initializer="zeros", trainable=False)
        self.spread = self.add_weight("spread", (signals,), initializer="ones", trainable=False)
        hidden = settings.hidden
        self.hidden_layers = [dense(signals, hidden, "elu"), dense(hidden, hidden // 2, "elu")]
        self.output_layer = dense(hidden // 2, outputs, scale=1e-3)

    @classmethod
    def for_task(cls, task: str) -> type[Recommender]:
        from models.kith.ranker import KithRanker
        from models.kith.rater import KithRater

        return KithRanker if task == "ranking" else KithRater

    def lessons(self) -> Iterator[tuple[Any, np.ndarray]]:
        """Where the held-out rows are the future, learn from forecasts in place of random folds."""
        *folds, held_out = super().lessons()
        yield from forecasts(self.problem) if self.settings.forecasts(self.problem) else folds
        yield held_out

    def adapt(self, examples: dict[str, np.ndarray]) -> None:
        signals = examples["signals"].reshape(-1, self.centre.shape[0])
        if len(signals):
            self.centre.assign(signals.mean(0, np.float64).astype(np.float32))
            self.spread.assign(np.maximum(signals.std(0, np.float64), 0.01).astype(np.float32))

    def network(self, signals: tf.Tensor) -> tf.Tensor:
        """`[B, N, signals]` to `[B, N, outputs]`. Squashing keeps one extreme signal from deciding a score."""
        values = (tf.reshape(signals, [-1, signals.shape[-1]]) - self.centre) / self.spread
        values *= tf.math.rsqrt(1 + tf.square(values) / 25)
        for layer in self.hidden_layers:
            values = layer(values)
        return tf.reshape(self.output_layer(values), tf.concat([tf.shape(signals)[:2], [self.output_layer.units]], 0))

    def penalty(self) -> tf.Tensor:
        """An example's share of the ridge, so the network stays simple when examples are few."""
        size = tf.add_n([tf.reduce_sum(tf.square(layer.kernel)) for layer in (*self.hidden_layers, self.output_layer)])
        return self.settings.ridge * size / len(self.problem.split(TRAIN))
