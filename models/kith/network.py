"""What `kith` is on both tasks: signals that have no weights, and a small network over them."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from features.core.dataset import TRAIN
from models.data.folds import Fold, held_out_fold, prepared_folds, time_slices
from models.data.problem import Problem
from models.framework import tf
from models.labels import LabelledAxis
from models.layers.dense import dense
from models.recommender import Recommender
from models.trainable import Examples, Part, TrainingSet

CUTS = np.linspace(0.2, 0.9, 8)  # slices of time start at these shares of the train events


def learning_folds(problem: Problem) -> list[Fold]:
    return time_slices(problem, CUTS) if problem.dataset.timed else prepared_folds(problem)


class SignalNetwork(Recommender):
    """Signals depend on the view alone, so each example's are computed once and every epoch reuses them."""

    reads_graph_features = False

    def __init__(self, problem: Problem, settings: Any, signals: Sequence[str], outputs: int) -> None:
        super().__init__(problem, settings)
        self.candidates, self.signal_names = settings.candidates, tuple(signals)
        self.centre = self.add_weight("centre", (len(signals),), initializer="zeros", trainable=False)
        self.spread = self.add_weight("spread", (len(signals),), initializer="ones", trainable=False)
        hidden = settings.hidden
        self.hidden_layers = [dense(len(signals), hidden, "elu"), dense(hidden, hidden // 2, "elu")]
        self.output_layer = dense(hidden // 2, outputs, scale=1e-3)

    def fold_examples(self, fold: Fold, most: int) -> tuple[Any, int, int]:
        """Up to `most` examples from a fold, as a record with `signals`; how many were tried; and their rows."""
        raise NotImplementedError

    @property
    def most_examples(self) -> int:
        raise NotImplementedError

    def sample_signals(self, examples: Any) -> np.ndarray:
        """Enough of the examples' signals to measure their centre and spread."""
        return examples.signals

    def training_set(self) -> TrainingSet:
        """One part, since examples that carry their signals can mix across folds. The first fold sets their scale."""
        found, rows = zip(*self.train_examples(), strict=True)
        signals = self.sample_signals(found[0]).reshape(-1, len(self.signal_names))
        if len(signals):
            self.centre.assign(signals.mean(0, np.float64).astype(np.float32))
            self.spread.assign(np.maximum(signals.std(0, np.float64), 0.01).astype(np.float32))
        train = joined(found)

        @cache
        def parts(refit: bool) -> list[Part]:
            held_out = [self.fold_examples(held_out_fold(self.problem), self.most_examples)[0]] if refit else []
            examples = joined([train, *held_out])
            return [Part(lambda: Examples(examples), len(examples.signals))]

        return TrainingSet(parts, sum(rows))

    def train_examples(self) -> Iterator[tuple[Any, int]]:
        """From as many folds as give enough."""
        room = self.most_examples
        for fold in learning_folds(self.problem):
            examples, tried, rows = self.fold_examples(fold, room)
            yield examples, rows
            room -= tried
            if room < self.most_examples / 5:  # too few to be worth another fold's tables
                break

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

    def labelled_axes(self) -> list[LabelledAxis]:
        first, names = self.hidden_layers[0].kernel, tuple(self.signal_names)
        return [LabelledAxis(w, "signals", 0, w is first, names) for w in (self.centre, self.spread, first)]


def joined(records: Sequence[Any]) -> Any:
    return records[0] if len(records) == 1 else tf.nest.map_structure(lambda *parts: np.concatenate(parts), *records)
