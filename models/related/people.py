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
from models.data.listing import listing_order
from models.data.view import View
from models.framework import tf
from models.layers import graphs, top_k
from models.layers.edges import Edges
from models.layers.reach import Sums
from models.layers.walks import Step, WeightedNodes, bundles_of, users_of_items, walks_of
from models.related.overlaps import Overlaps, occasions, overlap, overlaps_of
from models.retrieval.candidates import Allowed, pick_candidates
from models.retrieval.pools import Among, Pool, Source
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
ROUGH = {"shared_circle_by_rarity": 1, "three_steps": 1, "taste": 1, "follows_user": 10, "same_item_same_day": 1}
CANDIDATES, ACQUAINTANCES, ALIKE_USERS = 200, 256, 64
SHORT_BUNDLE = 4  # most occasions have two or three users, and most users few followers
HIDDEN_SHARE, EXAMPLES, EXAMPLES_AT_ONCE = 0.2, 1500, 50


class People(NamedTuple):
    items: Overlaps
    occasions: Overlaps
    friends: Graph  # whole
    followers: Bundles
    circles: Bundles
    columns: dict[str, Any]  # each [U]
    order: Any  # [U], see `listing_order`
    weights: Any  # [terms]


def people_tables(view: View) -> People:
    """As tensors."""
    liked, trust, walks = view.problem.matrix(view.positive), view.trust().sign().astype(np.float32), walks_of(view)
    items, activity = as_tensors(overlaps_of(liked, walks.user_items, walks.item_users, 0.5)), np.log1p(liked.sum(1))
    del liked
    shared = occasions(view)
    together = as_tensors(overlaps_of(shared, bundles_of(shared), users_of_items(shared, SHORT_BUNDLE), 0.25))

    def tables(links: sp.csr_array, weights: np.ndarray) -> People:
        followers = links.T.tocsr()
        circle, count = links + followers, np.diff(followers.indptr)
        own = {"activity": activity, "followers": np.log1p(count), "rarity": 1 / np.maximum(np.diff(circle.indptr), 1)}
        own["root_rarity"] = np.sqrt(own["rarity"])
        own = {name: column.astype(np.float32) for name, column in own.items()}
        circles = walks.circles if links is trust else bundles_of(circle)
        order = listing_order(np.arange(len(count)) > 0, _standing(own["followers"], activity))
        friends = Graph.of_matrix(links).for_lookups()
        return as_tensors(
            People(
                items,
                together,
                friends,
                bundles_of(followers, SHORT_BUNDLE),
                circles,
                own,
                order,
                weights.astype(np.float32),
            )
        )

    return tables(trust, _fitted(trust, tables))


def _standing(followers: Any, activity: Any) -> Any:
    """What orders the users whom no walk reaches."""
    return 0.01 * followers + 0.001 * activity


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

    def rough(pool: Pool) -> tf.Tensor:
        standing = _standing(pool.column(columns["followers"]), pool.column(columns["activity"]))
        return tf.add_n([share * pool.sums(walks[name]) for name, share in ROUGH.items()]) + standing

    source = Source(rough, lambda count: [walks[name].best(count) for name in ROUGH])
    barred = [tf.stack([friends.owner, friends.target], 1), top_k.cells(tf.concat([users[:, None], excluded], 1))]
    found = pick_candidates([source], count, Allowed(unlisted.shape[0], unlisted, tables.order, tf.concat(barred, 0)))

    pool = Among(found)
    terms = {name: pool.sums(sums) for name, sums in walks.items()}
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


def _walks(tables: People, users: tf.Tensor) -> dict[str, Sums]:
    """Each is scaled so that a notable value is about 1."""
    rarity, circle = tables.columns["rarity"], WeightedNodes.listed(tables.circles, users)
    size = rarity.shape[0]

    def circles_of(sums: Sums, factor: float, count: int) -> Sums:
        heaviest = WeightedNodes.padded(*sums.heaviest(count, users))
        return Step(heaviest, tables.circles, size).spread(factor * heaviest.weights)

    step = Step(circle, tables.circles, size)
    by_rarity = step.spread(20 * tf.gather(rarity, circle.nodes))
    taste = overlap(tables.items, users, 300)
    return {
        "shared_circle": step.spread(circle.weights),
        "shared_circle_by_rarity": by_rarity,
        "three_steps": circles_of(by_rarity.times(tables.columns["root_rarity"]), 5, ACQUAINTANCES),
        "taste": taste,
        "same_item_same_day": overlap(tables.occasions, users, 30),
        "in_alike_users_circles": circles_of(taste, 1 / 3, ALIKE_USERS),
        "follows_user": WeightedNodes.listed(tables.followers, users).sums(size),
    }


def _fitted(trust: sp.csr_array, tables_of: Callable[[sp.csr_array, np.ndarray], People]) -> np.ndarray:
    prior, size, random = np.array(list(PRIORS.values())), trust.shape[0], np.random.default_rng(0)
    hidden = _hidden_links(trust, random)
    users = random.permutation(np.flatnonzero(np.diff(hidden.indptr))).astype(np.int32)
    if not len(users := users[:EXAMPLES]):
        return prior
    tables, nobody = tables_of(trust - hidden, prior), top_k.unlisted(np.arange(size) > 0)
    parts = []
    for rows in np.array_split(users, -(-len(users) // EXAMPLES_AT_ONCE)):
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
