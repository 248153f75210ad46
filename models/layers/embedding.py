"""A vector for every user or every item."""

from collections.abc import Mapping
from typing import Any

from models.data.problem import Problem
from models.data.view import View, statistics_width
from models.framework import keras, tf
from models.layers.dense import dense
from models.settings import EmbeddingSettings


def embedding_tables(view: View) -> dict[str, Any]:
    """What `NodeEmbedding` reads."""
    return {
        f"{side}_{name}": table(side)
        for side in ("users", "items")
        for name, table in (("count", view.count), ("statistics", view.statistics))
    }


class NodeEmbedding(keras.layers.Layer):
    """A free vector, shrunk for a node with few rows, plus a projection of the node's statistics.

    An item with one rating has no rows in the view that trains on it, so it learns the prior that a new item gets.
    """

    def __init__(self, problem: Problem, side: str, settings: EmbeddingSettings) -> None:
        super().__init__()
        self.side, self.shrinkage, self.ridge = side, settings.shrinkage, settings.ridge
        initializer = keras.initializers.RandomNormal(stddev=0.05)
        self.table = self.add_weight("table", (getattr(problem, side), settings.width), initializer=initializer)
        self.projection = None
        if settings.statistics:
            self.projection = dense(statistics_width(problem.task), settings.width, bias=False, scale=0.2)

    def call(self, tables: Mapping[str, Any]) -> tf.Tensor:
        """`[N, D]`"""
        count = tables[f"{self.side}_count"]
        share = (
            count / (count + self.shrinkage) if self.shrinkage else tf.sign(tf.range(count.shape[0], dtype=tf.float32))
        )
        vectors = self.table * share[:, None]
        return vectors + self.projection(tables[f"{self.side}_statistics"]) if self.projection else vectors

    def penalty(self) -> tf.Tensor:
        return self.ridge * tf.reduce_sum(tf.square(self.table))
