"""The ranking model's tables: the normalised matrices, their leading axes, and each node's degrees."""

from typing import Any, NamedTuple

import numpy as np

from features.core.graph import Bundles, Graph
from models.data.requests import NOTHING
from models.data.spectrum import normalised, spectrum
from models.data.taste import ITEM_POWER, USER_POWER
from models.data.view import MEMORIES, View
from models.kith.least_squares import alternate
from models.kith.settings import RankingSettings
from models.layers.walks import LONGEST, bundles_of, users_of_items

FACTOR_RANK, FACTOR_RIDGE, FACTOR_SWEEPS, UNSEEN = 64, 4.0, 3, 0.1  # weighted least squares


class Tables(NamedTuple):
    """`N` is the degree-normalised matrix of liked rows. A user's *circle* is their friends and their followers."""

    power: Any  # [rank], the squared singular values of `N`
    user_axes: Any  # [U, rank] int16, in steps of `axes_unit`: the largest table, and only ever summed
    axes_unit: Any  # [1]
    item_axes: Any  # [I, rank]
    item_length: Any  # [I], the norm of each item's axes
    user_scale: Any  # [U], each user's factor in `N`
    item_scale: Any  # [I]
    likeness_scale: Any  # [U], which turns an overlap into a cosine
    circle_scale: Any  # [U]
    energy: Any  # [U], the squared norm of each row of `N`
    item_factors: Any  # [I, FACTOR_RANK], whitened; NOTHING without `least_squares`
    prior: Any  # [I], each item's part in every blend
    item_signals: dict[str, Any]  # each [I]
    user_items: Bundles
    item_users: Bundles
    circles: Bundles
    followers: Graph  # those whom the user does not follow back, with the links' weights


def ranking_tables(view: View, settings: RankingSettings) -> Tables:
    problem = view.problem
    liked, trust = problem.matrix(view.positive), view.trust()
    matrix, circle = normalised(liked, USER_POWER, ITEM_POWER), trust + trust.T
    users, power, items = spectrum(matrix, max(min(settings.rank, min(matrix.shape) // 4), 2))
    user_count, item_count = liked.sum(1), liked.sum(0)
    activity, popularity = np.log1p(user_count), np.log1p(item_count)
    recent = _recent_popularity(view) if settings.uses_time(problem) else {}
    signals = {"popularity": popularity, "fans_activity": liked.T @ activity / (item_count + 1)} | recent
    factors = NOTHING
    if "least_squares" not in settings.without:
        user_start = 0.5 * users[:, :FACTOR_RANK] * np.exp(USER_POWER * activity)[:, None]
        item_start = 0.3 * items[:, :FACTOR_RANK] * np.exp(ITEM_POWER * popularity)[:, None]
        _, factors = alternate(liked * (1 + UNSEEN), user_start, item_start, FACTOR_RIDGE, FACTOR_SWEEPS, UNSEEN)
        factors = _whitened(factors)
    followers, unit = trust.T.tocsr(), max(np.abs(users).max(), 1e-9) / 32_000
    return Tables(
        power=power,
        user_axes=np.rint(users / unit).astype(np.int16),
        axes_unit=_single(np.array([unit])),
        item_axes=_single(items),
        item_length=_single(np.linalg.norm(items, axis=1)),
        user_scale=_scale(user_count, USER_POWER),
        item_scale=_scale(item_count, ITEM_POWER),
        likeness_scale=_scale(user_count, 0.5 - USER_POWER),
        circle_scale=_scale(np.diff(circle.indptr), 0.5),
        energy=_single(matrix.power(2).sum(1)),
        item_factors=factors,
        prior=_single(0.3 * recent[f"popularity_{MEMORIES[-1]}"] if recent else 1e-4 * popularity),
        item_signals={name: _single(signal) for name, signal in signals.items()},
        user_items=bundles_of(liked),
        item_users=users_of_items(liked),
        circles=bundles_of(circle),
        followers=Graph.of_matrix(followers - followers.multiply(trust.sign()), LONGEST),
    )


def _whitened(factors: np.ndarray) -> np.ndarray:
    """The factors `z` in units where a user's least-squares problem is `(1 + Σ z zᵀ) x = Σ z`, over their items."""
    shared = UNSEEN * (factors.T @ factors).astype(np.float64) + FACTOR_RIDGE * np.eye(factors.shape[1])
    return _single(factors @ np.linalg.inv(np.linalg.cholesky(shared)).T)


def _recent_popularity(view: View) -> dict[str, np.ndarray]:
    item, ages = view.problem.rows.item[view.positive], view.ages(view.positive)
    counts = {span: np.bincount(item, np.exp(-ages / span), view.problem.items) for span in MEMORIES}
    return {f"popularity_{span}": np.log1p(count) for span, count in counts.items()}


def _scale(count: np.ndarray, power: float) -> np.ndarray:
    """A node's factor in a normalised matrix, and 0 for one with no entries."""
    return _single(np.maximum(count, 1) ** -power * (count > 0))


def _single(table: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(table, np.float32)
