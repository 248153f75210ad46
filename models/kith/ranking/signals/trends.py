"""What is rising now, overall and among the user's friends; an item's age; and the hours at which it is busy."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from models.data.neighbours import Neighbours, strongest_entries
from models.data.sums import totals
from models.data.view import View
from models.framework import tf
from models.kith.ranking.clock import Clock, busy_now, clock_of, item_counts
from models.kith.ranking.context import Context
from models.kith.ranking.neighbours import spread, to_spread
from models.kith.ranking.signal import Features, Response, Signal, of_items, single
from models.kith.ranking.tables import Tables
from models.retrieval.pools import Pool, Source, highest, leading

SPANS = (0.002, 0.01, 0.05)  # as shares of the events
TREND = f"trend_{SPANS[1]}"  # the one that finds candidates
LATELY, WIDTH = 0.05, 32  # of a friend's items


class TrendTables(NamedTuple):
    columns: dict[str, Any]  # each [I]
    lately: Neighbours  # each user's latest items
    clock: Clock
    rising: Any  # the items of the highest trend


class Trends(Signal):
    name = "recency"

    def applies(self) -> bool:
        return self.problem.dataset.timed

    def build(self, view: View, shared: Tables) -> TrendTables:
        log, items = view.event_log, self.problem.items
        columns = {
            f"trend_{span}": np.log1p(totals(log.item, np.exp(-log.age / span) * log.first, items)) for span in SPANS
        }
        oldest, newest = np.zeros(items, np.float32), np.ones(items, np.float32)
        np.maximum.at(oldest, log.item, log.age)
        np.minimum.at(newest, log.item, log.age)
        columns |= {"item_age": np.log(oldest + 0.003), "item_idle": np.log(newest + 0.001)}
        ends = np.searchsorted(log.user, np.arange(self.problem.users + 1, dtype=np.int32)).astype(np.int32)
        lately = sp.csr_array((np.exp(-log.age / LATELY), log.item.copy(), ends), (self.problem.users, items))
        lately.sum_duplicates()
        np.sqrt(lately.data, out=lately.data)
        clock = clock_of(view, item_counts(view))
        return TrendTables(single(columns), to_spread(strongest_entries(lately, WIDTH)), clock, highest(columns[TREND]))

    def respond(self, tables: TrendTables, context: Context) -> Response:
        among_friends = spread(context.filters.friends, tables.lately, context.items)

        def features(rows: tf.Tensor, items: tf.Tensor) -> Features:
            friends = {"friends_lately": tf.math.log1p(100 * among_friends.at(rows, items))}
            return of_items(tables.columns, items) | friends | busy_now(tables.clock, context, rows, items, "item")

        def score(pool: Pool) -> tf.Tensor:
            return 10 * pool.sums(among_friends) + pool.column(tables.columns[TREND])

        def propose(count: tf.Tensor) -> list[tf.Tensor]:
            return [among_friends.best(count), leading(tables.rising, count)]

        return Response(features, {}, lambda: [Source(score, propose, 0.25)])
