"""From a request to a list: a query, retrieval, and the model's scores of the candidates."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from features.core.graph import Graph
from models.catalogue.shelf import Tests
from models.catalogue.stand_ins import in_model_items, mean_scores
from models.data.listing import listing_order
from models.data.problem import ABSENT
from models.data.requests import NOTHING, Request, UserTables, user_tables
from models.data.sizes import is_scanned
from models.data.view import View
from models.framework import tf
from models.layers import top_k
from models.layers.chunks import in_chunks
from models.query import Query, build_query, owned_cells
from models.recommender import Encoding, Explanation, Recommender
from models.retrieval.candidates import Allowed, added_candidates, pick_candidates
from models.retrieval.pools import Source
from models.tracing import as_tensors

CELLS_AT_ONCE = 3 << 19  # queries times catalogue: 6 MiB of scores, which stay in a CPU's cache
POOLS_AT_ONCE = 64  # queries of a large catalogue
WIDER = 2  # times the candidates, for a list with conditions: the sources rank poorly what is off the user's path


class Frozen(NamedTuple):
    """A model's encoding of one view, and what else its answers read."""

    encoding: Encoding
    users: UserTables = NOTHING
    unlisted: Any = NOTHING  # [I], `BARRED` for an item that no list may hold, else 0
    order: Any = NOTHING  # [I], see `listing_order`
    task: Any = NOTHING  # the task's own tables
    stand_ins: Any = NOTHING  # in an export, `Catalogue.stand_ins`: it and `unlisted` then cover the added items too


class Conditions(NamedTuple):
    """What each of `B` lists must satisfy."""

    k: tf.Tensor  # [B]
    excluded: tf.Tensor  # [B, X]
    repeats: tf.Tensor  # [B] bool, whether the items that the user likes may come back
    tests: Tests | None = None  # of the rows' `where`
    wider: Any = False  # [B] bool, whether the row has such conditions
    choices: Any = 0  # [B], the fewest candidates that the row needs, if that is more than its `k`


class Scored(NamedTuple):
    """Each `[B, N]`. Item 0 is padding."""

    items: tf.Tensor
    scores: tf.Tensor
    ratings: Any = NOTHING  # standardised, on the rating task

    def best(self, k: tf.Tensor | int) -> Scored:
        """Each row's `k` best, in order."""
        order, scores = top_k.ordered(
            tf.where(self.items > 0, tf.range(tf.shape(self.items)[1]) + 1, 0), self.scores, k
        )
        padded = tf.nest.map_structure(lambda column: tf.pad(column, [[0, 0], [1, 0]]), self)
        return padded.take(order)._replace(scores=scores)

    def cut(self, k: tf.Tensor) -> Scored:
        """Ordered lists, each with padding past its own `k [B]`."""
        items = top_k.first(self.items, k)
        return self._replace(items=items, scores=tf.where(items > 0, self.scores, top_k.BARRED))

    def take(self, columns: tf.Tensor) -> Scored:
        return tf.nest.map_structure(lambda table: top_k.take(table, columns), self)


class Retrieved(NamedTuple):
    sources: list[Source]
    rescore: Callable[[tf.Tensor], tuple[tf.Tensor, Any]]  # from items `[Q, N]` to their `Scored.scores` and `ratings`


