"""A user as the sum of their items."""

from features.core.dataset import EVIDENCE
from features.core.graph import Graph
from models.data.problem import Problem
from models.data.view import ROLE
from models.framework import keras, tf
from models.layers import graphs

FADING = 0.8  # of an item's extra weight, with each later item


class HistorySum(keras.layers.Layer):
    """`|R(u)|^(-1/2) Σ v_j`. An item with evidence alone, such as a view, counts by a learned weight.

    In folds by time, the latest item's weight is higher by `recency`, and that extra fades over the items before it.
    """

    def __init__(self, problem: Problem, recency: float) -> None:
        super().__init__()
        self.recency = 0.0 if problem.dataset.fold_starts is None else recency
        self.evidence = self.add_weight("evidence", (), initializer="ones") if problem.has_evidence else None

    def call(self, history: Graph, vectors: tf.Tensor) -> tf.Tensor:
        """`[Q, D]`, from the items' `vectors [I, D]`."""
        weights = self._fixed_weights(history)
        if self.evidence is None:
            return graphs.propagate(history, vectors, weights)
        evidence = weights * _is_evidence(history)
        goals = graphs.propagate(history, vectors, weights - evidence)
        return goals + self.evidence * graphs.propagate(history, vectors, evidence)

    def edge_weights(self, history: Graph) -> tf.Tensor:
        """`[E]`: each item's factor in its user's sum."""
        weights = self._fixed_weights(history)
        return weights if self.evidence is None else weights * (1 + (self.evidence - 1) * _is_evidence(history))

    def _fixed_weights(self, history: Graph) -> tf.Tensor:
        weights = graphs.root_count_weights(history)
        if not self.recency:
            return weights
        later = tf.cast(tf.range(tf.size(history.owner)) - tf.gather(history.start, history.owner), tf.float32)
        return weights + self.recency * FADING ** tf.minimum(later, 99) * graphs.real_edges(history)


def _is_evidence(history: Graph) -> tf.Tensor:
    return tf.cast(history.values[:, ROLE] == EVIDENCE, tf.float32)
