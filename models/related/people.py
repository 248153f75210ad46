"""Whom a user might follow: a weighted sum of a few terms of the graph and of taste.

The weights are fitted to the data's own links: some are hidden, and predicted from the rest.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import log_softmax

from features.core.graph import Bundles, Graph
from models.data.view import View
from models.framework import tf
from models.layers import graphs, top_k
from models.layers.edges import Edges
from models.layers.walks import BUNDLE, LONGEST, Step, WeightedNodes, users_of_items
from models.recommender import Source
from models.related.overlaps import Overlaps, occasions, overlap, overlaps_of
from models.retrieval import pick_candidates
from models.tracing import as_tensors

# Each term's weight where there are few links to learn from. A user's *circle* is their friends and their followers.
PRIORS = {
    "shared_circle": 0.5,
    "any_shared_circle": 1.0,
    "shared_circle_by_rarity": 1.0,
    "circles_cosine": 0.0,
    "three_steps": 0.5,
    "taste": 1.5,
    "same_item_same_day": 0.5,
    "taste_if_shared_circle": 0.0,
    "in_alike_users_circles": 0.5,
    "follows_user": 3.0,
    "followers": 0.2,
    "followers_by_own_circle": 0.0,
    "no_followers": 0.0,
    "activity": 0.05,
}
PRIOR_STRENGTH = 0.5
CANDIDATES, ACQUAINTANCES, ALIKE_USERS = 200, 256, 64
HIDDEN_SHARE, EXAMPLES, FITTED_CELLS, CELLS_AT_ONCE = 0.2, 1500, 1 << 27, 1 << 22


class People(NamedTuple):
    items: Overlaps
    occasions: Overlaps
    friends: Graph  # whole
    circle: Graph  # each user's first `LONGEST`; an edge's value is 1 if its target follows the user
    circles: Bundles
    columns: dict[str, Any]  # each [U]
    weights: Any  # [terms]


def people_tables(view: View, item_users: Bundles) -> People:
    liked, trust = view.problem.matrix(view.positive), view.trust().sign().astype(np.float32)
    shared = occasions(view)
    items, together = overlaps_of(liked, item_users, 0.5), overlaps_of(shared, users_of_items(shared), 0.25)

    def tables(links: sp.csr_array, weights: np.ndarray) -> People:
        circle = links.T.tocsr() + links / 2
        circle.data = np.floor(circle.data)
        lists, sizes = Graph.of_matrix(circle, LONGEST), np.maximum(np.diff(circle.indptr), 1)
        own = {"activity": np.log1p(liked.sum(1)), "followers": np.log1p(links.sum(0)), "rarity": 1 / sizes}
        own = {name: column.astype(np.float32) for name, column in own.items()}
        return People(
            items, together, Graph.of_matrix(links), lists, lists.bundled(BUNDLE), own, weights.astype(np.float32)
        )

    return tables(trust, _fitted(trust, tables))


def people_to_follow(
    tables: People, users: tf.Tensor, k: tf.Tensor, unlisted: tf.Tensor, excluded: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`[B, N]` candidates, padded with 0, and their scores. None is the user, or followed by them already."""
    found, terms = _candidates(tables, users, tf.maximum(2 * k, CANDIDATES), unlisted, excluded)
    return found, tf.linalg.matvec(terms, tables.weights)


