"""The base of models that learn a vector for each node."""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from features.core.dataset import TRAIN
from models.data.folds import Fold, held_out_fold, prepared_folds
from models.data.problem import ABSENT, Problem
from models.data.requests import NodeFacts, Request, profiles
from models.data.view import View
from models.framework import tf
from models.heads.head import EmbeddingTables, Head, Pairs, Product
from models.heads.ranking import RankingHead
from models.heads.rating import RatingHead
from models.layers.embedding import NodeEmbedding
from models.layers.noise import Noise
from models.layers.products import Keys, bias_sum, dot
from models.query import build_query
from models.recommender import Encoding, Prediction, Recommender
from models.retrieval.index import Index, build_index, search
from models.retrieval.pools import Source
from models.settings import EmbeddingSettings
from models.trainable import Batch, Examples, Losses, Part, TrainingSet

HEADS: dict[str, type[Head]] = {"rating": RatingHead, "ranking": RankingHead}


class EncodedBatch(NamedTuple):
    encoding: Encoding
    negatives: Any


class EmbeddingModel(Recommender):
    """A model whose score is a dot product, plus the ridge biases on the rating task.

    A subclass writes `encode` and `encode_query`. Its record of nodes has the items' `keys` (a `Keys`) and the
    tables' `biases`, and its record of queries has their `vectors [Q, d]`.
    """

    Settings: ClassVar[type[EmbeddingSettings]] = EmbeddingSettings

    def __init__(self, problem: Problem, settings: Any) -> None:
        super().__init__(problem, settings)
        self.head = HEADS[problem.task.name](problem, settings)

    def tables(self, view: View) -> EmbeddingTables:
        problem, task = self.problem, self.problem.task
        roles = task.history_roles(view)
        stored = profiles(view, roles, task.statistics(view, "users"))
        everyone = build_query(stored, Request.of(np.arange(problem.users)), self.latest)
        items = np.arange(problem.items, dtype=np.int32)
        facts = NodeFacts(items, view.count("items", roles != ABSENT), task.statistics(view, "items"))
        return EmbeddingTables(everyone, facts, self.head.biases(view))

    def keys(self, nodes: Any) -> Keys:
        return nodes.keys

    def product(self, encoding: Encoding) -> Product:
        return Product(encoding.queries.vectors, self.keys(encoding.nodes))

    def index(self, nodes: Any, view: View) -> Index:
        return build_index(np.asarray(self.keys(nodes).rows), view.popularity)

    def retrieve(self, encoding: Encoding, index: Index) -> list[Source]:
        queries, keys = self.product(encoding)
        return [Source(lambda pool: pool.products(queries, keys), partial(search, index, queries))]

    def forward(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        (queries, keys), biases = self.product(encoding), encoding.nodes.biases
        parts = {"product": dot(queries, keys.rows, rows, items)}
        return Prediction(parts | ({"base": bias_sum(biases, rows, items)} if biases else {}))

    def training_set(self) -> TrainingSet:
        """The folds are those of the prepared data, which holds the statistics of their views."""
        by_time = self.problem.dataset.fold_starts is not None
        folds = prepared_folds(self.problem)
        parts = [Part(partial(self._examples, fold), len(fold.rows)) for fold in (*folds, held_out_fold(self.problem))]
        return TrainingSet(
            parts=lambda refit: parts if refit else parts[:-1],
            rows=sum(len(fold.rows) for fold in folds),
            shared=self.head.shared,
            largest=parts if by_time else parts[-1:],
            in_order=by_time,  # so that an epoch ends on the newest rows
        )

    def _examples(self, fold: Fold) -> Examples:
        view = fold.view()
        return Examples(*self.head.examples(view, fold.rows, self.tables(view), self.latest))

    def encode_batch(self, batch: Batch, noise: Noise) -> EncodedBatch:
        encoding, moments = self.encode(batch.tables.model, noise), batch.tables.moments
        if moments:
            encoding = encoding._replace(queries=self.encode_query(encoding.nodes, moments, noise))
        return EncodedBatch(encoding, self.head.sample(batch.tables, batch.shared, noise))

    def example_losses(self, encoded: EncodedBatch, examples: Pairs, noise: Noise) -> Losses:
        def score(items: tf.Tensor) -> tf.Tensor:
            return self.forward(encoded.encoding, examples.row, items, noise).score

        loss = self.head.product_losses(score, self.product(encoded.encoding), examples, encoded.negatives, noise)
        return Losses(loss, loss)

    def penalty(self) -> tf.Tensor:
        layers = (layer for layer in self.submodules if isinstance(layer, NodeEmbedding))
        return sum(layer.penalty() for layer in layers) / len(self.problem.split(TRAIN))
