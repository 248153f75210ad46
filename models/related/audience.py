"""Who would want an item: the users of the items most like it, and the followers of its own users."""

from typing import Any, NamedTuple

import numpy as np

from features.core.dataset import GOAL, NEGATIVE
from features.core.graph import Bundles
from models.data.listing import listing_order
from models.data.sums import totals
from models.data.view import MEMORIES, View
from models.framework import tf
from models.layers.walks import BUNDLE, Step, WeightedNodes, walks_of
from models.retrieval.pools import Pool, Source
from models.tracing import as_tensors

ALIKE_ITEMS = 256
FRIENDS_SHARE, ACTIVITY_SHARE = 0.5, 0.02  # beside 1 for the user who has the most of the alike items


class Audience(NamedTuple):
    item_users: Bundles
    owners: Bundles  # each item's users who have it, and so are not its audience
    followers: Bundles
    item_weights: Any  # [I]; 0 for an item that nobody likes
    follower_weights: Any  # [U]
    activity: Any  # [U], above 0 and at most 1
    recency: Any  # [U]: in timed data, the share of the user's items that are recent; else 1
    real: Any  # [U], 1 but for user 0, whom the padding reaches
    order: Any  # [U], see `listing_order`


def audience_tables(view: View, followers: Bundles, roles: np.ndarray) -> Audience:
    """`roles [R]` say who has an item, and may know of later events than the `view`."""
    problem, trust = view.problem, view.trust()
    users, items = view.count("users", view.positive), view.count("items", view.positive)
    recent = users
    if view.dataset.timed:
        fading = np.exp(-view.ages(view.positive) / MEMORIES[-1])
        recent = totals(problem.rows.user[view.positive], fading, problem.users)
    columns = (
        (items > 0) * (items + 1) ** -0.25,
        (np.diff(trust.indptr) + 1) ** -0.5,
        np.sqrt((users + 0.1) / (users.max() + 0.1)),
        (recent + 0.1) / (users + 1),
        np.arange(problem.users) > 0,
    )
    owners = problem.matrix((roles == GOAL) | (roles == NEGATIVE)).T.tocsr()
    owners = Bundles.of(owners.indptr, owners.indices, problem.users, BUNDLE)
    order = listing_order(np.arange(problem.users) > 0, columns[2] * columns[3])
    single = (column.astype(np.float32) for column in columns)
    return as_tensors(Audience._make([walks_of(view).item_users, owners, followers, *single, order]))


def audience_source(tables: Audience, items: tf.Tensor, alike: WeightedNodes) -> tuple[Source, tf.Tensor]:
    """A source of users whose scores are above 0, and the `[E, 2]` cells of the users who have the item.

    Args:
        items: `[B]`, in the model's numbers; 0 for one that it does not have.
        alike: For each, up to `ALIKE_ITEMS` others that somebody likes, and their likeness.
    """
    size, item_users = tables.activity.shape[0], tables.item_users
    weights = tf.square(alike.weights) * tf.gather(tables.item_weights, alike.nodes)
    theirs = Step(alike, item_users, size).spread(weights).times(tables.real)
    theirs = theirs.scaled(tf.math.divide_no_nan(1.0, theirs.peak())).times(tables.recency)

    fans = WeightedNodes.listed(item_users, items)
    share = FRIENDS_SHARE * tf.math.rsqrt(fans.total(fans.weights) + 1)
    following = Step(fans, tables.followers, size).spread(tf.gather(share, fans.rows))
    following = following.times(tables.follower_weights).times(tables.recency)

    def score(pool: Pool) -> tf.Tensor:
        active = ACTIVITY_SHARE * pool.column(tables.activity) * pool.column(tables.recency)
        return pool.sums(theirs) + pool.sums(following) + active

    owners = WeightedNodes.listed(tables.owners, items)
    source = Source(score, lambda count: [theirs.best(2 * count), following.best(count)])
    return source, tf.stack([owners.rows, owners.nodes], 1)