def _candidates(
    tables: People, users: tf.Tensor, count: tf.Tensor, unlisted: tf.Tensor, excluded: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`[B, N]` users, and their `[B, N, terms]`."""
    columns, walks, friends = tables.columns, _walks(tables, users), Edges.of(tables.friends, users)
    rough = walks["shared_circle_by_rarity"] + walks["three_steps"] + walks["taste"] + 10 * walks["follows_user"]
    rough += walks["same_item_same_day"] + 0.01 * columns["followers"] + 0.001 * columns["activity"]
    barred = [tf.stack([friends.owner, friends.target], 1), top_k.cells(tf.concat([users[:, None], excluded], 1))]
    found = pick_candidates([Source(rough)], count, unlisted[None], tf.concat(barred, 0))

    terms = {name: top_k.take(values, found) for name, values in walks.items()}
    ours, theirs = tf.gather(columns["rarity"], users)[:, None], tf.gather(columns["rarity"], found)
    terms["circles_cosine"] = 30 * terms["shared_circle"] * tf.sqrt(ours * theirs)
    terms["in_alike_users_circles"] *= tf.sqrt(theirs)
    terms = {name: tf.math.log1p(values) for name, values in terms.items()}
    terms |= {name: tf.gather(columns[name], found) for name in ("followers", "activity")}
    terms["any_shared_circle"] = tf.sign(terms["shared_circle"])
    terms["taste_if_shared_circle"] = terms["taste"] * terms["any_shared_circle"]
    terms["followers_by_own_circle"] = -terms["followers"] * tf.math.log(ours)
    terms["no_followers"] = 1 - tf.sign(terms["followers"])
    return found, tf.stack([terms[name] for name in PRIORS], 2)


def _walks(tables: People, users: tf.Tensor) -> dict[str, tf.Tensor]:
    """Each `[B, U]`, scaled so that a notable value is about 1."""
    rarity, size, circle = tables.columns["rarity"], tables.circle.count.shape[0], Edges.of(tables.circle, users)

    def circles_of(weights: tf.Tensor, count: int) -> tf.Tensor:
        heaviest = WeightedNodes.heaviest(weights, users, count)
        return Step(heaviest, tables.circles, size).spread(heaviest.weights)

    step = Step(WeightedNodes(*circle[:3], None), tables.circles, size)
    by_rarity = step.spread(20 * tf.gather(rarity, circle.target))
    taste = overlap(tables.items, users, 300)
    return {
        "shared_circle": step.spread(tf.ones_like(circle.values[:, 0])),
        "shared_circle_by_rarity": by_rarity,
        "three_steps": circles_of(by_rarity * (5 * tf.sqrt(rarity)), ACQUAINTANCES),
        "taste": taste,
        "same_item_same_day": overlap(tables.occasions, users, 30),
        "in_alike_users_circles": circles_of(taste / 3, ALIKE_USERS),
        "follows_user": tf.scatter_nd(tf.stack(circle[1:3], 1), circle.values[:, 0], [circle.size, size]),
    }


def _fitted(trust: sp.csr_array, tables_of: Callable[[sp.csr_array, np.ndarray], People]) -> np.ndarray:
    prior, size, random = np.array(list(PRIORS.values())), trust.shape[0], np.random.default_rng(0)
    hidden = _hidden_links(trust, random)
    users = random.permutation(np.flatnonzero(np.diff(hidden.indptr))).astype(np.int32)
    if not len(users := users[: min(EXAMPLES, FITTED_CELLS // size + 1)]):
        return prior
    tables, nobody = as_tensors(tables_of(trust - hidden, prior)), top_k.unlisted(np.arange(size) > 0)
    parts = []
    for rows in np.array_split(users, min(len(users) * size // CELLS_AT_ONCE + 1, len(users))):
        asked = tf.constant(rows)
        answer = _candidates(tables, asked, tf.fill(asked.shape, CANDIDATES), tf.constant(nobody), asked[:, None])
        parts.append([part.numpy() for part in answer])
    found, terms = map(np.concatenate, zip(*parts, strict=True))
    hits = hidden[np.repeat(users, found.shape[1]), found.ravel()].reshape(found.shape)
    hits /= np.sqrt(np.maximum(hits.sum(1, keepdims=True), 1))  # so that no busy user decides the weights

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.where(found > 0, terms @ weights.astype(np.float32), graphs.MASKED), 1)
        errors = np.exp(logs) * hits.sum(1, keepdims=True) - hits
        value = PRIOR_STRENGTH * np.square(weights - prior).sum() - (logs * hits).sum(dtype=np.float64)
        return value, 2 * PRIOR_STRENGTH * (weights - prior) + errors.ravel() @ terms.reshape(-1, len(prior))

    return minimize(loss, prior, jac=True, method="L-BFGS-B", options={"maxiter": 30, "ftol": 1e-5}).x


def _hidden_links(trust: sp.csr_array, random: np.random.Generator) -> sp.csr_array:
    """Where nearly all links are mutual they are made in pairs, so they are hidden in pairs."""
    hidden = trust.copy()
    hidden.data *= random.random(trust.nnz) < HIDDEN_SHARE
    if trust.multiply(trust.T).sum() >= 0.9 * trust.nnz:
        hidden = sp.csr_array(trust.multiply(sp.triu(hidden) + sp.triu(hidden).T))
    hidden.eliminate_zeros()
    return hidden
