"""The ranking model's training examples: which questions it is asked, and each one's list of items and signals."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from features.core.dataset import GOAL
from features.core.graph import Graph
from models.data.listing import listing_order
from models.data.problem import Problem
from models.data.requests import Request, UserTables, moments, user_tables
from models.data.view import View
from models.framework import tf
from models.layers import graphs, top_k
from models.layers.chunks import in_chunks
from models.layers.reach import Distinct
from models.query import build_query, owned_cells, take_rows
from models.recommender import Encoding, Recommender
from models.retrieval.candidates import Allowed, pick_candidates
from models.tasks.metrics import sample
from models.tracing import any_length, as_tensors

RANDOM_NEGATIVES = 8  # in each list: they teach the network how to score items that are no candidates
UNIT = 1 / 512  # storing the signals as whole numbers halves their memory
EVENTS_A_USER = 6  # the most next-event questions of each kind, so that no heavy user decides the weights


class Lists(NamedTuple):
    """Training examples. Each is a query's targets, among some of its other candidates and the random negatives."""

    signals: Any  # [B, N, signals] int16, in steps of `UNIT`
    label: Any  # [B, N], above 0 for a target
    present: Any  # [B, N] bool


class Questions(NamedTuple):
    request: Request
    targets: Graph  # each request's right items
    repeats: bool = False  # whether the items that the user likes may be listed

    @property
    def size(self) -> int:
        return len(self.request.user)


def user_questions(problem: Problem, rows: np.ndarray, most: int) -> Questions:
    """For a sample of the users of the target `rows`: what will they take up, at any time?"""
    rows = rows[sample(problem.rows.user[rows], most)[0]]
    users, asker = np.unique(problem.rows.user[rows], return_inverse=True)
    return Questions(Request.of(users), Graph.of(len(users), asker, problem.rows.item[rows]))


def event_questions(view: View, events: np.ndarray, most: int, repeats: bool) -> Questions:
    """For a sample of the goal `events`, just before each: what comes next?"""
    stored = view.dataset.events
    events = np.random.default_rng(0).permutation(events)
    events = events[np.argsort(stored.user[events], kind="stable")]
    turn = np.arange(len(events)) - np.searchsorted(stored.user[events], stored.user[events])
    events = np.sort(np.random.default_rng(0).permutation(events[turn < EVENTS_A_USER])[:most])
    request, _ = moments(view, events, exact=True)
    return Questions(request, Graph.of(len(events), np.arange(len(events)), stored.item[events]), repeats)


def timed_questions(view: View, rows: np.ndarray, most: int) -> Iterator[Questions]:
    """About `most` questions in all, on the slice of time that has the target `rows`."""
    problem, events = view.problem, view.dataset.events
    first = problem.events_of(rows)
    yield user_questions(problem, rows, most // 4)
    if not problem.has_repeats:
        yield event_questions(view, first, most - most // 4, repeats=False)
        return
    during = (
        ~view.events
        & (events.timestamp <= np.nanmax(events.timestamp[first]))
        & (events.split <= events.split[first].max())
    )
    yield event_questions(view, first, most * 3 // 8, repeats=False)
    yield event_questions(view, np.flatnonzero(during & (problem.event_roles == GOAL)), most * 3 // 8, repeats=True)


class ListMaker:
    """Retrieves each question's candidates as the model does when it serves, and computes their `signals`."""

    def __init__(self, model: Recommender, signals: Callable[[Encoding, tf.Tensor, tf.Tensor], tf.Tensor]) -> None:
        self._model, self._signals, self._traced = model, signals, any_length(self._lists)

    def __call__(
        self, view: View, tables: Any, listed: np.ndarray, questions: list[Questions], width: int | None
    ) -> Iterator[tuple[np.ndarray, Lists]]:
        """For each set of questions, the items and the lists. Without a `width`, those are just the candidates."""
        theirs = view.only(np.concatenate([asked.request.user for asked in questions]))
        users, order = user_tables(theirs, None, self._model.reading), listing_order(listed, view.popularity)
        stored = as_tensors((tables, self._model.index(tables, view), users, top_k.unlisted(listed), order))
        for asked in questions:
            shape = asked.size, RANDOM_NEGATIVES
            drawn = np.random.default_rng(0).choice(np.flatnonzero(listed) if width and listed.any() else 1, shape)
            request = asked.request.with_events() if view.dataset.timed else asked.request  # one trace serves both
            options = np.array([width or 1 << 30, asked.repeats], np.int32)
            found = self._traced(stored, request, asked.targets, drawn.astype(np.int32), options)
            items, hits, signals = (output.numpy() for output in found)
            # Recall weighs users equally and the likelihood weighs rows equally; the root lies between.
            yield items, Lists(signals, hits / np.sqrt(asked.targets.count, dtype=np.float32)[:, None], items > 0)

    def _lists(
        self,
        stored: tuple[Any, Any, UserTables, tf.Tensor, tf.Tensor],
        request: Request,
        targets: Graph,
        drawn: tf.Tensor,
        options: tf.Tensor,
    ) -> Any:
        (tables, index, users, unlisted, order), model = stored, self._model

        def chunk(asking: tf.Tensor, drawn: tf.Tensor) -> tuple[tf.Tensor, ...]:
            asked, right = take_rows(request, asking), graphs.all_neighbours(targets, asking).nodes
            encoding = Encoding(tables, model.encode_query(tables, build_query(users.profiles, asked)))
            barred = owned_cells(users.owned, asked, tf.zeros_like(asking) + options[1] > 0)
            count = tf.zeros_like(asking) + model.candidates
            items = pick_candidates(
                model.retrieve(encoding, index), count, Allowed(model.problem.items, unlisted, order, barred)
            )
            wanted = tf.concat([items, right], 1)
            rows, owned = tf.range(tf.size(asking)), Distinct(barred[:, 0], barred[:, 1])
            unusable = tf.reduce_any(drawn[..., None] == wanted[:, None], 2) | (owned.find(rows, drawn) < owned.count)
            items = tf.concat([items, tf.where(unusable, 0, drawn)], 1)
            hits = tf.reduce_any(items[..., None] == right[:, None], 2) & (items > 0)
            # The targets first, then a uniform sample of the rest.
            lots = tf.random.stateless_uniform(tf.shape(items), [asking[0], 0]) + tf.cast(hits, tf.float32)
            kept = tf.math.top_k(tf.where(items > 0, lots, -1.0), tf.minimum(options[0], tf.shape(items)[1])).indices
            items = top_k.take(items, kept)
            signals = self._signals(encoding, rows, items)
            return items, top_k.take(hits, kept), tf.cast(tf.round(tf.clip_by_value(signals, -63, 63) / UNIT), tf.int16)

        return in_chunks(chunk, model.capacity.queries, tf.range(tf.size(request.user)), drawn)
