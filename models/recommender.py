"""The contract of a model: tables, an encoding of nodes and of queries, and one forward pass over pairs.

Shapes: `Q` queries; `B` rows, each one of those queries with `N` items; `U` users and `I` items in all.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from models.data.requests import NOTHING, Reading
from models.data.view import View
from models.framework import tf
from models.layers.noise import Noise
from models.query import Query
from models.retrieval.pools import Source
from models.trainable import Trainable


class Encoding(NamedTuple):
    """What `forward` reads. Each model has records of its own for the two parts."""

    nodes: Any  # what depends on one stored user or item
    queries: Any = NOTHING  # what depends on one query


class Prediction(NamedTuple):
    parts: dict[str, tf.Tensor]  # each [B, N]; they add up to the score
    details: Any = None  # what the loss or the explanation needs from the same pass

    @property
    def score(self) -> tf.Tensor:
        return sum(self.parts.values())


class Explanation(NamedTuple):
    """Why each of `B` pairs has its score. Users and items are indices, 0 in the padding.

    The keys of the mappings are the names of the `explain` signature's outputs.
    """

    parts: dict[str, tf.Tensor]  # each [B]
    friends: tf.Tensor  # [B, F]
    items: tf.Tensor  # [B, C]
    weights: dict[str, tf.Tensor]  # outputs with no unit
    terms: Mapping[str, tf.Tensor] = {}  # outputs in the score's units
    ratings: Mapping[str, tf.Tensor] = {}  # outputs on the rating scale


class Capacity(NamedTuple):
    """How `models.scoring` cuts up a large request."""

    pairs: int = 4096  # in one call of `forward`
    queries: int = 4096  # in one call of `encode_query`
    pairs_per_row: int = 1  # of one user, where a wider row is cheaper than more rows


class Recommender(Trainable):
    """Training, evaluation and export all score through these methods. `Trainable` has those that train.

    Attributes:
        candidates: How many retrieved items `forward` scores for a list. None means that its source's own
            scores are final.
        latest: How many of a query's items `Query.latest` holds.
        reading: How much of a stored user its queries hold.
        answers_blank: Whether the model has learned from users of whom nothing is known.
            If not, they get what is popular.
        reads_graph_features: Whether it needs the prepared co-clicks, item histories or trust strengths.
    """

    capacity = Capacity()
    candidates: int | None = None
    latest, reading = 0, Reading()
    answers_blank = False
    reads_graph_features = True

    def tables(self, view: View) -> Any:
        """The arrays and graphs that `encode` reads."""
        raise NotImplementedError

    def encode(self, tables: Any, noise: Noise | None = None) -> Encoding:
        """Encode every node. On the rating task, the queries are the stored users, in order.

        `noise` is given in training only. An export stores what its signatures read of the result.
        """
        return Encoding(tables)

    def encode_query(self, nodes: Any, query: Query, noise: Noise | None = None) -> Any:
        """The `Encoding.queries` of any users, known or not. Only the ranking task calls this."""
        raise NotImplementedError

    def index(self, nodes: Any, view: View) -> Any:
        """The arrays with which `retrieve` finds its way in a large catalogue."""
        return NOTHING

    def retrieve(self, encoding: Encoding, index: Any) -> list[Source]:
        """The sources that pick the candidates. Only the ranking task calls this."""
        raise NotImplementedError

    def forward(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        """Score the queries `rows [B]` with `items [B, N]`: standardised ratings, or logits for ranking."""
        raise NotImplementedError

    def explain(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor) -> Explanation:
        """Explain the queries `rows [B]` with `items [B]`. By default no friend or item is named."""
        parts = {name: part[:, 0] for name, part in self.forward(encoding, rows, items[:, None]).parts.items()}
        nobody, weights = tf.zeros_like(rows)[:, None], tf.zeros_like(rows, tf.float32)[:, None]
        return Explanation(parts, nobody, nobody, {"friend_weights": weights, "item_weights": weights})

    def learned(self, encoding: Encoding) -> dict[str, Any]:
        """What the model has learned about the data as a whole, for reports."""
        return {}


def strongest(nodes: tf.Tensor, weights: tf.Tensor, count: int = 30) -> tuple[tf.Tensor, tf.Tensor]:
    """The `count` entries of each row that weigh most either way, padded with node 0."""
    nodes, weights = (tf.pad(values, [[0, 0], [0, count]]) for values in (nodes, weights))
    order = tf.math.top_k(tf.where(nodes > 0, tf.abs(weights), -1.0), count).indices
    nodes = tf.gather(nodes, order, batch_dims=1)
    return nodes, tf.where(nodes > 0, tf.gather(weights, order, batch_dims=1), 0.0)
