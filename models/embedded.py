"""The base of models that learn a vector for each node, and how such a model learns each task."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from features.core.dataset import TEST, TRAIN
from models.data.view import View
from models.framework import tf
from models.layers.embedding import NodeEmbedding, embedding_tables
from models.layers.noise import Noise
from models.layers.products import bias_base, dot
from models.layers.retriever import Retriever
from models.recommender import Lesson, Prediction, Recommender, Tables
from models.settings import EmbeddingSettings, PairwiseSettings
from models.tasks import losses
from models.tasks.negatives import Pool, proposal, sample_negatives


def _pool_scores(nodes: Tables, users: tf.Tensor, pool: Pool) -> tf.Tensor:
    return tf.matmul(tf.gather(nodes["queries"], users), tf.gather(nodes["keys"], pool.items), transpose_b=True)


class EmbeddingModel(Recommender):
    """`encode` gives `queries [U, d]` and `keys [I, d]`, whose products order the catalogue for a user."""

    Settings: ClassVar[type[EmbeddingSettings]] = EmbeddingSettings

    def tables(self, view: View) -> dict[str, Any]:
        tables = embedding_tables(view)
        if not self.ranking:
            tables |= {"user_base": view.biases.mean + view.biases.user, "item_base": view.biases.item}
        return tables

    def lesson(self, view: View, rows: np.ndarray) -> Lesson:
        problem, tables = self.problem, self.tables(view)
        if self.ranking:
            rows = rows[view.popularity[problem.rows.item[rows]] > 0]  # no list could hold an item that is unseen
            tables["proposal"] = proposal(view.popularity)
        examples = {"user": problem.rows.user[rows], "item": problem.rows.item[rows], "label": problem.labels[rows]}
        return Lesson(tables, examples)

    def shared_tables(self, refit: bool) -> Tables:
        return {"known": self.problem.known(TEST if refit else TRAIN)} if self.ranking else {}

    def forward(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        return Prediction({"whole": dot(nodes, users, items)})

    def encode_for_step(self, tables: Tables, noise: Noise) -> Tables:
        nodes = self.encode(tables, noise)
        if not self.ranking:
            return nodes
        return {**nodes, "negatives": sample_negatives(tables["proposal"], tables["known"], self.settings.pool, noise)}

    def example_losses(self, nodes: Tables, batch: Tables, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
        users, items = batch["user"], batch["item"][:, None]
        if self.ranking:
            return self.ranking_losses(nodes, users, items, nodes["negatives"].pool(users), noise)
        return self.rating_losses(nodes, users, items, batch["label"], noise)

    def penalty(self) -> tf.Tensor:
        return sum(layer.penalty() for layer in self.embeddings()) / len(self.problem.split(TRAIN))

    def labelled_weights(self) -> list[tuple[tf.Variable, str, bool]]:
        return [(layer.table, layer.side, False) for layer in self.embeddings()]

    def rating_losses(
        self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, labels: tf.Tensor, noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor]:
        loss = losses.squared_error(labels, self.forward(nodes, users, items, noise).score[:, 0])
        return loss, loss

    def ranking_losses(
        self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, pool: Pool, noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor]:
        loss = losses.sampled_softmax(
            dot(nodes, users, items)[:, 0], _pool_scores(nodes, users, pool) + pool.log_weights
        )
        return loss, loss

    def embeddings(self) -> list[NodeEmbedding]:
        return [layer for layer in self.submodules if isinstance(layer, NodeEmbedding)]


class Targets(NamedTuple):
    """A batch for a pairwise network, each `[B, N]`: one rated item, or one liked item and its negatives."""

    items: tf.Tensor
    labels: tf.Tensor
    weights: tf.Tensor


class PairwiseModel(EmbeddingModel):
    """A network over pairs, added to a base that also finds its candidates.

    Ranking draws the network's negatives from the base's own softmax. A classifier that tells those from
    the true item learns the log ratio of the two distributions, which is just what the base lacks.
    """

    Settings: ClassVar[type[PairwiseSettings]] = PairwiseSettings
    pairwise = True

    def __init__(self, problem: Any, settings: PairwiseSettings) -> None:
        super().__init__(problem, settings)
        self.retriever = Retriever(problem, settings) if self.ranking else None
        self.adds_to_base = settings.base == "learned"

    def tables(self, view: View) -> dict[str, Any]:
        cap = self.settings.history
        tables = {
            "friends": view.friends(),
            "user_history": view.user_history(cap),
            "item_history": view.item_history(cap),
        }
        return super().tables(view) | tables | ({"whole_history": view.user_history()} if self.ranking else {})

    def encode(self, tables: Tables, noise: Noise | None = None) -> Tables:
        if self.retriever:
            return {**tables, **self.retriever(tables, noise)}
        return {**tables, "queries": tf.ones_like(tables["user_base"])[:, None], "keys": tables["item_base"][:, None]}

    def base(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        if not self.adds_to_base:
            return tf.zeros_like(items, tf.float32)
        return dot(nodes, users, items) if self.ranking else bias_base(nodes, users, items)

    def rating_losses(
        self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, labels: tf.Tensor, noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor]:
        return self.network_losses(nodes, users, Targets(items, labels[:, None], tf.ones(items.shape)), noise)

    def ranking_losses(
        self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, pool: Pool, noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor]:
        retrieval, _ = super().ranking_losses(nodes, users, items, pool, noise)
        logits = _pool_scores(nodes, users, pool) if self.adds_to_base else 0.0
        negatives, weights = pool.draw(logits, self.settings.negatives, noise)
        targets = Targets(
            tf.concat([items, negatives], 1),
            tf.concat([tf.ones(items.shape), tf.zeros(negatives.shape)], 1),
            tf.concat([tf.reduce_sum(weights, 1, keepdims=True), weights], 1),
        )
        reported, minimised = self.network_losses(nodes, users, targets, noise)
        return reported + retrieval, minimised + retrieval

    def network_losses(
        self, nodes: Tables, users: tf.Tensor, targets: Targets, noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor]:
        prediction = self.forward(nodes, users, targets.items, noise)
        network = tf.add_n([part for name, part in prediction.parts.items() if name != "base"])
        loss = tf.reduce_sum(self.pair_losses(prediction, network[..., None], targets)[..., 0], 1)
        return loss, loss

    def pair_losses(self, prediction: Prediction, network: tf.Tensor, targets: Targets) -> tf.Tensor:
        """`[B, N, T]`: the loss of each of `T` values of the network's term."""
        labels, weights = targets.labels[..., None], targets.weights[..., None]
        if self.ranking:
            return weights * losses.cross_entropy(labels, network)
        return weights * losses.squared_error(labels, prediction.parts["base"][..., None] + network)
