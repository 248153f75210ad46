"""What the two halves of `kith` share: signals that have no weights, and a small network over them."""

from collections.abc import Iterator, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from features.core.dataset import TRAIN
from models.data.evidence import Evidence, forecasts
from models.data.problem import Problem
from models.data.view import View
from models.framework import tf
from models.layers.dense import dense
from models.layers.noise import Noise
from models.recommender import Recommender, Tables


class Kith(Recommender):
    """Signals depend on the evidence alone, so each example's are computed once and every epoch reuses them."""

    pairwise = True

    def __init__(
        self, problem: Problem, settings: Any, train_tables: Tables, signals: Sequence[str], outputs: int
    ) -> None:
        super().__init__(problem, settings)
        self.signal_names, self._train_tables = tuple(signals), MappingProxyType(train_tables)
        self.centre = self.add_weight("centre", (len(signals),), initializer="zeros", trainable=False)
        self.spread = self.add_weight("spread", (len(signals),), initializer="ones", trainable=False)
        hidden = settings.hidden
        self.hidden_layers = [dense(len(signals), hidden, "elu"), dense(hidden, hidden // 2, "elu")]
        self.output_layer = dense(hidden // 2, outputs, scale=1e-3)

    @classmethod
    def for_task(cls, task: str) -> type[Recommender]:
        from models.kith.ranker import KithRanker
        from models.kith.rater import KithRater

        return KithRanker if task == "ranking" else KithRater

    def tables(self, view: Evidence) -> dict[str, Any]:
        if isinstance(view, View) and view.index == view.dataset.train_view:
            return dict(self._train_tables)
        return self.new_tables(view)

    def new_tables(self, view: Evidence) -> dict[str, Any]:
        raise NotImplementedError

    def examples(self, rows: np.ndarray) -> tuple[np.ndarray, int]:
        """The example that each of these rows belongs to, and the most examples that the network learns from."""
        raise NotImplementedError

    def lessons(self) -> Iterator[tuple[Any, np.ndarray]]:
        """As many folds as give enough examples. Where the held-out rows are the future, forecasts replace them."""
        *folds, (train_view, held_out) = super().lessons()
        _, enough = self.examples(held_out)
        room = enough
        for view, rows in forecasts(self.problem) if self.settings.forecasts(self.problem) else folds:
            rows, taken = self._sample(rows, room)
            yield view, rows
            room -= taken
            if room < enough / 5:  # too few to be worth another fold's tables
                break
        yield train_view, self._sample(held_out, enough)[0]

    def _sample(self, rows: np.ndarray, most: int) -> tuple[np.ndarray, int]:
        example, _ = self.examples(rows)
        chosen = np.random.default_rng(0).permutation(np.unique(example))[:most]
        return rows[np.isin(example, chosen)], len(chosen)

    def adapt(self, examples: dict[str, np.ndarray]) -> None:
        signals = examples["signals"].reshape(-1, len(self.signal_names))
        if len(signals):
            self.centre.assign(signals.mean(0, np.float64).astype(np.float32))
            self.spread.assign(np.maximum(signals.std(0, np.float64), 0.01).astype(np.float32))

    def labelled_weights(self) -> list[tuple[tf.Variable, str, bool]]:
        kernel = self.hidden_layers[0].kernel
        return [(self.centre, "signals", False), (self.spread, "signals", False), (kernel, "signals", True)]

    def encode_for_step(self, tables: Tables, noise: Noise) -> Tables:
        return {}  # an example carries its signals

    def network(self, signals: tf.Tensor) -> tf.Tensor:
        """`[B, N, signals]` to `[B, N, outputs]`. Squashing keeps one extreme signal from deciding a score."""
        values = (tf.reshape(signals, [-1, signals.shape[-1]]) - self.centre) / self.spread
        values *= tf.math.rsqrt(1 + tf.square(values) / 25)
        for layer in self.hidden_layers:
            values = layer(values)
        return tf.reshape(self.output_layer(values), tf.concat([tf.shape(signals)[:2], [self.output_layer.units]], 0))

    def penalty(self) -> tf.Tensor:
        """The network stays simple when examples are few."""
        size = tf.add_n([tf.reduce_sum(tf.square(layer.kernel)) for layer in (*self.hidden_layers, self.output_layer)])
        return self.settings.ridge * size / len(self.problem.split(TRAIN))
