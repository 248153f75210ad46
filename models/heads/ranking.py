"""Learning to rank: a liked item against sampled negatives."""

from collections.abc import Callable
from typing import Any

import numpy as np

from features.core.dataset import TRAIN
from features.core.graph import Graph
from models.data.requests import NOTHING, moments, profiles
from models.data.view import View
from models.framework import keras, tf
from models.heads import losses
from models.heads.head import Base, EmbeddingTables, FoldTables, Head, Pairs, Product, Targets
from models.heads.negatives import Pool, Sample, proposal, sample_negatives
from models.heads.product_base import ProductBase, item_prior
from models.layers.noise import Noise
from models.layers.products import dot
from models.query import build_query


class RankingHead(Head):
    """In folds by time, an example's query is a moment, and its negatives are the items that it lacks by then."""

    @property
    def _by_moment(self) -> bool:
        return self.problem.dataset.fold_starts is not None

    def item_prior(self) -> keras.layers.Layer:
        return item_prior(self.problem)

    def base(self, social: bool) -> Base:
        return ProductBase(self.problem, self.settings, social)

    def examples(self, view: View, rows: np.ndarray, tables: EmbeddingTables, latest: int) -> tuple[Pairs, FoldTables]:
        problem, queries = self.problem, NOTHING
        rows = rows[view.popularity[problem.rows.item[rows]] > 0]  # an item that nobody likes is never a negative
        asker = problem.rows.user[rows]
        if self._by_moment:
            request, asker = moments(view, problem.events_of(rows))
            queries = build_query(profiles(view, view.roles), request, latest)
        pairs = Pairs(asker, problem.rows.item[rows], np.ones(len(rows), np.float32))
        return pairs, FoldTables(tables, queries, proposal(view.popularity))

    def shared(self, refit: bool) -> Graph:
        """The items that are no negatives of each user. Padding gives the refit the same compiled shape."""
        if self._by_moment:
            return NOTHING
        return self.problem.known(self.problem.last_learned if refit else TRAIN).padded(len(self.problem.rows.user) + 1)

    def sample(self, tables: FoldTables, shared: Graph, noise: Noise) -> Sample:
        return sample_negatives(tables.proposal, shared or tables.moments.history, self.settings.pool, noise)

    def product_losses(
        self, score: Callable[[tf.Tensor], tf.Tensor], product: Product, pairs: Pairs, negatives: Any, noise: Noise
    ) -> tf.Tensor:
        pool = negatives.pool(pairs.row, pairs.item[:, None])
        if getattr(self.settings, "loss", "softmax") == "softmax":
            return _softmax_losses(product, pairs, pool)
        negative, weight = pool.draw(0.0, 1, noise)
        return weight[:, 0] * losses.bpr(*tf.unstack(score(tf.concat([pairs.item[:, None], negative], 1)), axis=1))

    def network_targets(
        self, product: Callable[[], Product], pairs: Pairs, negatives: Any, noise: Noise
    ) -> tuple[Targets, tf.Tensor]:
        """The network's negatives are drawn from its base's own softmax.

        A classifier that tells those from the true item learns the log ratio of the two distributions, which is
        just what the base lacks.
        """
        base, items = product(), pairs.item[:, None]
        pool = negatives.pool(pairs.row, items)
        logits = _pool_scores(base, pairs, pool) if self.settings.base == "learned" else 0.0
        drawn, weights = pool.draw(logits, self.settings.negatives, noise)
        targets = Targets(
            tf.concat([items, drawn], 1),
            tf.concat([tf.ones(items.shape), tf.zeros(drawn.shape)], 1),
            tf.concat([tf.reduce_sum(weights, 1, keepdims=True), weights], 1),
        )
        return targets, _softmax_losses(base, pairs, pool)

    def network_losses(self, base: tf.Tensor, network: tf.Tensor, targets: Targets) -> tf.Tensor:
        return targets.weights[..., None] * losses.cross_entropy(targets.labels[..., None], network)


def _pool_scores(product: Product, pairs: Pairs, pool: Pool) -> tf.Tensor:
    return tf.matmul(tf.gather(product.queries, pairs.row), tf.gather(product.keys.rows, pool.items), transpose_b=True)


def _softmax_losses(product: Product, pairs: Pairs, pool: Pool) -> tf.Tensor:
    positive = dot(product.queries, product.keys.rows, pairs.row, pairs.item[:, None])[:, 0]
    return losses.sampled_softmax(positive, _pool_scores(product, pairs, pool) + pool.log_weights)
