"""Each item's nearest others by shared users, which keeps the detail of rare items that a low rank smooths away."""

from typing import NamedTuple

from models.data.neighbours import Neighbours
from models.data.view import View
from models.framework import tf
from models.kith.ranking.context import Context
from models.kith.ranking.neighbours import Spread, shared_users, spread
from models.kith.ranking.signal import Features, Response, Signal
from models.kith.ranking.tables import Tables

OWN_ITEMS = 96  # the latest


class Nearest(NamedTuple):
    by_cosine: Neighbours
    by_walk: Neighbours  # a random walk from an item through its users, which discounts heavy users


class ItemNeighbours(Signal):
    name = "item_neighbours"
    reads_log = False

    def applies(self) -> bool:
        return True

    def build(self, view: View, shared: Tables) -> Nearest:
        return Nearest(*(shared_users(view, view.positive, *powers) for powers in ((0.1, 0.5, 0.5), (0.5, 1.0, 0.3))))

    def respond(self, tables: Nearest, context: Context) -> Response:
        own = context.liked(OWN_ITEMS)
        cosine = Spread(own, tables.by_cosine, context.items)
        walks = {
            "item_cosine": cosine.sums(),
            "item_cosine_peak": cosine.sums(transform=lambda weights: tf.square(tf.square(weights))),
            "item_neighbour_share": cosine.sums(transform=tf.sign),
            "item_walk": spread(own, tables.by_walk, context.items),
        }

        def features(rows: tf.Tensor, items: tf.Tensor) -> Features:
            found = {name: walk.at(rows, items) for name, walk in walks.items()}
            found["item_cosine_peak"] **= 0.25
            return {name: tf.math.log1p(100 * values) for name, values in found.items()}

        return Response(features)