class Scorer(ABC):
    """A model's answers on one task.

    Args:
        scale: The lowest and highest rating that an answer may hold.
    """

    def __init__(self, model: Recommender, scale: tuple[float, float] | None) -> None:
        self.model, self.problem, self.scale = model, model.problem, scale

    @property
    def candidates(self) -> int | None:
        """How many items are retrieved for a short list, or None if the source's scores are final."""
        return self.model.candidates

    def freeze(self, view: View, encoding: Encoding, owned: Graph | None, users: np.ndarray | None = None) -> Frozen:
        """Lists will leave out the items that a user has in `owned`, or without that in the view.

        Args:
            users: If given, only these will be asked about, which saves the time and memory of the others' tables.
        """
        tables = user_tables(view if users is None else view.only(users), owned, self.model.reading)
        order = listing_order(view.listed, view.count("items", view.roles != ABSENT))
        return Frozen(
            encoding, tables, *as_tensors((top_k.unlisted(view.listed), order, self.task_tables(view, encoding)))
        )

    @abstractmethod
    def task_tables(self, view: View, encoding: Encoding) -> Any: ...

    @abstractmethod
    def score(self, frozen: Frozen, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """`[B, N]`: the model's scores of a few stored `users [B]` with `items [B, N]`."""

    @abstractmethod
    def retrieve(self, frozen: Frozen, query: Query) -> Retrieved: ...

    @abstractmethod
    def explain(self, frozen: Frozen, users: tf.Tensor, items: tf.Tensor) -> tuple[tf.Tensor, Explanation]:
        """The scores of `users [B]` with `items [B]` as users see them, and their explanation in the same units."""

    @abstractmethod
    def shown(self, scores: tf.Tensor) -> tf.Tensor:
        """The model's scores as users see them."""

    def rated(self, scored: Scored) -> Scored:
        """Items with the model's own scores, and with their `ratings` if that is what the scores are."""
        return scored

    def score_rows(self, frozen: Frozen, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """`score` for any number of rows."""
        capacity = self.model.capacity
        size = tf.clip_by_value(capacity.pairs // tf.maximum(tf.shape(items)[1], 1), 1, capacity.queries)

        def chunk(users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
            return _of_any_items(frozen, partial(self.score, frozen, users), items)

        return in_chunks(chunk, size, users, items)

    def list_scores(self, frozen: Frozen, query: Query, items: tf.Tensor) -> tf.Tensor:
        """`[Q, N]`: the scores that `items` would have in the queries' lists."""
        return _of_any_items(frozen, self._retrieved(frozen, query).rescore, items)[0]

    def candidates_for(
        self, frozen: Frozen, request: Request, conditions: Conditions, also: tf.Tensor | None = None
    ) -> Scored:
        """Each row's candidates and their final scores, unordered: at least its `k`, where so many are allowed.

        The items of `also [B, N]` follow the candidates, allowed or not.
        """
        sources, rescore = self._retrieved(frozen, build_query(frozen.users.profiles, request, self.model.latest))
        sources = [source._replace(score=cache(source.score)) for source in sources]
        known, count = self.problem.items, conditions.k
        if self.candidates:
            count = tf.maximum(2 * count, min(self.candidates, known)) * tf.where(conditions.wider, WIDER, 1)
        count, fewest = tf.maximum(count, conditions.choices), tf.maximum(conditions.k, conditions.choices)
        owned = owned_cells(frozen.users.owned, request, conditions.repeats)
        barred = tf.concat([owned, top_k.cells(conditions.excluded)], 0)
        allowed = Allowed(known, frozen.unlisted, frozen.order, barred, conditions.tests)
        items = [pick_candidates(sources, count, allowed, fewest)]
        if tf.is_tensor(frozen.stand_ins):
            items.append(added_candidates(sources[-1], frozen.stand_ins, tf.maximum(count // 2, fewest), allowed))
        items = tf.concat(items if also is None else [*items, also], 1)
        return Scored(items, *_of_any_items(frozen, rescore, items))

    def _retrieved(self, frozen: Frozen, query: Query) -> Retrieved:
        return self.retrieve(
            frozen, in_model_items(frozen.stand_ins, query) if tf.is_tensor(frozen.stand_ins) else query
        )

    @property
    def lists_at_once(self) -> int:
        capacity = self.model.capacity
        by_pairs = capacity.pairs // self.candidates if self.candidates else capacity.queries
        by_cells = max(CELLS_AT_ONCE // self.problem.items, 32) if is_scanned(self.problem.items) else POOLS_AT_ONCE
        return max(1, min(by_cells, by_pairs, capacity.queries))


def _of_any_items(frozen: Frozen, score: Callable[[tf.Tensor], Any], items: tf.Tensor) -> Any:
    return mean_scores(frozen.stand_ins, score, items) if tf.is_tensor(frozen.stand_ins) else score(items)


def score_pairs(rows: Callable[..., tf.Tensor], width: int, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """`users [B]` with `items [B]`, through a `score_rows`.

    The pairs are sorted by user, so that few queries are built, and up to `width` pairs of one user share a row.
    """
    order = tf.argsort(users, stable=True)
    by_user = tf.gather(users, order)
    column = (tf.range(tf.size(users)) - tf.searchsorted(by_user, by_user)) % width
    cells = tf.stack([tf.cumsum(tf.cast(column == 0, tf.int32)) - 1, column], 1)
    row_users = tf.gather(by_user, tf.where(column == 0)[:, 0])
    shape = [tf.size(row_users), tf.maximum(tf.reduce_max(column), 0) + 1]
    scores = rows(row_users, tf.scatter_nd(cells, tf.gather(items, order), shape))
    return tf.gather(tf.gather_nd(scores, cells), tf.math.invert_permutation(order))
