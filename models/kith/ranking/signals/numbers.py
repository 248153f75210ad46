"""The item table's numbers, such as a price: the item's own, and how it lies among those of the user's items."""

from typing import Any

from models.data.attributes import number_columns
from models.data.problem import Problem
from models.data.view import View
from models.framework import tf
from models.kith.ranking.context import Context
from models.kith.ranking.signal import Features, Response, Signal
from models.kith.ranking.tables import Tables


class Numbers(Signal):
    name = "numbers"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.columns = number_columns(problem.dataset.item_table)

    def applies(self) -> bool:
        return bool(self.columns)

    def build(self, view: View, shared: Tables) -> dict[str, Any]:
        return self.columns

    def respond(self, tables: dict[str, Any], context: Context) -> Response:
        own, some = context.liked(128), tf.cast(context.query.history.count > 0, tf.float32)

        def features(rows: tf.Tensor, items: tf.Tensor) -> Features:
            found: Features = {}
            for name in self.columns:
                values, theirs = tf.gather(tables[name], items), tf.gather(tables[name], own.nodes)
                usual = tf.gather(own.total(own.weights * theirs), rows)
                gap = (values - usual[:, None]) * tf.gather(some, rows)[:, None]
                found |= {f"number_{name}": values, f"gap_in_{name}": gap, f"distance_in_{name}": tf.abs(gap)}
            return found

        return Response(features)
