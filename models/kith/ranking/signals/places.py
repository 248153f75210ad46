"""Latitude and longitude: how near an item is to the user's places, and what its surroundings are like."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from models.data.attributes import places
from models.data.neighbours import Neighbours
from models.data.problem import Problem
from models.data.sizes import list_width
from models.data.view import View
from models.framework import tf
from models.kith.ranking.context import Context
from models.kith.ranking.neighbours import spread
from models.kith.ranking.signal import Features, Response, Signal, compressed, of_items, single
from models.kith.ranking.tables import Tables
from models.layers import graphs
from models.layers.products import products
from models.retrieval.pools import Source, summed

WIDTH, SURROUNDINGS = 192, 12  # an item's nearest others that retrieve, and that describe it
OWN_PLACES = 64  # the user's latest
RADII = (0.2, 1.0, 5.0)  # km
FAR = 1e4  # km, in place of a distance that is not known
AXES = 64


class PlaceTables(NamedTuple):
    points: Any  # [I, 3]
    given: Any  # [I], 1 where the item has a place
    nearest: Neighbours
    columns: dict[str, Any]  # each [I]
    surroundings: Any  # [I, AXES], the mean of the nearest other items' leading axes


class Nearness(Signal):
    name = "places"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.places = places(problem.dataset.item_table)

    def applies(self) -> bool:
        return self.places is not None

    @cached_property
    def _nearest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each `[I, K]`: an item's nearest others, and their distances."""
        assert self.places
        points, placed = self.places.points, np.flatnonzero(self.places.given)
        width = min(list_width(len(points), WIDTH), len(placed) - 1)
        distances, found = KDTree(points[placed]).query(points[placed], width + 1, workers=-1)
        others = np.argsort(placed[found] == placed[:, None], axis=1, kind="stable")[:, :width]
        nearest, apart = np.zeros((len(points), width), np.int32), np.full((len(points), width), FAR, np.float32)
        nearest[placed], apart[placed] = (
            placed[np.take_along_axis(found, others, 1)],
            np.take_along_axis(distances, others, 1),
        )
        return nearest, apart

    def build(self, view: View, shared: Tables) -> PlaceTables:
        assert self.places
        (nearest, apart), popularity = self._nearest, np.log1p(view.popularity)
        close = nearest[:, :SURROUNDINGS]
        columns = {"popularity_nearby": popularity[close].mean(1), "popularity_around": popularity[nearest].mean(1)}
        columns |= {
            "spacing_nearby": np.log(apart[:, :SURROUNDINGS].mean(1) + 0.01),
            "spacing_around": np.log(apart[:, -1] + 0.01),
        }
        axes = np.asarray(shared.item_axes.rows).astype(np.float32, copy=False)
        surroundings = sum(axes[column, :AXES] for column in close.T) / np.float32(close.shape[1])
        points, given = (column.astype(np.float32) for column in self.places)
        return PlaceTables(
            points, given, Neighbours(nearest, (nearest > 0) / (apart + 0.3)), single(columns), surroundings
        )

    def respond(self, tables: PlaceTables, context: Context) -> Response:
        timed, liked = self.problem.dataset.timed, context.liked(2 * OWN_PLACES)
        taste = {"low_rank_nearby": context.low_rank(liked)[:, :AXES]}

        def features(rows: tf.Tensor, items: tf.Tensor) -> Features:
            own = graphs.neighbours(context.query.history, rows, OWN_PLACES)
            known = own.present * tf.gather(tables.given, own.nodes)
            origin = tf.gather(tables.points, own.nodes[:, :1])  # float32 resolves short distances only near it
            ours, theirs = tf.gather(tables.points, own.nodes) - origin, tf.gather(tables.points, items) - origin
            squares = tf.reduce_sum(ours**2, 2) + (1 - known) * FAR**2
            squares = (
                tf.reduce_sum(theirs**2, 2, True) + squares[:, None] - 2 * tf.matmul(theirs, ours, transpose_b=True)
            )
            squares = tf.nn.relu(squares)  # [B, N, OWN_PLACES]
            weights = {"all": known} | (
                {"latest": known * 0.6 ** np.arange(OWN_PLACES, dtype=np.float32)} if timed else {}
            )
            shares = tf.stack(
                [tf.math.divide_no_nan(each, tf.reduce_sum(each, 1, True)) for each in weights.values()], 2
            )
            found = {"distance_to_nearest": tf.math.log(tf.reduce_min(squares, 2) + 1e-3)}
            found |= {f"distance_to_place_{n + 1}": tf.math.log(squares[..., n] + 1e-3) for n in range(2 * timed)}
            for radius in RADII:
                near = tf.unstack(tf.matmul(radius**2 / (squares + radius**2), shares), axis=2)
                found |= {
                    f"near_{name}_{radius}": tf.math.log(each + 1e-4) for name, each in zip(weights, near, strict=True)
                }
            nearby = compressed(products(taste, tables.surroundings, rows, items)["low_rank_nearby"])
            return found | {"low_rank_nearby": nearby} | of_items(tables.columns, items)

        def sources() -> list[Source]:
            return [summed([spread(context.faded["latest"], tables.nearest, context.items)], 0.4)] if timed else []

        def fit() -> Source:
            near = spread(liked, tables.nearest, context.items)
            return Source(lambda pool: tf.sqrt(pool.sums(near)) + 0.01, lambda count: [near.best(2 * count)])

        return Response(features, {}, sources, fit)
