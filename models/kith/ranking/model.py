"""`kith` on ranking: linear filters find candidates, and a small network reorders them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from features.core.dataset import TRAIN
from models.data.folds import Fold
from models.data.problem import Problem
from models.data.requests import Request, UserTables, moments, profiles, user_tables
from models.data.view import View
from models.framework import tf
from models.kith.network import SignalNetwork
from models.kith.ranking.filters import Filters
from models.kith.ranking.homophily import homophily
from models.kith.ranking.tables import Tables, ranking_tables
from models.kith.settings import RankingSettings
from models.layers import graphs, top_k
from models.layers.chunks import in_chunks
from models.layers.noise import Noise
from models.query import Query, build_query, owned_cells, take_rows
from models.recommender import Capacity, Encoding, Explanation, Prediction, strongest
from models.tasks import metrics
from models.tracing import any_length, as_tensors, traced
from models.trainable import Losses, Validation

CELLS_AT_ONCE = 1 << 21  # queries in a block times nodes, which sets the size of each filter
RANDOM_NEGATIVES = 8  # in each list: they teach the network how to score items that are no candidates


class Lists(NamedTuple):
    """Training examples: each is one query's candidates, followed by the random negatives."""

    signals: Any  # [B, N, signals]
    label: Any  # [B, N], above 0 for a target
    present: Any  # [B, N] bool


