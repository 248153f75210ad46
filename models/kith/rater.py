"""`kith` on ratings: a distribution over the scale, from signals that leave the target out."""

from typing import Any

import numpy as np

from features.core.dataset import TRAIN
from models import scoring
from models.data.evidence import Evidence
from models.data.problem import Problem
from models.data.view import View
from models.framework import tf
from models.kith.factors import CIRCLE_SHRINKAGE, FACTOR_RIDGE, OPINION_SHRINKAGE
from models.kith.model import Kith
from models.kith.settings import RatingSettings
from models.kith.statistics import rating_tables
from models.layers import graphs
from models.layers.noise import Noise
from models.layers.products import bias_base, dot
from models.recommender import Explanation, Lesson, Prediction, Tables, strongest
from models.tasks import losses
from models.tracing import any_length, as_tensors

MAX_LEVELS = 21
MAX_EXAMPLES = 1_500_000  # which bounds the memory of their signals
LIKELIHOOD_WEIGHT = 0.5  # of the distribution's cross-entropy, beside the mean's squared error
FORECAST_RIDGE = 10  # times the ridge: all of a user's rows in a forecast share their signals, so they teach less
PRODUCTS = {  # signal: a user's table, and an item's
    "affinity": ("user_taste", "item_taste"),
    "own_opinions": ("user_opinions", "item_taste"),
    "own_factors": ("user_factors", "item_factors"),
    "peer_opinions": ("user_taste", "item_opinions"),
    "circle_opinions": ("circle_opinions", "item_taste"),
    "circle_factors": ("circle_factors", "item_factors"),
    "user_response": ("user_slope", "item_bias"),
    "item_response": ("user_bias", "item_slope"),
}
Signals = dict[str, tf.Tensor]  # each [B, N, columns]


