"""The dot product that finds a pairwise model's candidates, and that its network adds to when ranking."""

from typing import NamedTuple

from models.data.problem import Problem
from models.framework import keras, tf
from models.heads.head import Base, EmbeddingTables
from models.layers import graphs
from models.layers.dense import dense
from models.layers.embedding import NodeEmbedding, statistics, statistics_width
from models.layers.history import HistorySum
from models.layers.noise import Noise, dropout
from models.layers.products import Keys, dot
from models.query import Query
from models.settings import PairwiseSettings

DROPOUT = 0.3


class ProductNodes(NamedTuple):
    keys: Keys  # an item's vector, then its prior
    items: tf.Tensor  # [I, d]
    users: tf.Tensor  # [U, d], the sum of each stored user's items


def item_prior(problem: Problem) -> keras.layers.Dense:
    return dense(statistics_width(problem), 1, bias=False, scale=0.01)


class ProductBase(Base):
    """A user is the sum of their items' vectors, plus a projection of their friends' sums."""

    def __init__(self, problem: Problem, settings: PairwiseSettings, social: bool) -> None:
        super().__init__()
        width = settings.retrieval_width
        own = settings.model_copy(
            update={"width": width, "ridge": settings.retrieval_ridge, "shrinkage": 1.0, "statistics": False}
        )
        self.items, self.prior = NodeEmbedding(problem, "items", own), item_prior(problem)
        self.social = dense(width, width, bias=False, scale=0.01) if social else None
        self.history_sum = HistorySum(problem, settings.recency)

    def encode(self, tables: EmbeddingTables, noise: Noise | None) -> tuple[ProductNodes, tf.Tensor]:
        items = self.items(tables.items)
        keys = Keys.of(tf.concat([items, self.prior(statistics(tables.items))], 1))
        nodes = ProductNodes(keys, items, self.history_sum(tables.everyone.history, items))
        return nodes, self._with_friends(nodes, tables.everyone, nodes.users, noise)

    def encode_query(self, nodes: ProductNodes, query: Query, noise: Noise | None) -> tf.Tensor:
        return self._with_friends(nodes, query, self.history_sum(query.history, nodes.items), noise)

    def score(self, nodes: ProductNodes, queries: tf.Tensor, rows: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return dot(queries, nodes.keys.rows, rows, items)

    def _with_friends(self, nodes: ProductNodes, query: Query, own: tf.Tensor, noise: Noise | None) -> tf.Tensor:
        if self.social:
            shares = tf.square(graphs.root_count_weights(query.friends))
            own += self.social(graphs.propagate(query.friends, nodes.users, shares))
        return tf.pad(dropout(own, DROPOUT, noise), [[0, 0], [0, 1]], constant_values=1)
