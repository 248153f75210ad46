"""The ranking model's tables: the normalised matrices, their leading axes, and each node's degrees."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from features.core.graph import Graph
from models.data.requests import NOTHING
from models.data.sizes import is_large, vector_width
from models.data.spectrum import normalised, spectrum
from models.data.sums import totals
from models.data.taste import ITEM_POWER, USER_POWER
from models.data.view import MEMORIES, View
from models.kith.least_squares import alternate
from models.kith.settings import RankingSettings
from models.layers.halves import halved
from models.layers.products import Keys
from models.layers.walks import LONGEST, Walks, walks_of

FACTOR_RANK, FACTOR_RIDGE, FACTOR_SWEEPS, UNSEEN = 64, 4.0, 3, 0.1  # weighted least squares


class Tables(NamedTuple):
    """`N` is the degree-normalised matrix of liked rows."""

    power: Any  # [rank], the squared singular values of `N`
    user_axes: Any  # [U, rank] int16, in steps of `axes_unit`: the largest table, and only ever summed
    axes_unit: Any  # [1]
    item_axes: Keys  # [I, rank]
    item_length: Any  # [I], the norm of each item's axes
    user_scale: Any  # [U], each user's factor in `N`
    item_scale: Any  # [I]
    likeness_scale: Any  # [U], which turns an overlap into a cosine
    circle_scale: Any  # [U]
    energy: Any  # [U], the squared norm of each row of `N`
    item_factors: Any  # [I, at most FACTOR_RANK], whitened; NOTHING without `least_squares`
    prior: Any  # [I], each item's part in every blend
    item_signals: dict[str, Any]  # each [I]
    walks: Walks
    followers: Graph  # those whom the user does not follow back, with the links' weights


def ranking_tables(view: View, settings: RankingSettings) -> Tables:
    problem = view.problem
    liked, trust = problem.matrix(view.positive), view.trust()
    matrix, rank = normalised(liked, USER_POWER, ITEM_POWER), vector_width(sum(liked.shape), settings.rank)
    users, power, items = spectrum(matrix, max(min(rank, min(matrix.shape) // 4), 2))
    energy = _single(sp.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape).sum(1))
    del matrix
    user_count, item_count = liked.sum(1), liked.sum(0)
    activity, popularity = np.log1p(user_count), np.log1p(item_count)
    recent = _recent_popularity(view) if settings.uses_time(problem) else {}
    signals = {"popularity": popularity, "fans_activity": liked.T @ activity / (item_count + 1)} | recent
    factors = NOTHING if "least_squares" in settings.without else _factors(liked, users, items, activity, popularity)
    followers, unit = trust.T.tocsr(), max(users.max(), -users.min(), 1e-9) / 32_000
    users /= unit
    users = np.rint(users, out=users).astype(np.int16)
    del liked
    return Tables(
        power=power,
        user_axes=users,
        axes_unit=_single(np.array([unit])),
        item_axes=Keys.stored(items),
        item_length=_single(np.linalg.norm(items, axis=1)),
        user_scale=_scale(user_count, USER_POWER),
        item_scale=_scale(item_count, ITEM_POWER),
        likeness_scale=_scale(user_count, 0.5 - USER_POWER),
        circle_scale=_scale(np.diff((trust + followers).indptr), 0.5),
        energy=energy,
        item_factors=factors,
        prior=_single(0.3 * recent[f"popularity_{MEMORIES[-1]}"] if recent else 1e-4 * popularity),
        item_signals={name: _single(signal) for name, signal in signals.items()},
        walks=walks_of(view),
        followers=Graph.of_matrix(followers - followers.multiply(trust.sign()), LONGEST).for_lookups(),
    )


def _factors(
    liked: sp.csr_array, users: np.ndarray, items: np.ndarray, activity: np.ndarray, popularity: np.ndarray
) -> np.ndarray:
    """The items' least-squares factors, starting from the leading axes."""
    rank = vector_width(sum(liked.shape), FACTOR_RANK)
    users = users[:, :rank] * (0.5 * np.exp(USER_POWER * activity))[:, None]
    items = items[:, :rank] * (0.3 * np.exp(ITEM_POWER * popularity))[:, None]
    sweeps = 1 if is_large(liked.nnz) else FACTOR_SWEEPS
    targets = sp.csr_array((liked.data * (1 + UNSEEN), liked.indices, liked.indptr), liked.shape)
    return halved(_whitened(alternate(targets, users, items, FACTOR_RIDGE, sweeps, UNSEEN)[1]))


def _whitened(factors: np.ndarray) -> np.ndarray:
    """The factors `z` in units where a user's least-squares problem is `(1 + Σ z zᵀ) x = Σ z`, over their items."""
    shared = UNSEEN * (factors.T @ factors).astype(np.float64) + FACTOR_RIDGE * np.eye(factors.shape[1])
    return _single(factors @ _single(np.linalg.inv(np.linalg.cholesky(shared)).T))


def _recent_popularity(view: View) -> dict[str, np.ndarray]:
    item, ages = view.problem.rows.item[view.positive], view.ages(view.positive)
    counts = {span: totals(item, np.exp(-ages / span), view.problem.items) for span in MEMORIES}
    return {f"popularity_{span}": np.log1p(count) for span, count in counts.items()}


def _scale(count: np.ndarray, power: float) -> np.ndarray:
    """A node's factor in a normalised matrix, and 0 for one with no entries."""
    return _single(np.maximum(count, 1) ** -power * (count > 0))


def _single(table: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(table, np.float32)
