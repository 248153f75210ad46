"""Why an item is in a list. Each kind of reason needs facts that make it true, and the model is asked without them.

Scores of two queries cannot be compared as they are, so an item's *lead* is its score minus the mean score of a few
typical items. The kind whose facts, once removed, cost the most lead is the reason. This works for any model.
"""

from typing import Any, NamedTuple

import numpy as np

from features.core.dataset import GOAL
from models.catalogue.catalogue import Catalogue
from models.data.log import transitions
from models.data.neighbours import Neighbours, strongest_entries
from models.data.requests import Request
from models.data.view import ROLE, View
from models.framework import tf
from models.layers import graphs, top_k
from models.layers.edges import Edges
from models.query import Query, build_query, take_rows, without
from models.related.similar import Likeness, likeness, of_model
from models.scoring.scorer import Frozen, Scorer
from models.tracing import as_tensors

NAMED_KINDS = ("friends", "again", "follows", "near", "similar")  # of two with one effect, the earlier wins
NAMED = 3  # the most friends or items in a reason
FRIENDS, OWN_ITEMS, LATEST = 256, 256, 5  # that are looked at
FOLLOWERS, LEAST_TRANSITIONS = 64, 1.0  # of an item; the weight is about that of two users
NEAR, ALIKE = 2.0, 0.25  # in km, and in likeness
TYPICAL, POPULAR_SHARE = 16, 0.1
LEAST_EFFECT = 0.005  # in the score's units, which are logits


class ReasonTables(NamedTuple):
    likeness: Likeness
    follows: Neighbours  # the items that people took up soon after each item; none unless the data is timed
    typical: Any  # [TYPICAL] items, drawn as people take them up
    standing: Any  # [I] int32: 0 for an item without events, 2 for a popular one, and 1 for the rest
    private: Any  # [U] bool


class Reasons(NamedTuple):
    kind: tf.Tensor  # [B] strings
    items: tf.Tensor  # [B, NAMED], padded with 0
    friends: tf.Tensor  # [B, NAMED]


def reason_tables(view: View, alike: Likeness) -> ReasonTables:
    items, popularity = view.problem.items, view.current_popularity.astype(np.float64)
    follows = Neighbours(np.zeros((items, 1), np.int32), np.zeros((items, 1), np.float32))
    if view.dataset.timed:
        log = view.event_log
        follows = strongest_entries(transitions(log, items, log.first, LATEST, view.problem.workers), FOLLOWERS)
    order = np.argsort(popularity, kind="stable")
    typical = order[
        np.searchsorted(np.cumsum(popularity[order]), (np.arange(TYPICAL) + 0.5) / TYPICAL * popularity.sum())
    ]
    used = view.count("items", view.positive) > 0
    popular = used & (popularity >= np.quantile(popularity[used], 1 - POPULAR_SHARE))
    return ReasonTables(
        alike, as_tensors(follows), typical.astype(np.int32), used.astype(np.int32) + popular, view.dataset.private
    )


def find_reasons(
    scorer: Scorer, frozen: Frozen, tables: ReasonTables, catalogue: Catalogue, request: Request, items: tf.Tensor
) -> Reasons:
    """For each row of `request`, the reason for its item in `items [B]`."""
    query = build_query(frozen.users.profiles, request)
    named = {"friends": _friends(frozen, tables, query, items)} | _own_items(tables, catalogue, query, items)
    facts = tf.stack([named[kind] for kind in NAMED_KINDS], 1)
    whole, stranger, reduced = _leads(scorer, frozen, tables, request, items, facts)

    effects = tf.where(facts[..., 0] > 0, whole[:, None] - reduced, 0.0)
    best, personal, standing = tf.argmax(effects, 1, tf.int32), whole - stranger, of_model(tables.standing, items)
    for_everyone = (standing == 2) & (stranger > personal)
    names_facts = ~for_everyone & (tf.reduce_max(effects, 1) > LEAST_EFFECT)
    general = tf.where(standing > 0, "trending" if scorer.problem.dataset.timed else "popular", "new")
    general = tf.where(~for_everyone & (personal > LEAST_EFFECT), "taste", general)
    chosen = tf.gather(facts, best, batch_dims=1) * tf.cast(names_facts, tf.int32)[:, None]
    of_friends = best[:, None] == 0
    kind = tf.where(names_facts, tf.gather(NAMED_KINDS, best), general)
    return Reasons(kind, tf.where(of_friends, 0, chosen), tf.where(of_friends, chosen, 0))


