"""`kith` on ratings: a distribution over the scale, from signals that leave the target out."""

from typing import Any, NamedTuple

import numpy as np

from features.core.dataset import TRAIN
from models.data.folds import Fold
from models.data.problem import Problem
from models.data.view import View
from models.framework import tf
from models.heads import losses
from models.kith.network import SignalNetwork
from models.kith.rating.attributes import effect_sums
from models.kith.rating.factors import CIRCLE_SHRINKAGE, FACTOR_RIDGE, OPINION_SHRINKAGE
from models.kith.rating.levels import level_labels, rating_levels
from models.kith.rating.tables import Tables, rating_tables
from models.kith.settings import RatingSettings
from models.labels import LabelledAxis
from models.layers import graphs
from models.layers.chunks import in_chunks
from models.layers.noise import Noise
from models.layers.products import bias_sum, dot
from models.recommender import Capacity, Encoding, Explanation, Prediction, strongest
from models.tasks.metrics import sample
from models.tracing import any_length, as_tensors
from models.trainable import Losses

MOST_EXAMPLES = 1_500_000  # which bounds the memory of their signals
LIKELIHOOD_WEIGHT = 0.5  # of the distribution's cross-entropy, beside the mean's squared error
TIMED_RIDGE = 10  # times the ridge: all of a user's rows in a slice of time share their signals, so they teach less
PRODUCTS = {  # signal: a user's table among the `Factors`, and an item's
    "affinity": ("user_taste", "item_taste"),
    "own_opinions": ("user_opinions", "item_taste"),
    "own_factors": ("user_factors", "item_factors"),
    "peer_opinions": ("user_taste", "item_opinions"),
    "circle_opinions": ("circle_opinions", "item_taste"),
    "circle_factors": ("circle_factors", "item_factors"),
}
Signals = dict[str, tf.Tensor]  # each [B, N, columns]


class RatedPairs(NamedTuple):
    signals: Any  # [B, 1, signals]
    label: Any  # [B]


