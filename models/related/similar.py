"""How alike two items are: in who likes them, and in what the item table says of them."""

from typing import Any, NamedTuple

import numpy as np

from models.catalogue.catalogue import Catalogue
from models.data.sizes import is_scanned
from models.data.taste import taste_space
from models.data.view import View
from models.framework import tf
from models.layers import graphs, top_k
from models.layers.edges import Edges
from models.layers.products import Keys
from models.layers.reach import Reach
from models.retrieval.candidates import Allowed, with_popular
from models.retrieval.index import Index, build_index, search
from models.retrieval.pools import EVERYTHING
from models.tracing import as_tensors

TASTE_SHARE, HALF_TRUSTED = 0.7, 3  # taste's share for a described item, and the users at which it gets half of that
MEMBERS, PROBED, PROPOSED = 2048, 2048, 256  # in a large catalogue: of a descriptor's items, of tastes, and the fewest


class Likeness(NamedTuple):
    tastes: Keys  # [I, rank], of unit length, or zero for an item that nobody likes
    shares: Any  # [I], taste's share in the likeness to this item, if it has descriptors too
    popularity: Any  # [I], from 0 to 1
    by_taste: Index


def likeness_tables(view: View) -> Likeness:
    users, popularity = view.count("items", view.positive), np.log1p(view.popularity)
    shares = TASTE_SHARE * users / (users + HALF_TRUSTED)
    tastes = taste_space(view).items
    return as_tensors(
        Likeness(Keys.stored(tastes), shares, popularity / max(popularity.max(), 1), build_index(tastes, users))
    )


def of_model(table: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """The items' rows of `table [I, ...]`. One that was added since training has the unknown item's."""
    return tf.gather(table, tf.where(items < table.shape[0], items, 0))


def tastes_of(tables: Likeness, items: tf.Tensor) -> tf.Tensor:
    return tf.cast(of_model(tables.tastes.rows, items), tf.float32)


def most_alike(
    tables: Likeness, catalogue: Catalogue, items: tf.Tensor, count: tf.Tensor, allowed: Allowed, bonus: float = 0.0
) -> tuple[tf.Tensor, tf.Tensor]:
    """`[B, N]` each: for `items [B]`, at least `count [B]` allowed items, best first; and their scores.

    A score is the likeness, plus `bonus` times the popularity. Item 0 is padding.
    """
    share, size, known = _taste_share(tables, catalogue, items), tf.size(catalogue.ids), allowed.known
    taste, scanned = tastes_of(tables, items), is_scanned(known)
    own = Edges.from_padded(
        tf.gather(catalogue.descriptors.nodes, items), tf.gather(catalogue.descriptors.weights, items)
    )
    lists = catalogue.described
    length = tf.gather(lists.count, own.target)
    holder, edges = graphs.run_positions(
        tf.gather(lists.start, own.target), length if scanned else tf.minimum(length, MEMBERS)
    )
    weights = tf.gather(own.values * tf.gather(1 - share, own.owner), holder) * tf.gather(lists.values, edges)[:, 0]
    reach = Reach(own.size, tf.gather(own.owner, holder), tf.gather(lists.target, edges)[:, None], size, scanned)
    described = reach.sums(weights[:, None])
    if scanned:
        liked = EVERYTHING.products(taste * share[:, None], tables.tastes) + bonus * tables.popularity
        scores = tf.pad(liked, [[0, 0], [0, size - known]]) + described.table + allowed.unlisted
        return top_k.best_items(top_k.without_cells(scores, allowed.barred), tf.reduce_max(count), known)
    wanted = tf.maximum(2 * count, PROPOSED)
    proposed = tf.concat([described.best(2 * wanted), *search(tables.by_taste, taste, wanted, PROBED)], 1)
    pool = with_popular(proposed, allowed, count, size)
    scores = likeness(tables, catalogue, items, pool) + bonus * of_model(tables.popularity, pool)
    return top_k.ordered(pool, scores, tf.reduce_max(count))


def likeness(tables: Likeness, catalogue: Catalogue, items: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """The same for `items [B]` with just `others [B, N]`."""
    names, weights = catalogue.descriptors.nodes, catalogue.descriptors.weights
    share = _taste_share(tables, catalogue, items)[:, None]
    same = tf.cast(tf.gather(names, others)[..., None] == tf.gather(names, items)[:, None, None], tf.float32)
    described = tf.einsum("bnvw,bnv,bw->bn", same, tf.gather(weights, others), tf.gather(weights, items))
    liked = tf.linalg.matvec(tastes_of(tables, others), tastes_of(tables, items))
    return share * liked + (1 - share) * described


def _taste_share(tables: Likeness, catalogue: Catalogue, items: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.gather(catalogue.descriptors.nodes, items)[:, 0] > 0, of_model(tables.shares, items), 1.0)