def _friends(frozen: Frozen, tables: ReasonTables, query: Query, items: tf.Tensor) -> tf.Tensor:
    """`[B, NAMED]`: people whom the user follows, and who like the item."""
    friends = Edges.all(query.friends)
    friends = friends.where(~tf.gather(tables.private, friends.target)).first(FRIENDS)
    theirs = Edges.of(frozen.users.owned, friends.target)
    same = (theirs.target == tf.gather(tf.gather(items, friends.owner), theirs.owner)) & (
        theirs.values[:, ROLE] == GOAL
    )
    return graphs.neighbours(friends.take(theirs.where(same).owner).graph(), tf.range(friends.size), NAMED).nodes


def _own_items(tables: ReasonTables, catalogue: Catalogue, query: Query, items: tf.Tensor) -> dict[str, tf.Tensor]:
    """For each kind, `[B, NAMED]` items of the user's own."""
    history, rows = Edges.all(query.history), tf.range(tf.size(items))
    again = history.where(history.target == tf.gather(items, history.owner))
    own = graphs.neighbours(
        query.history, rows, tf.clip_by_value(tf.reduce_max(query.history.count), LATEST, OWN_ITEMS)
    ).nodes
    own = tf.where(own == items[:, None], 0, own)
    leads_here = of_model(tables.follows.nodes, own[:, :LATEST]) == items[:, None, None]
    followed = tf.reduce_sum(tf.where(leads_here, of_model(tables.follows.weights, own[:, :LATEST]), 0.0), 2)
    here, there = tf.gather(catalogue.points, items)[:, None], tf.gather(catalogue.points, own)
    nearness = tf.where(tf.reduce_any(here != 0, 2), NEAR - tf.norm(there - here, axis=2), 0.0)

    def strongest(strengths: tf.Tensor, least: float) -> tf.Tensor:
        return top_k.ordered(tf.where(strengths > least, own[:, : tf.shape(strengths)[1]], 0), strengths, NAMED)[0]

    return {
        "again": graphs.neighbours(again.graph(), rows, NAMED).nodes,
        "follows": strongest(followed, LEAST_TRANSITIONS),
        "near": strongest(nearness, 0),
        "similar": strongest(likeness(tables.likeness, catalogue, items, own), ALIKE),
    }


def _leads(
    scorer: Scorer, frozen: Frozen, tables: ReasonTables, request: Request, items: tf.Tensor, facts: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The item's lead for the user `[B]`, for a stranger `[B]`, and without each kind's `facts`, `[B, kinds]`."""
    facts = tf.pad(facts, [[0, 0], [2, 0], [0, 0]])
    asked = tf.where((facts[..., 0] > 0) | (tf.range(2 + len(NAMED_KINDS)) < 2))
    row, variant, removed = asked[:, 0], asked[:, 1, None], tf.gather_nd(facts, asked)
    request = take_rows(request, tf.cast(row, tf.int32), blank=variant[:, 0] == 1)
    query = build_query(frozen.users.profiles, request)
    query = without(query, tf.where(variant == 2, 0, removed), tf.where(variant == 2, removed, 0), scorer.model.latest)
    item = tf.gather(items, row)[:, None]
    scores = scorer.list_scores(frozen, query, tf.concat([item, tables.typical + tf.zeros_like(item)], 1))
    leads = tf.scatter_nd(asked, scores[:, 0] - tf.reduce_mean(scores[:, 1:], 1), tf.shape(facts, tf.int64)[:2])
    return leads[:, 0], leads[:, 1], leads[:, 2:]