class Kith(SignalNetwork):
    Settings = RatingSettings
    capacity = Capacity(pairs=16_384)

    def __init__(self, problem: Problem, settings: RatingSettings) -> None:
        tables, columns = rating_tables(View(problem, problem.dataset.train_view), settings)
        of_pair = [
            *(PRODUCTS if tables.factors else ()),
            *(("user_response", "item_response") * bool(tables.responses)),
            *sorted(tables.effects),
        ]
        ratings = problem.rows.rating[problem.split(TRAIN)]
        labels, levels = problem.standardised(ratings), problem.standardised(rating_levels(ratings))
        signals = "base", "friends_who_rated", "friends_residual", *of_pair, *columns
        super().__init__(problem, settings, signals, len(levels))
        train_tables = as_tensors(tables)
        self._train_tables = lambda: train_tables  # Keras would wrap each record that an attribute holds
        self.levels, self.level_labels = levels, level_labels(ratings)
        # The levels' overall shares, tilted by the biases' prediction, start about as well as the biases.
        shares = np.histogram(labels, np.r_[-np.inf, (levels[1:] + levels[:-1]) / 2, np.inf])[0] + 1.0
        slope = levels / max(labels.var(), 0.1)
        self.offset, self.slope = (self.add_weight(name, levels.shape) for name in ("offset", "slope"))
        self.offset.assign((np.log(shares) - labels.mean() * slope).astype(np.float32))
        self.slope.assign(slope)
        self._example_signals = any_length(self._pair_signals)

    def tables(self, view: View) -> Tables:
        return self._train_tables() if view.index == view.dataset.train_view else self.build_tables(view)

    def build_tables(self, view: View) -> Tables:
        return rating_tables(view, self.settings)[0]

    def forward(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        signals = self._signals(encoding.nodes, rows, items)
        chances = tf.nn.softmax(self._logits(_joined(signals)))
        estimate = tf.reduce_sum(chances * self.levels, -1)
        if self.settings.median:
            below = tf.reduce_sum(tf.cast(tf.cumsum(chances, -1)[..., :-1] < 0.5, tf.int32), -1)
            estimate += self.settings.median * (tf.gather(self.levels, below) - estimate)
        base = signals["base"][..., 0]
        return Prediction({"base": base, "network": estimate - base}, signals)

    def _signals(self, tables: Tables, users: tf.Tensor, items: tf.Tensor) -> Signals:
        pair, _, weight, residual = self._friends_who_rated(tables, users, items)
        sums = tf.math.unsorted_segment_sum(tf.stack([weight, weight * residual], 1), pair, tf.size(items))
        mass, total = tf.split(tf.reshape(sums, [tf.shape(items)[0], tf.shape(items)[1], 2]), 2, 2)
        each_user = users[:, None] + tf.zeros_like(items)
        user, item = tf.gather(tables.user_signals, each_user), tf.gather(tables.item_signals, items)
        signals = {
            "base": bias_sum(tables.biases, users, items)[..., None],
            "friends_who_rated": tf.math.log1p(mass),
            "friends_residual": total / (mass + CIRCLE_SHRINKAGE),
        }
        if tables.factors:
            signals |= {name: _product(tables, *sides, users, items)[..., None] for name, sides in PRODUCTS.items()}
        if tables.responses:  # each side's response, times the other side's bias
            signals["user_response"] = tf.gather(tables.responses.user, each_user)[..., None] * item[..., :1]
            signals["item_response"] = tf.gather(tables.responses.item, items)[..., None] * user[..., :1]
        signals |= {name: effect_sums(tables.effects[name], users, items) for name in sorted(tables.effects)}
        return signals | {"user": user, "item": item}

    def _friends_who_rated(self, tables: Tables, users: tf.Tensor, items: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """For each friend who rated a pair's item: the pair's flat position, the link's, its weight, and the residual.

        It walks the shorter of the user's circle and the item's raters, and searches the longer.
        """
        people, keys = tables.people, tables.people_keys.values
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

    @property
    def most_examples(self) -> int:
        return MOST_EXAMPLES

    def fold_examples(self, fold: Fold, most: int) -> tuple[RatedPairs, int, int]:
        problem, rows = self.problem, fold.rows[sample(fold.rows, most)[0]]
        signals = self._example_signals(self.tables(fold.view()), problem.rows.user[rows], problem.rows.item[rows])
        return RatedPairs(signals.numpy(), problem.labels[rows]), len(rows), len(rows)

    def _pair_signals(self, tables: Tables, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return in_chunks(
            lambda *pairs: _joined(self._signals(tables, *pairs)), self.capacity.pairs, users, items[:, None]
        )

    def example_losses(self, encoded: Any, examples: RatedPairs, noise: Noise) -> Losses:
        logs = tf.nn.log_softmax(self._logits(examples.signals)[:, 0])
        error = losses.squared_error(examples.label, tf.reduce_sum(tf.exp(logs) * self.levels, 1))
        nearest = tf.one_hot(tf.argmin(tf.abs(examples.label[:, None] - self.levels), 1), len(self.levels))
        return Losses(error, error - LIKELIHOOD_WEIGHT * tf.reduce_sum(nearest * logs, 1))

    def penalty(self) -> tf.Tensor:
        return super().penalty() * (TIMED_RIDGE if self.settings.uses_time(self.problem) else 1)

    def labelled_axes(self) -> list[LabelledAxis]:
        output, labels = self.output_layer, tuple(self.level_labels)
        vectors = (LabelledAxis(weight, "levels", labels=labels) for weight in (output.bias, self.offset, self.slope))
        return [*super().labelled_axes(), LabelledAxis(output.kernel, "levels", 1, True, labels), *vectors]

    def explain(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor) -> Explanation:
        """A friend's or item's share of each signal that is a sum over them, times the mean's gradient in it."""
        tables, users = encoding.nodes, rows
        parts, signals = self.forward(encoding, users, items[:, None])
        mean = tf.reduce_sum(tf.nn.softmax(self._logits(_joined(signals))) * self.levels)
        found = tf.gradients(mean, list(signals.values()))
        gradients = {name: gradient[:, 0, :1] for name, gradient in zip(signals, found, strict=True)}

        history, circle = (graphs.all_neighbours(graph, users) for graph in (tables.history, tables.people))
        residual = tf.gather(tables.history.values, history.edges)[..., 0] * history.present
        count = tf.reduce_sum(history.present, 1, keepdims=True)
        bias, ridge = signals["user"][:, 0, :1], float(self.problem.ridges[0, 0])
        from_items = (gradients["base"] + gradients["user"]) * (residual + bias) / (count + ridge)

        pair, link, weight, opinion = self._friends_who_rated(tables, users, items[:, None])
        cells = tf.stack([pair, link - tf.gather(tf.gather(tables.people.start, users), pair)], 1)
        mass = tf.math.expm1(signals["friends_who_rated"][:, 0]) + CIRCLE_SHRINKAGE
        from_friends = (
            tf.scatter_nd(cells, weight * opinion, tf.shape(circle.nodes)) * gradients["friends_residual"] / mass
        )

        if tables.factors:
            weights = tf.gather(tables.people.values, circle.edges)[..., 0] * circle.present
            weights /= tf.reduce_sum(weights, 1, keepdims=True) + CIRCLE_SHRINKAGE
            # At the ridge solution, a user's factors are their items' factors weighted by what stays unexplained.
            unexplained = residual - _product(tables, "user_factors", "item_factors", users, history.nodes)
            shares = {"opinions": residual / (count + OPINION_SHRINKAGE), "factors": unexplained / FACTOR_RIDGE}
            for kind, share in shares.items():
                of_user, of_item = PRODUCTS[f"own_{kind}"]
                from_items += (
                    gradients[f"own_{kind}"] * share * _product(tables, of_item, of_item, items, history.nodes)
                )
                alike = _product(tables, of_item, of_user, items, circle.nodes)
                from_friends += gradients[f"circle_{kind}"] * weights * alike
        friends, from_friends = strongest(circle.nodes, from_friends)
        own, from_items = strongest(history.nodes, from_items)
        terms = {"friend_weights": from_friends, "item_weights": from_items}
        return Explanation({name: part[:, 0] for name, part in parts.items()}, friends, own, {}, terms)


def _product(tables: Tables, left: str, right: str, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    return dot(getattr(tables.factors, left), getattr(tables.factors, right), rows, columns)


def _joined(signals: Signals) -> tf.Tensor:
    return tf.concat(list(signals.values()), 2)
