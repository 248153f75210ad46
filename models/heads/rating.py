"""Learning ratings: squared error, on top of ridge biases."""

from collections.abc import Callable
from typing import Any

import numpy as np

from models.data.requests import NOTHING
from models.data.view import View
from models.framework import tf
from models.heads import losses
from models.heads.head import Base, EmbeddingTables, FoldTables, Head, Pairs, Product, Targets
from models.layers.noise import Noise
from models.layers.products import BiasTerms, bias_sum


class BiasBase(Base):
    """The ridge biases, which have no trained weights."""

    def encode(self, tables: EmbeddingTables, noise: Noise | None) -> tuple[BiasTerms, Any]:
        return tables.biases, NOTHING

    def score(self, nodes: BiasTerms, queries: Any, rows: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return bias_sum(nodes, rows, items)


class RatingHead(Head):
    def biases(self, view: View) -> BiasTerms:
        return BiasTerms.of(view.biases)

    def means(self, view: View) -> BiasTerms:
        return BiasTerms(view.mean("users"), view.mean("items"))

    def base(self, social: bool) -> Base:
        return BiasBase()

    def examples(self, view: View, rows: np.ndarray, tables: EmbeddingTables, latest: int) -> tuple[Pairs, FoldTables]:
        problem = self.problem
        return Pairs(problem.rows.user[rows], problem.rows.item[rows], problem.labels[rows]), FoldTables(tables)

    def product_losses(
        self, score: Callable[[tf.Tensor], tf.Tensor], product: Product, pairs: Pairs, negatives: Any, noise: Noise
    ) -> tf.Tensor:
        return losses.squared_error(pairs.label, score(pairs.item[:, None])[:, 0])

    def network_targets(
        self, product: Callable[[], Product], pairs: Pairs, negatives: Any, noise: Noise
    ) -> tuple[Targets, float]:
        return Targets(pairs.item[:, None], pairs.label[:, None], tf.ones_like(pairs.label)[:, None]), 0.0

    def network_losses(self, base: tf.Tensor, network: tf.Tensor, targets: Targets) -> tf.Tensor:
        return targets.weights[..., None] * losses.squared_error(targets.labels[..., None], base[..., None] + network)
