"""`kith` on clicks: linear filters find candidates, and a small network reorders them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from features.core.dataset import TRAIN
from features.core.graph import Graph
from models import scoring
from models.data.evidence import Evidence
from models.data.problem import Problem
from models.data.view import View
from models.framework import tf
from models.kith.filters import Filters
from models.kith.homophily import homophily
from models.kith.matrices import ranking_tables
from models.kith.model import Kith
from models.kith.settings import RankingSettings
from models.layers import graphs, top_k
from models.layers.noise import Noise
from models.recommender import Explanation, Lesson, Prediction, Selector, Tables, strongest
from models.tracing import any_length, as_tensors, traced

CELLS_AT_ONCE = 1 << 21  # users in a block times nodes, which sets the size of each filter
STRAYS = 8  # random items in each list, which teach the network how to score those that are no candidates


class KithRanker(Kith):
    Settings = RankingSettings
    pairs_at_once, pairs_per_row = 32_768, 128

    def __init__(self, problem: Problem, settings: RankingSettings) -> None:
        view = View(problem, problem.dataset.train_view)
        alike = homophily(view)
        tables = as_tensors(ranking_tables(view, settings, alike))
        nobody = tf.zeros([1], tf.int32)
        filters = Filters(tables, nobody, settings.without)
        signals = *filters.signals(nobody[None]), *tables["item_signals"], *_of_users(tables, nobody, filters)
        super().__init__(problem, settings, tables, signals, 1)
        self.homophily = alike
        self.users_at_once = int(np.clip(CELLS_AT_ONCE // (problem.users + problem.items), 8, 128))
        self._example_lists = any_length(self._lists)

    def new_tables(self, view: Evidence) -> dict[str, Any]:
        return ranking_tables(view, self.settings, self.homophily)

    def forward(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        return self._predict(self._signals(nodes, users, items, Filters(nodes, users, self.settings.without)))

    def shortlist(self, nodes: Tables, users: tf.Tensor, select: Selector) -> tuple[tf.Tensor, tf.Tensor]:
        filters = Filters(nodes, users, self.settings.without)
        items, _ = select(filters.retrieval())
        return items, self._predict(self._signals(nodes, users, items, filters)).score

    def _signals(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, filters: Filters) -> tf.Tensor:
        """`[B, N, signals]`: the filters' responses, compressed; then what describes the item, and the user."""
        responses = tf.stack(list(filters.signals(items).values()), 2)
        of_item = {name: tf.gather(table, items) for name, table in nodes["item_signals"].items()}
        of_item, of_user = (
            tf.stack([named[name] for name in self.signal_names if name in named], -1)
            for named in (of_item, _of_users(nodes, users, filters))
        )
        of_user = tf.gather(of_user, tf.range(tf.size(users))[:, None] + tf.zeros_like(items))
        return tf.concat([tf.sign(responses) * tf.math.log1p(tf.abs(responses)), of_item, of_user], 2)

    def _predict(self, signals: tf.Tensor) -> Prediction:
        return Prediction({"base": signals[..., 0], "network": self.network(signals)[..., 0]})

    def examples(self, rows: np.ndarray) -> tuple[np.ndarray, int]:
        """On small data a fold's tables are cheap, so more folds are worth their time."""
        affordable = int(np.clip(1.5e9 / len(self.problem.split(TRAIN)), 7000, 20_000))
        return self.problem.rows.user[rows], self.settings.lists or affordable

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
        inputs = {**tables, "unlisted": top_k.unlisted(listed)}, known, users, strays.astype(np.int32)
        items, signals = (output.numpy() for output in self._example_lists(*inputs))

        span = np.int64(problem.items)
        pairs = users[:, None] * span + items
        hits = np.isin(pairs, user[rows] * span + item[rows])
        present = items > 0
        present[:, -STRAYS:] &= ~hits[:, -STRAYS:] & ~np.isin(pairs[:, -STRAYS:], known.owner * span + known.target)
        # Recall weighs users equally and the likelihood weighs rows equally; the root lies between.
        label = (hits & present) / np.sqrt(hidden, dtype=np.float32)[:, None]
        return items, {"signals": signals, "label": label, "present": present}

    def _lists(self, nodes: Tables, known: Graph, users: tf.Tensor, strays: tf.Tensor) -> Any:
        def chunk(users: tf.Tensor, strays: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            filters = Filters(nodes, users, self.settings.without)
            items, _ = top_k.best_items(
                filters.retrieval() + nodes["unlisted"], graphs.edges_of(known, users), self.settings.candidates
            )
            items = tf.concat([items, strays], 1)
            return items, self._signals(nodes, users, items, filters)

        return scoring.in_chunks(chunk, self.users_at_once, users, strays)

    def example_losses(self, nodes: Tables, batch: Tables, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
        loss = _list_losses(self._predict(batch["signals"]).score, batch)
        return loss, loss

    def explain(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> Explanation:
        """Each friend's and item's weight in the filters, times the score's slope in that weight."""
        filters = Filters(nodes, users, self.settings.without)
        prediction = self._predict(self._signals(nodes, users, items[:, None], filters))
        crowds = filters.friends, filters.items
        slopes = tf.gradients(prediction.score, [crowd.weights for crowd in crowds], unconnected_gradients="zero")
        named = []
        for crowd, slope in zip(crowds, slopes, strict=True):
            rows = (
                tf.RaggedTensor.from_value_rowids(values, crowd.rows, crowd.size, validate=False)
                for values in (crowd.nodes, crowd.weights * slope)
            )
            named.append(strongest(*(row.to_tensor() for row in rows)))
        (friends, from_friends), (own, from_items) = named
        parts = {name: part[:, 0] for name, part in prediction.parts.items()}
        return Explanation(parts, friends, own, {}, {"friend_weights": from_friends, "item_weights": from_items})

    def summary(self, nodes: Tables) -> dict[str, Any]:
        return {"homophily": self.homophily}


def _of_users(nodes: Tables, users: tf.Tensor, filters: Filters) -> dict[str, tf.Tensor]:
    sizes = {f"{name}_size": tf.math.log(size) for name, size in filters.sizes().items()}
    return {name: tf.gather(table, users) for name, table in nodes["user_signals"].items()} | sizes


def _list_losses(scores: tf.Tensor, lists: Tables) -> tf.Tensor:
    return -tf.reduce_sum(lists["label"] * tf.nn.log_softmax(tf.where(lists["present"], scores, graphs.MASKED)), 1)
