"""Each type of event on its own: the user's events on the item, their taste by that type, and the item's count."""

from typing import Any, NamedTuple

import numpy as np

from features.core.dataset import EVIDENCE, GOAL, NEGATIVE, TRAIN
from models.data.neighbours import Neighbours
from models.data.problem import Problem
from models.data.view import ROLE, TYPE, View
from models.framework import tf
from models.kith.ranking.context import Context
from models.kith.ranking.neighbours import shared_users, spread
from models.kith.ranking.signal import Features, Response, Signal, compressed, of_items, single
from models.kith.ranking.tables import Tables
from models.layers.edges import Edges
from models.layers.products import products
from models.layers.walks import WeightedNodes
from models.retrieval.pools import Source, summed

MOST_TYPES = 6  # the commonest


class TypeTables(NamedTuple):
    columns: dict[str, Any]  # each [I]
    goals_with: Neighbours  # the goals of the users who have any event on an item


class EventTypes(Signal):
    name = "event_types"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        events, types = problem.dataset.events, problem.dataset.event_types
        count = np.bincount(events.type[events.split == TRAIN], minlength=len(types.names)) * (types.roles != NEGATIVE)
        commonest = np.argsort(-count, kind="stable")[: min(MOST_TYPES, (count > 0).sum())]
        self.types = {types.names[number]: int(number) for number in sorted(commonest)}

    def applies(self) -> bool:
        return len(self.problem.dataset.event_types.names) > 1

    def build(self, view: View, shared: Tables) -> TypeTables:
        log, problem = view.event_log, self.problem
        kind = view.dataset.events.type[log.position]
        columns = {f"item_{name}": np.bincount(log.item, kind == n, problem.items) for name, n in self.types.items()}
        columns["item_negatives"] = view.count("items", view.roles == NEGATIVE)
        columns = single({name: np.log1p(count) for name, count in columns.items()})
        return TypeTables(columns, shared_users(view, view.roles == GOAL, 0.25, 0.5, 0.3))

    def respond(self, tables: TypeTables, context: Context) -> Response:
        log, refused = context.log, Edges.all(context.query.disliked)
        of_type = {name: tf.cast(log.values[:, TYPE] == number, tf.float32) for name, number in self.types.items()}
        own = context.own(
            {f"own_{name}": chosen for name, chosen in of_type.items()} | {"own_any": tf.ones_like(context.later)}
        )
        starts = {name: context.weighted(chosen) for name, chosen in of_type.items()}
        walks = {
            f"goals_with_{name}": spread(start, tables.goals_with, context.items) for name, start in starts.items()
        }
        starts["negatives"] = WeightedNodes(*refused[:3], tf.ones_like(refused.owner, tf.float32))
        tastes = {f"low_rank_of_{name}": context.low_rank(start) for name, start in starts.items()}

        def features(rows: tf.Tensor, items: tf.Tensor) -> Features:
            found = {name: 100 * walk.at(rows, items) for name, walk in walks.items()}
            found |= own(rows, items) | products(tastes, context.shared.item_axes.rows, rows, items)
            return {name: compressed(values) for name, values in found.items()} | of_items(tables.columns, items)

        def sources() -> list[Source]:
            evidence = tf.cast(log.values[:, ROLE] == EVIDENCE, tf.float32) * 0.99**context.later
            return [summed([context.own_sums(evidence), *walks.values()], 0.5)]

        return Response(
            features, {f"events_of_{name}": tf.math.log1p(log.total(each)) for name, each in of_type.items()}, sources
        )