class Kith(SignalNetwork):
    Settings = RankingSettings

    def __init__(self, problem: Problem, settings: RankingSettings) -> None:
        view = View(problem, problem.dataset.train_view)
        alike, tables = homophily(view), as_tensors(ranking_tables(view, settings))
        nobody = build_query(profiles(view, view.roles), Request.of(np.zeros(1)))
        filters = Filters(tables, nobody, settings.without, alike)
        signals = *filters.responses(nobody.user, nobody.user[None]), *tables.item_signals, *filters.facts()
        super().__init__(problem, settings, tables, signals, 1)
        self.homophily = alike
        self.capacity = Capacity(32_768, int(np.clip(CELLS_AT_ONCE // (problem.users + problem.items), 8, 128)), 128)
        self._candidate_signals = any_length(self._candidates)

    def build_tables(self, view: View) -> Tables:
        return ranking_tables(view, self.settings)

    def encode_query(self, nodes: Tables, query: Query, noise: Noise | None = None) -> Filters:
        return Filters(nodes, query, self.settings.without, self.homophily)

    def retrieve(self, encoding: Encoding) -> tf.Tensor:
        return encoding.queries.retrieval()

    def forward(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        return self._predict(self._signals(encoding, rows, items))

    def _signals(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """`[B, N, signals]`: the filters' responses, compressed; then what describes the item, and the query."""
        tables, filters = encoding
        responses = tf.stack(list(filters.responses(rows, items).values()), 2)
        of_item = [
            tf.gather(tables.item_signals[name], items) for name in self.signal_names if name in tables.item_signals
        ]
        of_query = tf.gather(tf.stack(list(filters.facts().values()), 1), rows[:, None] + tf.zeros_like(items))
        return tf.concat([tf.sign(responses) * tf.math.log1p(tf.abs(responses)), tf.stack(of_item, 2), of_query], 2)

    def _predict(self, signals: tf.Tensor) -> Prediction:
        return Prediction({"base": signals[..., 0], "network": self.network(signals)[..., 0]})

    @property
    def most_examples(self) -> int:
        """On small data a fold's tables are cheap, so more folds are worth their time."""
        return self.settings.lists or int(np.clip(1.5e9 / len(self.problem.split(TRAIN)), 7000, 20_000))

    def fold_examples(self, fold: Fold, most: int) -> tuple[Lists, int, int]:
        """A list for each query whose candidates hold one of its targets."""
        view, rows = fold.view(), fold.rows
        request, asker = self._requests(view, rows, self.problem.dataset.timed)
        kept, tried = metrics.sample(asker, most)
        _, lists = self._lists(view, self.tables(view), request, asker[kept], rows[kept])
        return Lists(*(column[lists.label.any(1)] for column in lists)), tried, int(kept.sum())

    def validator(self, view: View, tables: Tables, rows: np.ndarray) -> Callable[[], Validation]:
        """The validation users' signals are computed once too. Their likelihood is steadier than their recall."""
        request, asker = self._requests(view, rows, by_moment=False)
        items, lists = as_tensors(self._lists(view, tables, request, asker, rows))
        truth, k = metrics.pairs_frame(self.problem.rows, rows), self.settings.k

        @traced
        def judge() -> tuple[tf.Tensor, tf.Tensor]:
            scores = self._predict(lists.signals).score
            best, _ = top_k.ordered(items[:, :-RANDOM_NEGATIVES], scores[:, :-RANDOM_NEGATIVES], k)
            return -tf.reduce_mean(_list_losses(scores, lists)), best

        def validate() -> Validation:
            likelihood, best = judge()
            found = metrics.average(metrics.list_quality(truth, metrics.list_frame(request.user, best.numpy()), k))
            return Validation({"log_likelihood": float(likelihood)} | found, "log_likelihood")

        return validate

    def _requests(self, view: View, rows: np.ndarray, by_moment: bool) -> tuple[Request, np.ndarray]:
        """The requests that the target `rows` answer, and each row's request."""
        if by_moment:
            return moments(view, self.problem.events_of(rows))
        users, asker = np.unique(self.problem.rows.user[rows], return_inverse=True)
        return Request.of(users), asker

    def _lists(
        self, view: View, tables: Tables, request: Request, asker: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, Lists]:
        """The items of each distinct `asker`'s list, and what the network needs to learn from them."""
        asking, targets = np.unique(asker, return_counts=True)
        listed = np.flatnonzero(view.listed) if view.listed.any() else 1
        drawn = np.random.default_rng(0).choice(listed, (len(asking), RANDOM_NEGATIVES)).astype(np.int32)
        stored = (
            tables,
            user_tables(view, view.problem.owned(view.events), self.log_length),
            top_k.unlisted(view.listed),
        )
        if self.problem.dataset.timed:  # one traced function serves the folds and the validation
            request = request.with_events()
        items, signals = (
            each.numpy() for each in self._candidate_signals(stored, request, asking.astype(np.int32), drawn)
        )

        span = np.int64(self.problem.items)
        hits = np.isin(asking[:, None] * span + items, asker * span + self.problem.rows.item[rows])
        present = items > 0
        present[:, -RANDOM_NEGATIVES:] &= ~hits[:, -RANDOM_NEGATIVES:]
        # Recall weighs users equally and the likelihood weighs rows equally; the root lies between.
        return items, Lists(signals, (hits & present) / np.sqrt(targets, dtype=np.float32)[:, None], present)

    def _candidates(
        self, stored: tuple[Tables, UserTables, tf.Tensor], request: Request, asking: tf.Tensor, drawn: tf.Tensor
    ) -> Any:
        tables, users, unlisted = stored

        def chunk(asking: tf.Tensor, drawn: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            asked = take_rows(request, asking)
            encoding = Encoding(tables, self.encode_query(tables, build_query(users.profiles, asked)))
            scores = top_k.without_cells(self.retrieve(encoding) + unlisted, owned_cells(users.owned, asked))
            items, _ = top_k.best_items(scores, self.settings.candidates)
            items = tf.concat([items, tf.where(top_k.take(scores, drawn) > top_k.BARRED / 2, drawn, 0)], 1)
            return items, self._signals(encoding, tf.range(tf.size(asking)), items)

        return in_chunks(chunk, self.capacity.queries, asking, drawn)

    def example_losses(self, encoded: Any, examples: Lists, noise: Noise) -> Losses:
        loss = _list_losses(self._predict(examples.signals).score, examples)
        return Losses(loss, loss)

    def explain(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor) -> Explanation:
        """Each friend's and item's weight in the filters, times the score's gradient in that weight.

        Each row must be a query of its own, in order.
        """
        prediction, inputs = (
            self.forward(encoding, rows, items[:, None]),
            (encoding.queries.friends, encoding.queries.items),
        )
        gradients = tf.gradients(prediction.score, [each.weights for each in inputs], unconnected_gradients="zero")
        named = []
        for each, gradient in zip(inputs, gradients, strict=True):
            lists = (
                tf.RaggedTensor.from_value_rowids(values, each.rows, each.size, validate=False)
                for values in (each.nodes, each.weights * gradient)
            )
            named.append(strongest(*(ragged.to_tensor() for ragged in lists)))
        (friends, from_friends), (own, from_items) = named
        parts = {name: part[:, 0] for name, part in prediction.parts.items()}
        return Explanation(parts, friends, own, {}, {"friend_weights": from_friends, "item_weights": from_items})

    def learned(self, encoding: Encoding) -> dict[str, Any]:
        return {"homophily": self.homophily}


def _list_losses(scores: tf.Tensor, lists: Lists) -> tf.Tensor:
    return -tf.reduce_sum(lists.label * tf.nn.log_softmax(tf.where(lists.present, scores, graphs.MASKED)), 1)
