"""How a model trains: it names its examples and their losses, and Keras's `compile` and `fit` do the rest."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from models.data.problem import Problem
from models.data.requests import NOTHING
from models.data.view import View
from models.framework import keras, tf, tfrs
from models.layers.noise import Noise
from models.layers.slices import Terms, slice_sizes, summed
from models.settings import Settings
from models.tracing import traced, without_autograph

OPTIMIZERS = {
    "adam": keras.optimizers.Adam,
    # An embedding's gradients are tiny, and Keras's first accumulator of 0.1 would swamp them.
    "adagrad": partial(keras.optimizers.Adagrad, initial_accumulator_value=1e-6),
    "rmsprop": keras.optimizers.RMSprop,
    "sgd": keras.optimizers.SGD,
}


class Examples(NamedTuple):
    """Training examples, and the tables of a view that does not hold them."""

    columns: Any  # a record of arrays, each with an entry for every example
    tables: Any = NOTHING


class Part(NamedTuple):
    """Examples that share their tables, and so may share a batch. They are built when they are needed."""

    build: Callable[[], Examples]
    size: int  # the most examples that `build` gives


class TrainingSet(NamedTuple):
    """The argument of `parts` and `shared` says whether the held-out rows are learned too, as in the refit."""

    parts: Callable[[bool], Sequence[Part]]
    rows: int  # the train rows that one epoch covers
    shared: Callable[[bool], Any] = lambda refit: NOTHING  # tables that every part reads
    largest: Sequence[Part] = ()  # between them, these parts have the largest size of each table
    in_order: bool = False  # whether each epoch takes the parts in order, and not shuffled


class Batch(NamedTuple):
    """An element of the `tf.data.Dataset` that `fit` takes. `pipeline.training.batches` makes such a dataset."""

    examples: Any  # `Examples.columns`, each `[B, ...]`
    share: tf.Tensor  # [B], an example's weight in the batch's mean; 0 in the padding
    seeds: tf.Tensor  # see `Noise`
    tables: Any
    shared: Any


class Losses(NamedTuple):
    """Each `[B]`."""

    reported: tf.Tensor
    minimised: tf.Tensor  # the reported loss, plus any other terms


class Validation(NamedTuple):
    """One epoch's result on the validation rows."""

    metrics: dict[str, float]
    decides: str  # the metric that early stopping watches


class Trainable(tfrs.Model):
    """A Keras model whose examples share an encoding that costs the whole graph."""

    Settings: ClassVar[type[Settings]] = Settings

    def __init__(self, problem: Problem, settings: Any) -> None:
        super().__init__()
        self.problem, self.settings = problem, settings

    def training_set(self) -> TrainingSet:
        raise NotImplementedError

    def encode_batch(self, batch: Batch, noise: Noise) -> Any:
        """All that a batch's examples share."""
        return NOTHING

    def example_losses(self, encoded: Any, examples: Any, noise: Noise) -> Losses:
        raise NotImplementedError

    def penalty(self) -> tf.Tensor:
        """What each example pays for the size of the weights."""
        return tf.zeros([])

    def validator(self, view: View, tables: Any, rows: np.ndarray) -> Callable[[], Validation] | None:
        """The model's own way to judge an epoch on the validation `rows`, if it has one that beats the task's."""
        return None

    def compile(self, optimizer: keras.optimizers.Optimizer | None = None, **options: Any) -> None:
        """Keras's `compile`. By default the optimiser is that of the settings, and XLA compiles the step."""
        optimizer = optimizer or OPTIMIZERS[self.settings.optimizer](self.settings.learning_rate, jit_compile=False)
        # Gradients are summed between devices outside XLA, so with several only this half of a step is compiled.
        several = self.distribute_strategy.num_replicas_in_sync > 1
        self._gradients = traced(self.gradients, compiled=True) if several else self.gradients
        super().compile(optimizer, **{"jit_compile": not several} | options)
        self.optimizer.build(self.optimised_weights())
        object.__setattr__(self, "mean_loss", keras.metrics.Mean("loss"))  # untracked: its totals are no weights

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return [self.mean_loss] if hasattr(self, "mean_loss") else []

    def optimised_weights(self) -> list[tf.Variable]:
        """The weights that `optimizer` trains."""
        return self.trainable_variables

    def compute_loss(self, batch: Batch, training: bool = False) -> tf.Tensor:
        """The objective of a batch. `gradients` differentiates the same in bounded memory."""
        noise = Noise(batch.seeds)
        losses = self.example_losses(self.encode_batch(batch, noise), batch.examples, noise)
        return tf.reduce_sum((losses.minimised + self.penalty()) * batch.share)

    @without_autograph
    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        loss, gradients = self._gradients(batch)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables, strict=True))
        return self.report(loss)

    def report(self, loss: tf.Tensor) -> dict[str, tf.Tensor]:
        """Add this device's share of a batch's loss to the epoch's mean, which stays on the device."""
        self.mean_loss.update_state(loss * self.distribute_strategy.num_replicas_in_sync)
        return {"loss": self.mean_loss.result()}

    def gradients(self, batch: Batch) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """This device's share of the batch's mean reported loss, and of its objective's gradient.

        Encoding costs the whole graph, so a batch grows with the data. Its examples go through the model a slice at
        a time, and their summed gradient goes back through the encoding once.
        """
        with tf.GradientTape() as tape:
            encoded = self.encode_batch(batch, Noise(batch.seeds))
            penalty = self.penalty()
        given = {id(table) for table in tf.nest.flatten(batch)}
        computed = {id(table): table for table in tf.nest.flatten(encoded) if _is_real(table)}
        tables = {f"table {n}": table for n, (key, table) in enumerate(computed.items()) if key not in given}
        weights = {f"weight {n}": weight for n, weight in enumerate(self.trainable_variables)}
        sums = self._summed_gradients(encoded, tables | weights, batch)
        used = [name for name in tables if name in sums]
        found = tape.gradient(
            [penalty, *(tables[name] for name in used)],
            weights,
            [tf.reduce_sum(batch.share), *(sums[name] for name in used)],
            unconnected_gradients="zero",
        )
        return sums["loss"], [tf.convert_to_tensor(found[name]) + sums.get(name, 0.0) for name in weights]

    def _summed_gradients(self, encoded: Any, sources: dict[str, Any], batch: Batch) -> dict[str, tf.Tensor]:
        """The reported "loss", and the objective's gradient in each of the `sources` that it depends on."""

        def terms(index: tf.Tensor, rows: tf.Tensor, present: tf.Tensor) -> Terms:
            examples = tf.nest.map_structure(lambda column: tf.gather(column, rows), batch.examples)
            noise = Noise(batch.seeds + tf.stack([(index + 1) * 4096, 0]))  # clear of the devices' own seeds
            share = tf.gather(batch.share, rows) * present
            with tf.GradientTape() as tape:
                tape.watch(sources)
                losses = self.example_losses(encoded, examples, noise)
                reported, minimised = (tf.reduce_sum(loss * share) for loss in losses)
            return {**tape.gradient(minimised, sources), "loss": reported}

        shapes = {name: source.shape for name, source in sources.items()} | {"loss": ()}
        return summed(terms, shapes, batch.share.shape[0], slice_sizes().examples)


def _is_real(table: Any) -> bool:
    return tf.is_tensor(table) and table.dtype.is_floating
