"""What a user is likely to take up, for the lists of a rating model.

A predicted rating says how much someone would like an item if they had it, and nothing about whether they would want
it. This is a softmax over the catalogue, whose logit is a weighted sum of a few products of a query with an item, and
of a ridge regression among the most popular items (Steck's EASE, WWW 2019).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from features.core.dataset import VALIDATION
from models.data.caching import once_for_each
from models.data.problem import ABSENT, Problem
from models.data.requests import NOTHING, Request, profiles
from models.data.spectrum import normalised
from models.data.taste import taste_space
from models.data.view import MEMORIES, View
from models.framework import tf
from models.layers import graphs, top_k
from models.layers.edges import Edges
from models.layers.products import Keys
from models.query import Query, build_query
from models.retrieval.index import Index, build_index, search
from models.retrieval.pools import Pool, Source
from models.tracing import as_tensors

BANDS = (4, 16)  # the taste's axes up to each of these, and those beyond, have a weight of their own
EXAMPLES, NEGATIVES = 6000, 600  # that the weights are fitted to
PRIOR_STRENGTH = 0.3
POPULAR_ITEMS, REGRESSION_RIDGE = 1024, 20.0


class Term(NamedTuple):
    prior: float  # the weight where there are few validation rows
    least: float | None = None


# In the order of `_products`, and then the regression. The user's own items and friends always count for something.
TERMS = {
    "popularity, for a user with few items": Term(1.0, 0.5),
    "popularity, for a user with many": Term(1.0),
    "trend": Term(0.0),
    "popularity, by how popular the user's items are": Term(0.0),
    "friends' taste": Term(1.0, 0.2),
    **{f"taste, band {band}": Term(5.0, 0.5) for band in range(len(BANDS) + 1)},
    "regression": Term(1.0, 0.0),
}


class TakeUp(NamedTuple):
    keys: Keys  # an item's taste, then its popularity and its trend
    item_vectors: Any  # [I, rank], what an item adds to its user's taste
    user_vectors: Any  # [U, rank]
    popularity: Any  # [I], a logarithm minus its mean over the rows
    slots: Any  # [at least I], from 1 for the popular items, and 0 for the rest
    popular: Any  # [slots], each slot's item
    regression: Any  # [slots, slots], from a user's popular items to each of the others
    weights: Any  # [terms]
    by_key: Index = NOTHING


def take_up_tables(view: View, weights: np.ndarray) -> TakeUp:
    taste, present = taste_space(view), view.roles != ABSENT
    count = view.count("items", present)
    popularity = np.log(count + 0.5)
    popularity -= popularity @ count / max(count.sum(), 1)
    trend = np.zeros_like(count)
    if view.dataset.timed:
        item = view.problem.rows.item[present]
        trend = np.log(np.bincount(item, np.exp(-view.ages(present) / MEMORIES[0]), len(count)) + 0.1)
    keys = np.column_stack([taste.items * (count / (count + 5))[:, None], popularity, trend]).astype(np.float32)
    vectors = taste.items * taste.item_weights[:, None]
    layouts, popular = Keys.of(keys), np.argsort(-count, kind="stable")[: min(POPULAR_ITEMS, (count > 0).sum())]
    slots = np.zeros(layouts.columns.shape[1], np.int32)
    slots[popular] = np.arange(len(popular)) + 1
    taken = normalised(view.problem.matrix(present), 0.5, 0)[:, popular]
    inverse = np.linalg.inv((taken.T @ taken).toarray() + REGRESSION_RIDGE * np.eye(len(popular)))
    regression = np.pad(np.eye(len(popular)) - inverse / np.diag(inverse), (1, 0)).astype(np.float32)
    return as_tensors(
        TakeUp(
            layouts,
            vectors,
            taste.users,
            popularity,
            slots,
            np.r_[0, popular].astype(np.int32),
            regression,
            weights.astype(np.float32),
        )
    )


def take_up_index(tables: TakeUp) -> TakeUp:
    return tables._replace(by_key=build_index(np.asarray(tables.keys.rows), np.asarray(tables.popularity)))


def take_up_source(tables: TakeUp, query: Query) -> Source:
    """Its scores are the logits."""
    vectors = tf.reduce_sum(_products(tables, query) * tables.weights[:-1, None], 1)
    regressed = _regressed(tables, query) * tables.weights[-1]

    def score(pool: Pool) -> tf.Tensor:
        return pool.products(vectors, tables.keys) + pool.lookup(regressed, tables.slots)

    def propose(count: tf.Tensor) -> list[tf.Tensor]:
        slots, _ = top_k.best_items(regressed, tf.reduce_max(count))
        return [*search(tables.by_key, vectors, count), top_k.first(tf.gather(tables.popular, slots), count)]

    return Source(score, propose)


def _regressed(tables: TakeUp, query: Query) -> tf.Tensor:
    """`[Q, slots]`: the regression from all that the user has taken up, liked or not, on a logarithmic scale."""
    taken = Edges.all(query.history).before(Edges.all(query.disliked))
    cells = tf.stack([taken.owner, tf.gather(tables.slots, taken.target)], 1)
    own = tf.scatter_nd(cells, tf.ones_like(taken.owner, tf.float32), [taken.size, tables.regression.shape[0]])
    predicted = tf.nn.relu(tf.matmul(own, tables.regression))
    return tf.math.log1p(10 * predicted / (tf.reduce_max(predicted, 1, keepdims=True) + 0.01))


def _products(tables: TakeUp, query: Query) -> tf.Tensor:
    """`[Q, terms - 1, d]`: each term's vector, whose product with an item's key is its part of the logit."""
    count, own = tf.cast(query.history.count, tf.float32)[:, None], graphs.real_edges(query.history)
    known = count / (count + 2)
    taste = tf.nn.l2_normalize(graphs.propagate(query.history, tables.item_vectors, own), 1) * known
    social = tf.nn.l2_normalize(
        graphs.propagate(query.friends, tables.user_vectors, graphs.real_edges(query.friends)), 1
    )
    mainstream = graphs.propagate(query.history, tables.popularity[:, None], own) / (count + 1)
    rank, one = taste.shape[1], tf.ones_like(count)
    popularity, trend = np.eye(rank + 2, dtype=np.float32)[rank:]
    band = np.searchsorted(BANDS, np.arange(rank), "right")
    tastes = [social, *(taste * (band == n).astype(np.float32) for n in range(len(BANDS) + 1))]
    plain = [(one - known) * popularity, known * popularity, one * trend, mainstream * popularity]
    return tf.stack([*plain, *(tf.pad(vector, [[0, 0], [0, 2]]) for vector in tastes)], 1)


@once_for_each
def fit_take_up(problem: Problem) -> np.ndarray:
    """The terms' weights that best predict, from the train rows, which items the validation rows have."""
    view, prior = View(problem, problem.dataset.train_view), np.array([term.prior for term in TERMS.values()])
    random, count = np.random.default_rng(0), view.count("items", view.roles != ABSENT).astype(np.float64)
    rows = np.flatnonzero((problem.rows.split == VALIDATION) & (count[problem.rows.item] > 0))
    if not len(rows):
        return prior
    rows = random.permutation(rows)[:EXAMPLES]
    user, item, tables = problem.rows.user[rows], problem.rows.item[rows], take_up_tables(view, prior)
    theirs = view.only(user)
    query = build_query(profiles(theirs, theirs.roles), Request.of(user))
    chance = count**0.75 / (count**0.75).sum()
    keys = tables.keys.rows.numpy()
    vectors = _products(tables, query).numpy()
    drawn = random.choice(problem.items, NEGATIVES, p=chance)
    asked = np.c_[item, np.tile(drawn, (len(item), 1))]
    products = np.einsum("btd,bd->tb", vectors, keys[item])[..., None], vectors.swapaxes(0, 1) @ keys[drawn].T
    regressed = np.take_along_axis(_regressed(tables, query).numpy(), tables.slots.numpy()[asked], 1)
    features = np.concatenate([np.concatenate(products, 2), regressed[None]]).reshape(len(TERMS), -1)
    owned = problem.matrix(view.roles != ABSENT)[user][:, drawn].toarray() > 0
    offsets = np.c_[-np.log(chance[item]), np.where(owned, -1e9, -np.log(chance[drawn]))].astype(np.float32)

    share = np.bincount(user)[user].astype(np.float32) ** -0.5  # so that no heavy user decides the weights

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax((weights.astype(np.float32) @ features).reshape(offsets.shape) + offsets, 1)
        errors = np.exp(logs)
        errors[:, 0] -= 1
        errors *= share[:, None]
        value = PRIOR_STRENGTH * np.square(weights - prior).sum() - logs[:, 0].astype(np.float64) @ share
        return value / len(rows), (2 * PRIOR_STRENGTH * (weights - prior) + features @ errors.ravel()) / len(rows)

    bounds = [(term.least, None) for term in TERMS.values()]
    return minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 30, "ftol": 1e-5}).x
