"""`kith` on clicks: linear filters find candidates, and a small network reorders them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from features.core.graph import Graph
from models import scoring
from models.data.evidence import MEMORIES, Evidence
from models.data.problem import Problem
from models.framework import tf
from models.kith.filters import Filters, signal_count
from models.kith.matrices import ranking_tables
from models.kith.model import Kith
from models.kith.settings import RankingSettings
from models.layers import graphs, top_k
from models.layers.noise import Noise
from models.recommender import Explanation, Lesson, Prediction, Selector, Tables, as_tensors, strongest, traced

CELLS_AT_ONCE = 1 << 23  # users in a block times nodes: the size of each filter
STRAYS = 8  # random items in each list, which teach the network how to score those that are no candidates


class KithRanker(Kith):
    Settings = RankingSettings
    pairs_at_once, pairs_per_row = 32_768, 256

    def __init__(self, problem: Problem, settings: RankingSettings) -> None:
        item_signals = 2 + len(MEMORIES) * settings.forecasts(problem)
        super().__init__(problem, settings, signal_count(settings.without, item_signals), 1)
        self.users_at_once = int(np.clip(CELLS_AT_ONCE // (problem.users + problem.items), 16, 128))
        self._example_lists = traced(self._lists, reduce_retracing=True)

    def tables(self, view: Evidence) -> dict[str, Any]:
        return ranking_tables(view, self.settings)

    def forward(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        return self._predict(Filters(nodes, users, self.settings.without).signals(items))

    def shortlist(self, nodes: Tables, users: tf.Tensor, select: Selector) -> tuple[tf.Tensor, tf.Tensor]:
        filters = Filters(nodes, users, self.settings.without)
        items, _ = select(filters.retrieval())
        return items, self._predict(filters.signals(items)).score

    def _predict(self, signals: tf.Tensor) -> Prediction:
        return Prediction({"base": signals[..., 0], "network": self.network(signals)[..., 0]})

    def lessons(self) -> Iterator[tuple[Any, np.ndarray]]:
        """As many folds, and users of the last, as fill `lists`; then a like share of the held-out rows."""
        *folds, held_out = super().lessons()
        room, user = self.settings.lists, self.problem.rows.user
        for view, rows in folds:
            users = np.random.default_rng(0).permutation(np.unique(user[rows]))[:room]
            room -= len(users)
            yield view, rows[np.isin(user[rows], users)]
            if room < self.settings.lists / 5:  # too few to be worth another fold's tables
                break
        view, rows = held_out
        yield (
            view,
            rows[
                np.isin(user[rows], np.random.default_rng(0).permutation(np.unique(user[rows]))[: self.settings.lists])
            ],
        )

    def lesson(self, view: Evidence, rows: np.ndarray) -> Lesson:
        """A list for each user whose candidates hold one of their hidden rows."""
        _, examples = self._examples(view, self.tables(view), rows)
        kept = examples["label"].any(1)
        return Lesson({}, {name: column[kept] for name, column in examples.items()})

    def rehearsal(self, view: Evidence, tables: Tables, rows: np.ndarray) -> Callable[[], tuple[float, np.ndarray]]:
        """The validation users' signals are computed once too. Their likelihood is steadier than their recall."""
        items, examples = self._examples(view, tables, rows)
        lists = as_tensors(examples)

        @traced
        def judge() -> tuple[tf.Tensor, tf.Tensor]:
            scores = self._predict(lists["signals"]).score
            best, _ = top_k.ordered(items[:, :-STRAYS], scores[:, :-STRAYS], self.settings.k)
            return -tf.reduce_mean(_list_losses(scores, lists)), best

        return lambda: tuple(output.numpy() for output in judge())

    def _examples(self, view: Evidence, tables: Tables, rows: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The candidates of the rows' users, in the users' order, and what the network needs to learn from them."""
        problem, user, item = self.problem, self.problem.rows.user, self.problem.rows.item
        users, hidden = np.unique(user[rows], return_counts=True)
        known = Graph.of(problem.users, user[view.rows], item[view.rows])
        listed = np.bincount(item[view.rows], minlength=problem.items) > 0
        strays = np.random.default_rng(0).choice(np.flatnonzero(listed) if listed.any() else 1, (len(users), STRAYS))
        inputs = tables, known, top_k.unlisted(listed), users, strays.astype(np.int32)
        items, signals = (output.numpy() for output in self._example_lists(*as_tensors(inputs)))

        span = np.int64(problem.items)
        pairs = users[:, None] * span + items
        hits = np.isin(pairs, user[rows] * span + item[rows])
        present = items > 0
        present[:, -STRAYS:] &= ~hits[:, -STRAYS:] & ~np.isin(pairs[:, -STRAYS:], known.owner * span + known.target)
        # Recall weighs users equally and the likelihood weighs rows equally; the root lies between.
        label = (hits & present) / np.sqrt(hidden, dtype=np.float32)[:, None]
        return items, {"signals": signals, "label": label, "present": present}

    def _lists(self, nodes: Tables, known: Graph, unlisted: tf.Tensor, users: tf.Tensor, strays: tf.Tensor) -> Any:
        def chunk(users: tf.Tensor, strays: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            filters = Filters(nodes, users, self.settings.without)
            items, _ = top_k.best_items(
                filters.retrieval() + unlisted, graphs.edges_of(known, users), self.settings.candidates
            )
            items = tf.concat([items, strays], 1)
            return items, filters.signals(items)

        return scoring.in_chunks(chunk, self.users_at_once, users, strays)

    def example_losses(self, tables: Tables, batch: Tables, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
        loss = _list_losses(self._predict(batch["signals"]).score, batch)
        return loss, loss + self.penalty()

    def explain(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> Explanation:
        """Each friend's and item's weight in the filters, times the score's slope in that weight."""
        filters = Filters(nodes, users, self.settings.without)
        prediction = self._predict(filters.signals(items[:, None]))
        inputs = (filters.friend_cells, filters.friend_weights), (filters.item_cells, filters.item_weights)
        slopes = tf.gradients(prediction.score, [weights for _, weights in inputs], unconnected_gradients="zero")
        named = []
        for (cells, weights), slope in zip(inputs, slopes, strict=True):
            rows = (
                tf.RaggedTensor.from_value_rowids(values, cells[:, 1], tf.size(users), validate=False)
                for values in (cells[:, 0], weights * slope)
            )
            named.append(strongest(*(row.to_tensor() for row in rows)))
        (friends, from_friends), (own, from_items) = named
        parts = {name: part[:, 0] for name, part in prediction.parts.items()}
        return Explanation(parts, friends, own, {}, {"friend_weights": from_friends, "item_weights": from_items})


def _list_losses(scores: tf.Tensor, lists: Tables) -> tf.Tensor:
    return -tf.reduce_sum(lists["label"] * tf.nn.log_softmax(tf.where(lists["present"], scores, graphs.MASKED)), 1)