class KithRater(Kith):
    Settings = RatingSettings
    pairs_at_once = 16_384

    def __init__(self, problem: Problem, settings: RatingSettings) -> None:
        tables, columns = rating_tables(View(problem, problem.dataset.train_view), settings)
        products = tuple(name for name, (table, _) in PRODUCTS.items() if table in tables)
        labels = problem.labels[problem.split(TRAIN)]
        levels = np.unique(labels)
        levels = (
            levels if len(levels) <= MAX_LEVELS else np.linspace(levels[0], levels[-1], MAX_LEVELS, dtype=np.float32)
        )
        signals = "base", "friends_who_rated", "friends_residual", *products, *columns
        super().__init__(problem, settings, as_tensors(tables), signals, len(levels))
        self.levels, self.products = levels, products
        # The levels' overall shares, tilted by the biases' prediction, start about as well as the biases.
        shares = np.histogram(labels, np.r_[-np.inf, (levels[1:] + levels[:-1]) / 2, np.inf])[0] + 1.0
        slope = levels / max(labels.var(), 0.1)
        self.offset, self.slope = (self.add_weight(name, levels.shape) for name in ("offset", "slope"))
        self.offset.assign((np.log(shares) - labels.mean() * slope).astype(np.float32))
        self.slope.assign(slope)
        self._example_signals = any_length(self._pair_signals)

    def new_tables(self, view: Evidence) -> dict[str, Any]:
        return rating_tables(view, self.settings)[0]

    def encode(self, tables: Tables, noise: Noise | None = None) -> Tables:
        queries, keys = [tf.ones_like(tables["user_base"])[:, None]], [tables["item_base"][:, None]]
        if "own_factors" in self.products:
            queries.append(tables["user_factors"] + tables["circle_factors"])
            keys.append(tables["item_factors"])
        return {**tables, "queries": tf.concat(queries, 1), "keys": tf.concat(keys, 1)}

    def forward(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        signals = self.signals(nodes, users, items)
        chances = tf.nn.softmax(self._logits(_joined(signals)))
        estimate = tf.reduce_sum(chances * self.levels, -1)
        if self.settings.median:
            below = tf.reduce_sum(tf.cast(tf.cumsum(chances, -1)[..., :-1] < 0.5, tf.int32), -1)
            estimate += self.settings.median * (tf.gather(self.levels, below) - estimate)
        base = signals["base"][..., 0]
        return Prediction({"base": base, "network": estimate - base}, signals)

    def signals(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> Signals:
        pair, _, weight, residual = self._friends_who_rated(nodes, users, items)
        sums = tf.math.unsorted_segment_sum(tf.stack([weight, weight * residual], 1), pair, tf.size(items))
        mass, total = tf.split(tf.reshape(sums, [tf.shape(items)[0], tf.shape(items)[1], 2]), 2, 2)
        return {
            "base": bias_base(nodes, users, items)[..., None],
            "friends_who_rated": tf.math.log1p(mass),
            "friends_residual": total / (mass + CIRCLE_SHRINKAGE),
            **{name: dot(nodes, users, items, *PRODUCTS[name])[..., None] for name in self.products},
            "user": tf.gather(nodes["user_signals"], users[:, None] + tf.zeros_like(items)),
            "item": tf.gather(nodes["item_signals"], items),
        }

    def _friends_who_rated(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """For each friend who rated a pair's item: the pair's flat position, the link's, its weight, and the residual.

        It walks the shorter of the user's circle and the item's raters, and searches the longer.
        """
        people, (keys,) = nodes["people"], nodes["people_keys"]
        circle = tf.reshape(users[:, None] + tf.zeros_like(items), [-1])
        raters = tf.reshape(items, [-1]) + self.problem.users
        by_circle = tf.gather(people.count, circle) <= tf.gather(people.count, raters)
        pair, walked = graphs.edge_positions(people, tf.where(by_circle, circle, raters))
        friend, searched = tf.gather(people.target, walked), tf.gather(tf.where(by_circle, raters, circle), pair)
        wanted = tf.cast(searched, tf.int64) * self.problem.users + tf.cast(friend, tf.int64)
        found = tf.searchsorted(keys, wanted)
        hits = tf.where(tf.gather(keys, found) == wanted)[:, 0]
        pair, walked, found = (tf.gather(column, hits) for column in (pair, walked, found))
        by_circle = tf.gather(by_circle, pair)
        edges = tf.where(by_circle, walked, found), tf.where(by_circle, found, walked)
        return pair, edges[0], *(tf.gather(people.values, edge)[:, 0] for edge in edges)

    def _logits(self, signals: tf.Tensor) -> tf.Tensor:
        return self.network(signals) + self.offset + signals[..., :1] * self.slope

    def examples(self, rows: np.ndarray) -> tuple[np.ndarray, int]:
        return rows, MAX_EXAMPLES

    def lesson(self, view: Evidence, rows: np.ndarray) -> Lesson:
        problem = self.problem
        signals = self._example_signals(self.tables(view), problem.rows.user[rows], problem.rows.item[rows])
        return Lesson({}, {"signals": signals.numpy(), "label": problem.labels[rows]})

    def _pair_signals(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return scoring.in_chunks(
            lambda *pairs: _joined(self.signals(nodes, *pairs)), self.pairs_at_once, users, items[:, None]
        )

    def example_losses(self, nodes: Tables, batch: Tables, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
        logs = tf.nn.log_softmax(self._logits(batch["signals"])[:, 0])
        error = losses.squared_error(batch["label"], tf.reduce_sum(tf.exp(logs) * self.levels, 1))
        nearest = tf.one_hot(tf.argmin(tf.abs(batch["label"][:, None] - self.levels), 1), len(self.levels))
        return error, error - LIKELIHOOD_WEIGHT * tf.reduce_sum(nearest * logs, 1)

    def penalty(self) -> tf.Tensor:
        return super().penalty() * (FORECAST_RIDGE if self.settings.forecasts(self.problem) else 1)

    def explain(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> Explanation:
        """A friend's or item's share of each signal that is a sum over them, times the mean's slope in that signal."""
        parts, signals = self.forward(nodes, users, items[:, None])
        mean = tf.reduce_sum(tf.nn.softmax(self._logits(_joined(signals))) * self.levels)
        slopes = {
            name: slope[:, 0, :1]
            for name, slope in zip(signals, tf.gradients(mean, list(signals.values())), strict=True)
        }

        history, circle = (graphs.all_neighbours(nodes[name], users) for name in ("history", "people"))
        residual = tf.gather(nodes["history"].values, history.edges)[..., 0] * history.present
        count = tf.reduce_sum(history.present, 1, keepdims=True)
        bias = tf.gather(nodes["user_signals"], users)[:, :1]
        from_items = (slopes["base"] + slopes["user"]) * (residual + bias) / (count + float(self.problem.ridges[0, 0]))

        pair, link, weight, opinion = self._friends_who_rated(nodes, users, items[:, None])
        cells = tf.stack([pair, link - tf.gather(tf.gather(nodes["people"].start, users), pair)], 1)
        from_friends = tf.scatter_nd(cells, weight * opinion, tf.shape(circle.nodes))
        from_friends *= slopes["friends_residual"] / (
            tf.math.expm1(signals["friends_who_rated"][:, 0]) + CIRCLE_SHRINKAGE
        )

        if "own_factors" in self.products:
            weights = tf.gather(nodes["people"].values, circle.edges)[..., 0] * circle.present
            weights /= tf.reduce_sum(weights, 1, keepdims=True) + CIRCLE_SHRINKAGE
            # At the ridge solution, a user's factors are their items' factors weighted by what stays unexplained.
            unexplained = residual - dot(nodes, users, history.nodes, "user_factors", "item_factors")
            shares = {"opinions": residual / (count + OPINION_SHRINKAGE), "factors": unexplained / FACTOR_RIDGE}
            for kind, share in shares.items():
                user_table, item_table = PRODUCTS[f"own_{kind}"]
                from_items += slopes[f"own_{kind}"] * share * dot(nodes, items, history.nodes, item_table, item_table)
                from_friends += (
                    slopes[f"circle_{kind}"] * weights * dot(nodes, items, circle.nodes, item_table, user_table)
                )
        (friends, from_friends), (own, from_items) = (
            strongest(circle.nodes, from_friends),
            strongest(history.nodes, from_items),
        )
        terms = {"friend_weights": from_friends, "item_weights": from_items}
        return Explanation({name: part[:, 0] for name, part in parts.items()}, friends, own, {}, terms)


def _joined(signals: Tables) -> tf.Tensor:
    return tf.concat(list(signals.values()), 2)
