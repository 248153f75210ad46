"""What the groups of signals share about `Q` queries: their latest events, and common ways to read them."""

from collections.abc import Callable, Mapping
from functools import cached_property

from features.core.dataset import NEGATIVE
from models.data.taste import RIDGE
from models.data.view import ROLE, TIME
from models.framework import tf
from models.kith.ranking.filters import Filters
from models.kith.ranking.tables import Tables
from models.layers.edges import Edges
from models.layers.reach import Distinct, Sums
from models.layers.walks import WeightedNodes
from models.query import Query

LOG_LENGTH = 512  # of a user's latest events, the signals read this many
# How fast an event's weight fades with each later event, and how many events then count.
FADINGS = {"last": (0.0, 1), "latest": (0.5, 6), "recent": (0.9, 24)}


class Context:
    def __init__(self, shared: Tables, query: Query, filters: Filters) -> None:
        self.shared, self.query, self.filters = shared, query, filters
        self.items = shared.item_scale.shape[0]

    @cached_property
    def log(self) -> Edges:
        """Each query's latest events but the negatives, most recent first."""
        events = Edges.all(self.query.log).first(LOG_LENGTH)
        return events.where(events.values[:, ROLE] != NEGATIVE)

    @cached_property
    def later(self) -> tf.Tensor:
        """`[E]`: how many of the query's events came after each one of the `log`."""
        return tf.cast(self.log.ranks(), tf.float32)

    @cached_property
    def ages(self) -> tf.Tensor:
        """`[E]`: the seconds from each event of the `log` to its query's moment."""
        return tf.maximum(tf.gather(self.query.now, self.log.owner) - self.log.values[:, TIME], 0)

    def of_event(self, values: tf.Tensor, later: int = 0) -> tf.Tensor:
        """`[Q]`: the entry of `values [E]` for the event that has so many after it, or 0 if there is none."""
        return self.log.total(values * tf.cast(self.later == later, values.dtype))

    @cached_property
    def live(self) -> tf.Tensor:
        """`[Q]`: 1 where the query asks for its next event, and 0 where it names no moment and so means days ahead."""
        just_now = self.of_event(tf.cast(self.ages == 0, tf.float32)) > 0
        return tf.cast((self.query.now > 0) | just_now, tf.float32)

    def weighted(self, weights: tf.Tensor) -> WeightedNodes:
        """The items of the events of the `log` whose `weights [E]` are not zero."""
        kept = tf.where(weights != 0)[:, 0]
        events = self.log.take(kept)
        return WeightedNodes(events.size, events.owner, events.target, tf.gather(weights, kept))

    @cached_property
    def faded(self) -> dict[str, WeightedNodes]:
        """The latest items, under each of the `FADINGS`. A query's weights sum to 1."""
        return {
            name: self.weighted(tf.where(self.later < count, rate**self.later, 0.0)).shares()
            for name, (rate, count) in FADINGS.items()
        }

    @cached_property
    def latest_of_recent(self) -> tf.Tensor:
        """For each of the `faded` recent items, its weight among the latest."""
        recent, (rate, count) = self.faded["recent"], FADINGS["latest"]
        later = tf.cast(Edges(*recent).ranks(), tf.float32)
        return recent._replace(weights=tf.where(later < count, rate**later, 0.0)).shares().weights

    def liked(self, count: int) -> WeightedNodes:
        """Each query's latest `count` distinct items. A query's weights are equal, and sum to 1."""
        own = Edges.all(self.query.history).first(count)
        return WeightedNodes(own.size, own.owner, own.target, tf.ones_like(own.owner, tf.float32)).shares()

    def low_rank(self, start: WeightedNodes) -> tf.Tensor:
        """`[Q, rank]`: the low-rank filter's query for these items, scaled to a response of unit size."""
        shared = self.shared
        scaled = start._replace(weights=start.weights * tf.gather(shared.item_scale, start.nodes))
        taste = scaled.summed(shared.item_axes.rows) / (shared.power + RIDGE)
        return taste / self.filters.size(taste)[:, None]

    def own(self, values: Mapping[str, tf.Tensor]) -> Callable[[tf.Tensor, tf.Tensor], dict[str, tf.Tensor]]:
        """A function from `rows [B]` and `items [B, N]` to each of `values [E]`, summed over that query and item."""
        pairs = self._pairs
        sums = tf.math.unsorted_segment_sum(tf.stack(list(values.values()), 1), pairs.numbers, pairs.count + 1)

        def read(rows: tf.Tensor, items: tf.Tensor) -> dict[str, tf.Tensor]:
            found = tf.transpose(tf.gather(sums, pairs.find(rows, items)), [2, 0, 1])
            return dict(zip(values, tf.unstack(found, len(values)), strict=True))

        return read

    @cached_property
    def _pairs(self) -> Distinct:
        return Distinct(self.log.owner, self.log.target)

    def own_sums(self, values: tf.Tensor) -> Sums:
        """`values [E]` of the `log`, summed over each query and item."""
        return WeightedNodes(*self.log[:3], values).sums(self.items)
