"""The answers of a ranking model."""

from typing import Any, NamedTuple

import numpy as np

from models.data.requests import NOTHING, Request
from models.data.view import View
from models.framework import tf
from models.query import Query, build_query
from models.recommender import Encoding, Explanation
from models.retrieval.pools import Pool, Source, highest, leading
from models.scoring.scorer import Frozen, Retrieved, Scorer


class RankingTables(NamedTuple):
    popularity: Any  # [I], a logarithm
    most_popular: Any
    model_index: Any


class RankingScorer(Scorer):
    """A *blank* query is a stranger who sends nothing. It gets what is popular, unless the model has learned better."""

    def task_tables(self, view: View, encoding: Encoding) -> RankingTables:
        popularity = np.log1p(view.current_popularity)
        return RankingTables(popularity, highest(popularity), self.model.index(encoding.nodes, view))

    def score(self, frozen: Frozen, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        distinct, rows = tf.unique(users)
        scores = self.model.forward(self._encode(frozen, self._stored(frozen, distinct)), rows, items).score
        return tf.where(self._blank(users)[:, None], tf.gather(frozen.task.popularity, items), scores)

    def retrieve(self, frozen: Frozen, query: Query) -> Retrieved:
        encoding = self._encode(frozen, query)
        blank = self._blank(query.user + query.history.count + query.friends.count)
        sources, rows = self.model.retrieve(encoding, frozen.task.model_index), tf.where(blank)

        def with_popularity(source: Source) -> Source:
            def score(pool: Pool) -> tf.Tensor:
                scores, popularity = source.score(pool), pool.column(frozen.task.popularity)
                popularity = tf.gather(popularity, tf.minimum(rows[:, 0], tf.shape(popularity, tf.int64)[0] - 1))
                popularity = tf.pad(popularity, [[0, 0], [0, tf.shape(scores)[1] - tf.shape(popularity)[1]]])
                return tf.ensure_shape(tf.tensor_scatter_nd_update(scores, rows, popularity), scores.shape)

            def propose(count: tf.Tensor) -> list[tf.Tensor]:
                return [*source.propose(count), leading(frozen.task.most_popular, tf.where(blank, count, 0))]

            return Source(score, propose, source.share)

        def rescore(items: tf.Tensor) -> tuple[tf.Tensor, Any]:
            own = self.model.forward(encoding, tf.range(tf.size(blank)), items).score
            return tf.where(blank[:, None], tf.gather(frozen.task.popularity, items), own), NOTHING

        if not self.model.answers_blank:
            sources = list(map(with_popularity, sources))
        return Retrieved(sources, rescore)

    def _blank(self, known: tf.Tensor) -> tf.Tensor:
        return (known == 0) & (not self.model.answers_blank)

    def explain(self, frozen: Frozen, users: tf.Tensor, items: tf.Tensor) -> tuple[tf.Tensor, Explanation]:
        found = self.model.explain(self._encode(frozen, self._stored(frozen, users)), tf.range(tf.size(users)), items)
        parts = {name: tf.where(self._blank(users), 0.0, part) for name, part in found.parts.items()}
        parts["popularity"] = tf.where(self._blank(users), tf.gather(frozen.task.popularity, items), 0.0)
        return sum(parts.values()), found._replace(parts=parts)

    def shown(self, scores: tf.Tensor) -> tf.Tensor:
        return scores

    def _stored(self, frozen: Frozen, users: tf.Tensor) -> Query:
        return build_query(frozen.users.profiles, Request(users, tf.zeros_like(users, tf.float32)), self.model.latest)

    def _encode(self, frozen: Frozen, query: Query) -> Encoding:
        nodes = frozen.encoding.nodes
        return Encoding(nodes, self.model.encode_query(nodes, query))
