"""`kith` on ranking: cheap signals find candidates, and a small network over the signals reorders them."""

import gc
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from features.core.dataset import TRAIN
from models.data.folds import Fold, new_item_folds
from models.data.problem import Problem
from models.data.requests import Reading, Request, user_tables
from models.data.sizes import are_peers_scanned, is_large, is_scanned
from models.data.threads import release_memory
from models.data.view import View
from models.framework import tf
from models.kith.network import SignalNetwork, joined, learning_folds
from models.kith.ranking.context import LOG_LENGTH, Context
from models.kith.ranking.filters import Filters, filter_index
from models.kith.ranking.homophily import homophily
from models.kith.ranking.lists import UNIT, ListMaker, Lists, timed_questions, user_questions
from models.kith.ranking.signal import Features, Response, Signal, compressed, of_items
from models.kith.ranking.signals import SIGNALS
from models.kith.ranking.tables import Tables, ranking_tables
from models.kith.settings import RankingSettings
from models.layers import graphs, top_k
from models.layers.chunks import in_chunks
from models.layers.noise import Noise
from models.query import Query, build_query
from models.recommender import Capacity, Encoding, Explanation, Prediction, strongest
from models.retrieval.index import Index
from models.retrieval.pools import Pool, Source
from models.tasks import metrics
from models.tracing import as_tensors, traced
from models.trainable import Losses, Validation

CELLS_AT_ONCE = 1 << 20  # queries in a block times nodes, which sets the size of each filter
REACHING_AT_ONCE = 12  # queries, where the nodes are too many to scan: those that they reach then stay in the cache
TIMED_LISTS, TIMED_WIDTH = 45_000, 64  # a next-event list has one target, so many short ones teach most
TIMED_RIDGE = 6  # times the ridge, as there are about three times as many signals
VALIDATION_EVENTS = 5000


class Nodes(NamedTuple):
    shared: Tables
    groups: dict[str, Any]  # each group's own tables, by its name
    by_axes: Index


class Queries(NamedTuple):
    filters: Filters
    responses: list[Response]


