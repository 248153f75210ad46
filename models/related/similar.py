"""How alike two items are: in who likes them, and in what the item table says of them."""

from typing import Any, NamedTuple

import numpy as np

from models.catalogue.catalogue import Catalogue
from models.data.taste import taste_space
from models.data.view import View
from models.framework import tf
from models.layers import graphs
from models.layers.edges import Edges

TASTE_SHARE, HALF_TRUSTED = 0.7, 3  # taste's share for a described item, and the users at which it gets half of that


class Likeness(NamedTuple):
    tastes: Any  # [I, rank], of unit length, or zero for an item that nobody likes
    shares: Any  # [I], taste's share in the likeness to this item, if it has descriptors too
    popularity: Any  # [I], from 0 to 1


def likeness_tables(view: View) -> Likeness:
    users, popularity = view.count("items", view.positive), np.log1p(view.popularity)
    shares = TASTE_SHARE * users / (users + HALF_TRUSTED)
    return Likeness(taste_space(view).items, shares, popularity / max(popularity.max(), 1))


def of_model(table: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """The items' rows of `table [I, ...]`. One that was added since training has the unknown item's."""
    return tf.gather(table, tf.where(items < table.shape[0], items, 0))


def likeness_to_all(tables: Likeness, catalogue: Catalogue, items: tf.Tensor) -> tf.Tensor:
    """`[B, C]`, at most 1, for `items [B]`."""
    share, size = _taste_share(tables, catalogue, items), tf.size(catalogue.ids)
    own = Edges.from_padded(
        tf.gather(catalogue.descriptors.nodes, items), tf.gather(catalogue.descriptors.weights, items)
    )
    holder, edges = graphs.edge_positions(catalogue.described, own.target)
    weights = tf.gather(own.values * tf.gather(1 - share, own.owner), holder)
    described = tf.raw_ops.RaggedBincount(
        splits=tf.searchsorted(tf.gather(own.owner, holder), tf.range(own.size + 1), out_type=tf.int64),
        values=tf.gather(catalogue.described.target, edges),
        size=size,
        weights=weights * tf.gather(catalogue.described.values, edges)[:, 0],
    )
    liked = tf.matmul(of_model(tables.tastes, items) * share[:, None], tables.tastes, transpose_b=True)
    return tf.pad(liked, [[0, 0], [0, size - liked.shape[1]]]) + tf.ensure_shape(described, [None, None])


def likeness(tables: Likeness, catalogue: Catalogue, items: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """The same for `items [B]` with just `others [B, N]`."""
    names, weights = catalogue.descriptors.nodes, catalogue.descriptors.weights
    share = _taste_share(tables, catalogue, items)[:, None]
    same = tf.cast(tf.gather(names, others)[..., None] == tf.gather(names, items)[:, None, None], tf.float32)
    described = tf.einsum("bnvw,bnv,bw->bn", same, tf.gather(weights, others), tf.gather(weights, items))
    liked = tf.linalg.matvec(of_model(tables.tastes, others), of_model(tables.tastes, items))
    return share * liked + (1 - share) * described


def _taste_share(tables: Likeness, catalogue: Catalogue, items: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.gather(catalogue.descriptors.nodes, items)[:, 0] > 0, of_model(tables.shares, items), 1.0)
