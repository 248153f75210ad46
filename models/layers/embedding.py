"""A vector for every user or every item."""

from models.data.problem import Problem
from models.data.requests import NodeFacts
from models.framework import keras, tf
from models.labels import LabelledAxis
from models.layers.dense import dense
from models.settings import EmbeddingSettings


def statistics(facts: NodeFacts) -> tf.Tensor:
    """`[N, statistics_width]`: each node's activity, then the task's own statistics."""
    count = facts.count[:, None]
    return tf.concat([tf.math.log1p(count) / 2 - 1, 1 / (count + 1), facts.statistics], 1)


def statistics_width(problem: Problem) -> int:
    return 2 + problem.task.statistics_width


class NodeEmbedding(keras.layers.Layer):
    """A free vector, shrunk for a node with few rows, plus a projection of the node's statistics.

    An item with one rating has no rows in the view that trains on it, so it learns the prior that a new item gets.
    An unknown node has no free vector.

    Args:
        side: "users" or "items".
    """

    def __init__(self, problem: Problem, side: str, settings: EmbeddingSettings) -> None:
        super().__init__()
        self.side, self.shrinkage, self.ridge = side, settings.shrinkage, settings.ridge
        initializer = keras.initializers.RandomNormal(stddev=0.05)
        self.table = self.add_weight("table", (getattr(problem, side), settings.width), initializer=initializer)
        self.projection = None
        if settings.statistics:
            self.projection = dense(statistics_width(problem), settings.width, bias=False, scale=0.2)

    def call(self, facts: NodeFacts) -> tf.Tensor:
        """`[N, D]`"""
        share = tf.cast(facts.node > 0, tf.float32)
        if self.shrinkage:
            share *= facts.count / (facts.count + self.shrinkage)
        free = tf.convert_to_tensor(self.table)
        if self.side == "users":  # the facts of items are those of all items, in order
            free = tf.gather(free, facts.node)
        vectors = free * share[:, None]
        return vectors + self.projection(statistics(facts)) if self.projection else vectors

    def penalty(self) -> tf.Tensor:
        return self.ridge * tf.reduce_sum(tf.square(self.table))

    def labelled_axes(self) -> list[LabelledAxis]:
        return [LabelledAxis(self.table, self.side)]
