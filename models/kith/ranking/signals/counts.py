"""Counts such as plays or quantities: the user's on the item, their taste by count, and the item's mean."""

from typing import Any

import numpy as np

from features.core.dataset import TRAIN
from models.data.view import COUNT, View
from models.framework import tf
from models.kith.ranking.context import Context
from models.kith.ranking.signal import Features, Response, Signal, compressed, of_items, single
from models.kith.ranking.tables import Tables
from models.layers.products import products


class Counts(Signal):
    name = "counts"

    def applies(self) -> bool:
        events = self.problem.dataset.events
        return bool(np.ptp(events.count[events.split == TRAIN]))

    def build(self, view: View, shared: Tables) -> dict[str, Any]:
        log, items = view.event_log, self.problem.items
        size = np.log1p(view.dataset.events.count[log.position])
        size -= (np.bincount(log.user, size) / np.maximum(np.bincount(log.user), 1))[log.user]
        return single(
            {"item_counts": np.bincount(log.item, size, items) / (np.bincount(log.item, minlength=items) + 3)}
        )

    def respond(self, tables: dict[str, Any], context: Context) -> Response:
        count = context.log.values[:, COUNT]
        own = context.own({"own_counts": count})
        taste = {"low_rank_by_count": context.low_rank(context.weighted(count**0.5))}

        def features(rows: tf.Tensor, items: tf.Tensor) -> Features:
            found = own(rows, items) | products(taste, context.shared.item_axes.rows, rows, items)
            return {name: compressed(values) for name, values in found.items()} | of_items(tables, items)

        return Response(features)
