"""The dot product that finds a pairwise model's candidates, and that its network adds to when ranking."""

from collections.abc import Mapping
from typing import Any

from models.data.problem import Problem
from models.data.view import statistics_width
from models.framework import keras, tf
from models.layers import graphs
from models.layers.dense import dense
from models.layers.embedding import NodeEmbedding
from models.layers.noise import Noise, dropout
from models.settings import PairwiseSettings

DROPOUT = 0.3


class Retriever(keras.layers.Layer):
    """A user is the sum of their items' vectors, plus a projection of their friends' sums."""

    def __init__(self, problem: Problem, settings: PairwiseSettings) -> None:
        super().__init__()
        width = settings.retrieval_width
        own = settings.model_copy(
            update={"width": width, "ridge": settings.retrieval_ridge, "shrinkage": 1.0, "statistics": False}
        )
        self.items = NodeEmbedding(problem, "items", own)
        self.prior = dense(statistics_width(problem.task), 1, bias=False, scale=0.01)
        self.social = dense(width, width, bias=False, scale=0.01) if settings.neighbours else None

    def call(self, tables: Mapping[str, Any], noise: Noise | None) -> dict[str, tf.Tensor]:
        history, friends, items = tables["whole_history"], tables["friends"], self.items(tables)
        users = graphs.propagate(history, items, graphs.root_count_weights(history))
        if self.social:
            users += self.social(graphs.propagate(friends, users, tf.square(graphs.root_count_weights(friends))))
        users = dropout(users, DROPOUT, noise)
        prior = self.prior(tables["items_statistics"])
        return {"queries": tf.pad(users, [[0, 0], [0, 1]], constant_values=1), "keys": tf.concat([items, prior], 1)}