class Kith(SignalNetwork):
    Settings = RankingSettings

    def __init__(self, problem: Problem, settings: RankingSettings) -> None:
        groups = [group for kind in SIGNALS if kind.name not in settings.without and (group := kind(problem)).applies()]
        reading = Reading(1, LOG_LENGTH if any(group.reads_log for group in groups) else 0)
        # The signals' names follow from any view's tables. Those of the first fold are the first that training needs.
        alike, fold = homophily(View(problem, problem.dataset.train_view)), learning_folds(problem)[0]
        view = fold.view()
        tables = _tables(view, settings, groups)
        nobody = build_query(user_tables(view.only(np.zeros(1, int)), None, reading).profiles, Request.of(np.zeros(1)))
        names = _features(
            Encoding(tables, _respond(tables, nobody, settings, groups, alike)), nobody.user, nobody.user[None]
        )
        super().__init__(problem, settings, list(names), 1)
        self.homophily, self.groups = alike, groups
        # Keras would wrap each record that an attribute holds.
        object.__setattr__(self, "reading", reading)
        object.__setattr__(self, "_first_fold", {(fold.number, fold.before): (view, tables)})
        self.answers_blank = problem.dataset.timed
        queries = int(np.clip(CELLS_AT_ONCE // (problem.users + problem.items), 16, 128))
        scanned = is_scanned(problem.items) and are_peers_scanned(problem.users)
        self.capacity = Capacity(32_768, queries if scanned else REACHING_AT_ONCE, 128)
        self._make_lists = ListMaker(self, self.signals)

    def tables(self, view: View) -> Nodes:
        self._first_fold.clear()
        if is_large(len(view.rows)):  # tracing leaves cycles, which hold the tables of the view before
            gc.collect()
        release_memory()
        return _tables(view, self.settings, self.groups)

    def index(self, nodes: Nodes, view: View) -> Index:
        return nodes.by_axes

    def encode_query(self, nodes: Nodes, query: Query, noise: Noise | None = None) -> Queries:
        return _respond(nodes, query, self.settings, self.groups, self.homophily)

    def retrieve(self, encoding: Encoding, index: Index) -> list[Source]:
        """The filters have nothing to say of an item with no events, so among those the best fit comes first."""
        filters, responses = encoding.queries
        sources = [source for response in responses for source in response.sources()]
        fits = [response.fit() for response in responses if response.fit]
        popularity = encoding.nodes.shared.item_signals["popularity"]

        @cache
        def fit(pool: Pool) -> tf.Tensor:
            return math.prod((each.score(pool) for each in fits[1:]), start=fits[0].score(pool))

        def taste(pool: Pool) -> tf.Tensor:
            return filters.retrieval(pool) + 1e-4 * fit(pool) if fits else filters.retrieval(pool)

        if fits:
            sources.append(
                Source(
                    lambda pool: fit(pool) * (1 + pool.column(popularity)),
                    lambda count: [items for each in fits for items in each.propose(count)],
                    0.3,
                )
            )
        share = 0.6 if self.problem.dataset.timed else 1.0
        return [*sources, Source(taste, lambda count: filters.proposals(index, count), share)]

    def forward(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        return self.predict_from(self.signals(encoding, rows, items))

    def signals(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """`[B, N, signals]`"""
        found = _features(encoding, rows, items)
        return tf.transpose(tf.stack([found[name] for name in self.signal_names]), [1, 2, 0])

    def predict_from(self, signals: tf.Tensor) -> Prediction:
        if signals.dtype == tf.int16:
            signals = tf.cast(signals, tf.float32) * UNIT
        return Prediction({"base": signals[..., 0], "network": self.network(signals)[..., 0]})

    @property
    def most_examples(self) -> int:
        """On small data a fold's tables are cheap, so more folds are worth their time."""
        if self.settings.lists or self.problem.dataset.timed:
            return self.settings.lists or TIMED_LISTS
        return int(np.clip(3e9 / len(self.problem.split(TRAIN)), 14_000, 40_000 if len(self.groups) > 1 else 20_000))

    def sample_signals(self, examples: Lists) -> np.ndarray:
        step = len(examples.signals) // 4096 + 1
        return examples.signals[::step][examples.present[::step]] * np.float32(UNIT)

    def train_examples(self) -> Iterator[tuple[Lists, int]]:
        """Timed data has new items of its own. Other data with attributes hides some items whole, to learn from."""
        yield from super().train_examples()
        described = any(group.name in ("tags", "numbers", "places") for group in self.groups)
        for fold in new_item_folds(self.problem, 2) if described and not self.problem.dataset.timed else ():
            yield self.fold_examples(fold, self.most_examples // 4)[::2]

    def fold_examples(self, fold: Fold, most: int) -> tuple[Lists, int, int]:
        """A list for each question whose candidates hold one of its targets."""
        built, timed = self._first_fold.pop((fold.number, fold.before), None), self.problem.dataset.timed
        view, tables = built or (view := fold.view(), self.tables(view))
        if timed:  # several slices of time teach more than one, but in large data each one's tables take minutes
            share = 1 if is_large(len(self.problem.splits)) else 0.4
            questions = list(timed_questions(view, fold.rows, min(most, int(self.most_examples * share))))
        else:
            questions = [user_questions(self.problem, fold.rows, most)]
        listed, width = view.listed if fold.new_items is None else fold.new_items, TIMED_WIDTH if timed else 160
        found = (lists for _, lists in self._make_lists(view, tables, listed, questions, width))
        kept = joined([Lists(*(column[lists.label.any(1)] for column in lists)) for lists in found])
        return kept, sum(asked.size for asked in questions), int(sum(asked.targets.count.sum() for asked in questions))

    def validator(self, view: View, tables: Nodes, rows: np.ndarray) -> Callable[[], Validation]:
        """The validation lists' signals are computed once too. Their likelihood is steadier than their recall."""
        users, k = user_questions(self.problem, rows, len(rows)), self.settings.k
        ((items, by_user),), by_event = as_tensors(list(self._make_lists(view, tables, view.listed, [users], None))), []
        if self.problem.dataset.timed:
            events = list(timed_questions(view, rows, VALIDATION_EVENTS))[1:]
            by_event = as_tensors(
                [lists for _, lists in self._make_lists(view, tables, view.listed, events, TIMED_WIDTH)]
            )
        truth = metrics.pairs_frame(self.problem.rows, rows)

        @traced
        def judge(lists: Lists) -> tuple[tf.Tensor, tf.Tensor]:
            scores = in_chunks(lambda signals: self.predict_from(signals).score, 64, lists.signals)
            return -tf.reduce_mean(_list_losses(scores, lists)), scores

        def validate() -> Validation:
            (likelihood, scores), *others = (judge(lists) for lists in (by_user, *by_event))
            best = metrics.list_frame(users.request.user, top_k.ordered(items, scores, k)[0].numpy())
            mean = float(np.mean([likelihood, *(each for each, _ in others)]))
            return Validation(
                {"log_likelihood": mean} | metrics.average(metrics.list_quality(truth, best, k)), "log_likelihood"
            )

        return validate

    def example_losses(self, encoded: Any, examples: Lists, noise: Noise) -> Losses:
        loss = _list_losses(self.predict_from(examples.signals).score, examples)
        return Losses(loss, loss)

    def penalty(self) -> tf.Tensor:
        return super().penalty() * (TIMED_RIDGE if self.problem.dataset.timed else 1)

    def explain(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor) -> Explanation:
        """Each friend's and item's weight in the collaborative filters, times the score's gradient in that weight.

        Each row must be a query of its own, in order.
        """
        prediction, filters = self.forward(encoding, rows, items[:, None]), encoding.queries.filters
        inputs = filters.friends, filters.items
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


def _tables(view: View, settings: RankingSettings, groups: list[Signal]) -> Nodes:
    """As tensors. Each part is converted as it is built, so that the whole is never held twice."""
    shared = as_tensors(ranking_tables(view, settings))
    index = as_tensors(filter_index(shared, view.popularity))
    own = {}
    for group in groups:
        release_memory()
        own[group.name] = as_tensors(group.build(view, shared))
    view.forget("event_log")
    release_memory()
    return Nodes(shared, own, index)


def _respond(nodes: Nodes, query: Query, settings: RankingSettings, groups: list[Signal], alike: float) -> Queries:
    filters = Filters(nodes.shared, query, settings.without, alike)
    context, tables = Context(nodes.shared, query, filters), nodes.groups
    return Queries(filters, [group.respond(tables[group.name], context) for group in groups])


def _features(encoding: Encoding, rows: tf.Tensor, items: tf.Tensor) -> Features:
    """Each `[B, N]`. The first is the base that the network adds to."""
    filters, responses = encoding.queries
    each_row, zeros = rows[:, None], tf.zeros_like(items, tf.float32)

    def of_queries(facts: Mapping[str, tf.Tensor]) -> Features:
        return {name: tf.gather(fact, each_row) + zeros for name, fact in facts.items()}

    found = {name: compressed(response) for name, response in filters.responses(rows, items).items()}
    found |= of_items(encoding.nodes.shared.item_signals, items) | of_queries(filters.facts())
    for response in responses:
        found |= response.features(rows, items) | of_queries(response.facts)
    return found


def _list_losses(scores: tf.Tensor, lists: Lists) -> tf.Tensor:
    return -tf.reduce_sum(lists.label * tf.nn.log_softmax(tf.where(lists.present, scores, graphs.MASKED)), 1)
