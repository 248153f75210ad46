"""What every model is: host tables, an encoding of each node, and one forward pass over pairs.

Shapes: `B` users, each with `N` items; `U` users and `I` items in all.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from models.data.problem import Problem
from models.data.view import View
from models.framework import keras, tf, tfrs
from models.layers.noise import Noise
from models.layers.slices import Terms, summed
from models.layers.top_k import GROUP
from models.settings import Settings
from models.tracing import traced

Tables = Mapping[str, Any]  # arrays and graphs by name
Selector = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]  # scores [B, I] to items and scores [B, C]


OPTIMIZERS = {
    "adam": keras.optimizers.Adam,
    # An embedding's gradients are tiny, and Keras's first accumulator of 0.1 would swamp them.
    "adagrad": partial(keras.optimizers.Adagrad, initial_accumulator_value=1e-6),
    "rmsprop": keras.optimizers.RMSprop,
    "sgd": keras.optimizers.SGD,
}


class Prediction(NamedTuple):
    parts: dict[str, tf.Tensor]  # each [B, N]; they add up to the score
    details: Mapping[str, Any] = {}  # what the loss or the explanation needs from the same pass

    @property
    def score(self) -> tf.Tensor:
        return sum(self.parts.values())


class Explanation(NamedTuple):
    """Why each of `B` pairs has its score. Users and items are indices, 0 in the padding."""

    parts: dict[str, tf.Tensor]  # each [B]
    friends: tf.Tensor  # [B, F]
    items: tf.Tensor  # [B, C]
    weights: dict[str, tf.Tensor]  # `friend_weights`, `item_weights`, and the model's own unitless outputs
    terms: Mapping[str, tf.Tensor] = {}  # outputs in the score's units
    ratings: Mapping[str, tf.Tensor] = {}  # outputs on the rating scale


class Lesson(NamedTuple):
    """What one fold teaches: examples, and the tables of a view that does not hold them."""

    tables: Tables
    examples: dict[str, np.ndarray]


class Recommender(tfrs.Model):
    """Training, evaluation and export all score through `encode` and `forward`."""

    Settings: ClassVar[type[Settings]] = Settings
    pairwise: ClassVar[bool] = False  # whether retrieval only approximates `forward`
    # How `models.scoring` cuts up a large request.
    pairs_at_once, users_at_once, pairs_per_row = 4096, 4096, 1
    examples_at_once = 2048  # of a training batch
    signal_names: tuple[str, ...] = ()  # the inputs of a network that has no weights for single nodes

    def __init__(self, problem: Problem, settings: Any) -> None:
        super().__init__()
        self.problem, self.settings, self.ranking = problem, settings, problem.task == "ranking"

    @classmethod
    def for_task(cls, task: str) -> "type[Recommender]":
        return cls

    def tables(self, view: View) -> dict[str, Any]:
        """The arrays and graphs that `encode` reads."""
        raise NotImplementedError

    def encode(self, tables: Tables, noise: Noise | None = None) -> Tables:
        """All that depends on one node. `noise` is given in training only. Exports store what is read of this."""
        return tables

    def forward(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        """Score `users [B]` with `items [B, N]`: standardised ratings, or logits for ranking."""
        raise NotImplementedError

    def freeze(self, tables: Tables) -> Tables:
        """`encode` for inference. The `keys` are also laid out as whole groups of columns, which multiply fastest."""
        nodes = self.encode(tables)
        if "keys" not in nodes:
            return nodes
        return {**nodes, "columns": tf.pad(tf.transpose(nodes["keys"]), [[0, 0], [0, -self.problem.items % GROUP]])}

    def shortlist(self, nodes: Tables, users: tf.Tensor, select: Selector) -> tuple[tf.Tensor, tf.Tensor]:
        """The items that `select` picks by the product of `queries` and `keys`, and their exact scores."""
        items, scores = select(tf.matmul(tf.gather(nodes["queries"], users), nodes["columns"]))
        return items, self.forward(nodes, users, items).score if self.pairwise else scores

    def explain(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> Explanation:
        """Explain `users [B]` with `items [B]`. By default no friend or item is named."""
        parts = {name: part[:, 0] for name, part in self.forward(nodes, users, items[:, None]).parts.items()}
        nobody, weights = tf.zeros_like(users)[:, None], tf.zeros_like(users, tf.float32)[:, None]
        return Explanation(parts, nobody, nobody, {"friend_weights": weights, "item_weights": weights})

    def lessons(self) -> Iterator[tuple[View, np.ndarray]]:
        """Each fold's view and target rows. Last come the held-out rows, which only the refit learns from."""
        problem = self.problem
        for fold in range(problem.dataset.folds + 1):
            yield View(problem, fold), np.flatnonzero(problem.targets & (problem.rows.fold == fold))

    def lesson(self, view: View, rows: np.ndarray) -> Lesson:
        raise NotImplementedError

    def adapt(self, examples: dict[str, np.ndarray]) -> None:
        """Set what a network over signals takes from one lesson's examples, before its first step."""

    def rehearsal(self, view: View, tables: Tables, rows: np.ndarray) -> Callable[[], tuple[float, np.ndarray]] | None:
        """A quicker way, if there is one, to each epoch's quality on these rows and to their sorted users' lists."""
        return None

    def shared_tables(self, refit: bool) -> Tables:
        """What every fold's steps read besides their own view."""
        return {}

    def encode_for_step(self, tables: Tables, noise: Noise) -> Tables:
        """All that a batch's examples share."""
        return self.encode(tables, noise)

    def example_losses(self, nodes: Tables, batch: Tables, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
        """`[B]` each: the loss to report, and all that is minimised."""
        raise NotImplementedError

    def penalty(self) -> tf.Tensor:
        """What each example pays for the size of the weights."""
        return tf.zeros([])

    def labelled_weights(self) -> list[tuple[tf.Variable, str, bool]]:
        """The weights that have a row for each of the "users", "items" or "signals", for a warm start to match.

        The flag says that a row which the earlier run lacks starts at zero, and not afresh.
        """
        return []

    def summary(self, nodes: Tables) -> dict[str, Any]:
        """What the model has learned about the data as a whole, for reports."""
        return {}

    def call(self, inputs: tuple[Tables, tf.Tensor, tf.Tensor]) -> tf.Tensor:
        tables, users, items = inputs
        return self.forward(self.encode(tables), users, items).score

    def compile(self) -> None:
        """Make the optimiser. Keras's own `fit` is not used: a batch comes with its fold's tables."""
        self.optimizer = OPTIMIZERS[self.settings.optimizer](self.settings.learning_rate, jit_compile=False)
        self.optimizer.build(self.network_weights())
        # Gradients are summed between devices outside XLA, so with several only this half of a step is compiled.
        several = tf.distribute.get_strategy().num_replicas_in_sync > 1
        self._gradients = traced(self.gradients, compiled=True) if several else self.gradients

    def network_weights(self) -> list[tf.Variable]:
        """The weights that `optimizer` trains."""
        return self.trainable_variables

    def gradients(self, inputs: tuple[Tables, Tables]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """This device's share of the batch's mean reported loss, and of its objective's gradient.

        Encoding costs the whole graph, so a batch grows with the data. Its examples go through the model a slice at
        a time, and their summed gradient goes back through the encoding once.
        """
        tables, batch = inputs
        with tf.GradientTape() as tape:
            nodes = self.encode_for_step(tables, Noise(batch["seeds"]))
            penalty = self.penalty()
        encoded = {name: table for name, table in nodes.items() if name not in tables and _is_real(table)}
        weights = {f"weight {n}": weight for n, weight in enumerate(self.trainable_variables)}
        slopes = self._summed_slopes(nodes, encoded | weights, batch)
        used = [name for name in encoded if name in slopes]
        found = tape.gradient(
            [penalty, *(encoded[name] for name in used)],
            weights,
            [tf.reduce_sum(batch["share"]), *(slopes[name] for name in used)],
            unconnected_gradients="zero",
        )
        return slopes["loss"], [tf.convert_to_tensor(found[name]) + slopes.get(name, 0.0) for name in weights]

    def _summed_slopes(self, nodes: Tables, sources: Tables, batch: Tables) -> dict[str, tf.Tensor]:
        """The reported "loss", and the objective's slope in each of the `sources` that it depends on."""

        def terms(index: tf.Tensor, rows: tf.Tensor, present: tf.Tensor) -> Terms:
            examples = {name: tf.gather(column, rows) for name, column in batch.items() if name != "seeds"}
            noise = Noise(batch["seeds"] + tf.stack([(index + 1) * 4096, 0]))  # clear of the devices' own seeds
            with tf.GradientTape() as tape:
                tape.watch(sources)
                losses = self.example_losses(nodes, examples, noise)
                reported, minimised = (tf.reduce_sum(loss * examples["share"] * present) for loss in losses)
            return {**tape.gradient(minimised, sources), "loss": reported}

        shapes = {name: source.shape for name, source in sources.items()} | {"loss": ()}
        return summed(terms, shapes, batch["share"].shape[0], self.examples_at_once)

    def train_step(self, inputs: tuple[Tables, Tables]) -> dict[str, tf.Tensor]:
        loss, gradients = self._gradients(inputs)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables, strict=True))
        return {"loss": loss}


def _is_real(table: Any) -> bool:
    return tf.is_tensor(table) and table.dtype.is_floating


def strongest(nodes: tf.Tensor, weights: tf.Tensor, count: int = 30) -> tuple[tf.Tensor, tf.Tensor]:
    """The `count` entries of each row that weigh most either way, padded with node 0."""
    nodes, weights = (tf.pad(values, [[0, 0], [0, count]]) for values in (nodes, weights))
    order = tf.math.top_k(tf.where(nodes > 0, tf.abs(weights), -1.0), count).indices
    nodes = tf.gather(nodes, order, batch_dims=1)
    return nodes, tf.where(nodes > 0, tf.gather(weights, order, batch_dims=1), 0.0)
