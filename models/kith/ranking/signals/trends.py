"""What is rising now, overall and among the user's friends; an item's age; and the hours at which it is busy."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from models.data.neighbours import Neighbours, strongest_entries
from models.data.view import View
from models.framework import tf
from models.kith.ranking.clock import Clock, busy_now, clock_of
from models.kith.ranking.context import Context
from models.kith.ranking.neighbours import spread
from models.kith.ranking.signal import Features, Response, Signal, of_items, single
from models.kith.ranking.tables import Tables
from models.layers import top_k
from models.recommender import Source

SPANS = (0.002, 0.01, 0.05)  # as shares of the events
LATELY, WIDTH = 0.05, 32  # of a friend's items


class TrendTables(NamedTuple):
    columns: dict[str, Any]  # each [I]
    lately: Neighbours  # each user's latest items
    clock: Clock


class Trends(Signal):
    name = "recency"

    def applies(self) -> bool:
        return self.problem.dataset.timed

    def build(self, view: View, shared: Tables) -> TrendTables:
        log, items = view.event_log, self.problem.items
        columns = {
            f"trend_{span}": np.log1p(np.bincount(log.item, np.exp(-log.age / span) * log.first, items))
            for span in SPANS
        }
        oldest, newest = np.zeros(items), np.ones(items)
        np.maximum.at(oldest, log.item, log.age)
        np.minimum.at(newest, log.item, log.age)
        columns |= {"item_age": np.log(oldest + 0.003), "item_idle": np.log(newest + 0.001)}
        lately = sp.csr_array((np.exp(-log.age / LATELY), (log.user, log.item)), (self.problem.users, items)).sqrt()
        clock = clock_of(view, log.item, log.time, items)
        return TrendTables(single(columns), strongest_entries(lately, WIDTH), clock)

    def respond(self, tables: TrendTables, context: Context) -> Response:
        among_friends = spread(context.filters.friends, tables.lately, context.items)

        def features(rows: tf.Tensor, items: tf.Tensor) -> Features:
            friends = {"friends_lately": tf.math.log1p(100 * top_k.take(among_friends, items, rows))}
            return of_items(tables.columns, items) | friends | busy_now(tables.clock, context, rows, items, "item")

        def sources() -> list[Source]:
            return [Source(10 * among_friends + tables.columns[f"trend_{SPANS[1]}"], 0.25)]

        return Response(features, {}, sources)
