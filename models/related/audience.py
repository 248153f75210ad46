"""Who would want an item: the users of the items most like it, and the followers of its own users."""

from typing import Any, NamedTuple

import numpy as np

from features.core.graph import Bundles, Graph
from models.data.view import MEMORIES, View
from models.framework import tf
from models.layers import graphs
from models.layers.walks import BUNDLE, Step, WeightedNodes, bundles_of

ALIKE_ITEMS = 256
FRIENDS_SHARE, ACTIVITY_SHARE = 0.5, 0.02  # beside 1 for the user who has the most of the alike items


class Audience(NamedTuple):
    item_users: Bundles
    owners: Graph  # each item's users who have it, and so are not its audience
    followers: Bundles
    item_weights: Any  # [I]; 0 for an item that nobody likes
    follower_weights: Any  # [U]
    activity: Any  # [U], above 0 and at most 1
    recency: Any  # [U]: in timed data, the share of the user's items that are recent; else 1


def audience_tables(view: View, item_users: Bundles, owned: Graph) -> Audience:
    problem, trust = view.problem, view.trust()
    users, items = view.count("users", view.positive), view.count("items", view.positive)
    recent = users
    if view.dataset.timed:
        fading = np.exp(-view.ages(view.positive) / MEMORIES[-1])
        recent = np.bincount(problem.rows.user[view.positive], fading, problem.users)
    order = np.argsort(owned.target[:-1], kind="stable")
    columns = (
        (items > 0) * (items + 1) ** -0.25,
        (np.diff(trust.indptr) + 1) ** -0.5,
        np.sqrt((users + 0.1) / (users.max() + 0.1)),
        (recent + 0.1) / (users + 1),
    )
    owners = Graph.of(problem.items, owned.target[order], owned.owner[order])
    return Audience(item_users, owners, bundles_of(trust.T.tocsr()), *(column.astype(np.float32) for column in columns))


def audience_scores(tables: Audience, items: tf.Tensor, likeness: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`[B, U]` scores above 0, and the `[E, 2]` cells of the users who have the item.

    Args:
        items: `[B]`, in the model's numbers; 0 for one that it does not have.
        likeness: `[B, I]`, of each to the model's items.
    """
    size, item_users = tables.activity.shape[0], tables.item_users
    alike = WeightedNodes.heaviest(likeness * tf.sign(tables.item_weights), items, ALIKE_ITEMS)
    weights = tf.square(alike.weights) * tf.gather(tables.item_weights, alike.nodes)
    theirs = Step(alike, item_users, size).spread(weights)
    theirs = tf.math.divide_no_nan(theirs, tf.reduce_max(theirs[:, 1:], 1, keepdims=True))

    rows, bundles = graphs.edge_positions(item_users, items)
    fans = WeightedNodes(
        tf.size(items), tf.repeat(rows, BUNDLE), tf.reshape(tf.gather(item_users.target, bundles), [-1]), None
    )
    share = FRIENDS_SHARE * tf.math.rsqrt(fans.total(tf.cast(fans.nodes > 0, tf.float32)) + 1)
    following = Step(fans, tables.followers, size).spread(tf.gather(share, fans.rows)) * tables.follower_weights

    rows, edges = graphs.edge_positions(tables.owners, items)
    scores = (theirs + following + ACTIVITY_SHARE * tables.activity) * tables.recency
    return scores, tf.stack([rows, tf.gather(tables.owners.target, edges)], 1)
