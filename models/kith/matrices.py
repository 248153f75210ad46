"""The ranking model's tables: the normalised matrices, their leading axes, and each node's degrees."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from features.core.graph import Graph
from models.data.evidence import MEMORIES, Evidence
from models.data.spectrum import normalised, spectrum
from models.data.taste import ITEM_POWER, USER_POWER
from models.kith.least_squares import alternate
from models.kith.settings import RankingSettings

FACTOR_RANK, FACTOR_RIDGE, FACTOR_SWEEPS, ABSENT = 64, 4.0, 3, 0.1  # weighted least squares
LONGEST = 512  # of any one node's list, a walk follows this many entries
BUNDLE = 16


def ranking_tables(evidence: Evidence, settings: RankingSettings, homophily: float) -> dict[str, Any]:
    """A graph with no `homophily` is left out."""
    problem = evidence.problem
    liked, trust = problem.matrix(evidence.targets), evidence.trust() * (homophily > 0)
    matrix, circle = normalised(liked, USER_POWER, ITEM_POWER), normalised((trust + trust.T) / 2, 0.5, 0.5)
    users, power, items = spectrum(matrix, max(min(settings.rank, min(matrix.shape) // 4), 2))
    likes, fans, friends = liked.sum(1), liked.sum(0), np.diff(circle.indptr)
    activity, fame = np.log1p(likes), np.log1p(fans)
    recent = _recent_fame(evidence) if settings.forecasts(problem) else {}
    tables = {
        "power": power,
        "homophily": [homophily],
        "item_axes": items,
        "item_length": np.linalg.norm(items, axis=1),
        "user_scale": _scale(likes, USER_POWER),
        "item_scale": _scale(fans, ITEM_POWER),
        "likeness_scale": _scale(likes, 0.5 - USER_POWER),
        "circle_scale": _scale(friends, 0.5),
        "energy": matrix.power(2).sum(1),
        "user_signals": {"activity": activity, "circle": np.log1p(friends), "items_fame": liked @ fame / (likes + 1)},
        "item_signals": {"fame": fame, "fans_activity": liked.T @ activity / (fans + 1)} | recent,
        "trend": 0.3 * recent[f"fame_{MEMORIES[-1]}"] if recent else 1e-4 * fame,
    }
    if "least_squares" not in settings.without:
        user_start = 0.5 * users[:, :FACTOR_RANK] * np.exp(USER_POWER * activity)[:, None]
        item_start = 0.3 * items[:, :FACTOR_RANK] * np.exp(ITEM_POWER * fame)[:, None]
        factors = alternate(liked * (1 + ABSENT), user_start, item_start, FACTOR_RIDGE, FACTOR_SWEEPS, ABSENT)
        tables["user_factors"], tables["item_factors"] = factors
    # Every crowded item keeps the same users, in one seeded order, so that their overlaps stay whole.
    order = np.random.default_rng(0).permutation(problem.users)
    shuffled = liked[order].T.tocsr()
    shuffled.indices = order[shuffled.indices].astype(np.int32)
    walked = {"shelves": liked, "fans": shuffled, "circles": circle}
    return (
        _single_precision(tables)
        | {"user_axes": users.astype(np.float16)}  # the largest table, and only ever summed
        | {"likes": _graph(matrix, 4 * LONGEST), "circle": _graph(circle, LONGEST)}
        | {name: _graph(lists, LONGEST).bundled(BUNDLE) for name, lists in walked.items()}
    )


def _recent_fame(evidence: Evidence) -> dict[str, np.ndarray]:
    problem, ages = evidence.problem, evidence.ages()
    item = problem.rows.item[evidence.targets]
    return {f"fame_{span}": np.log1p(np.bincount(item, np.exp(-ages / span), problem.items)) for span in MEMORIES}


def _scale(count: np.ndarray, power: float) -> np.ndarray:
    """A node's factor in a normalised matrix, and 0 for one with no entries."""
    return np.maximum(count, 1) ** -power * (count > 0)


def _graph(matrix: sp.csr_array, cap: int) -> Graph:
    owner = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return Graph.of(matrix.shape[0], owner, matrix.indices, matrix.data[:, None], cap)


def _single_precision(tables: Any) -> Any:
    if isinstance(tables, dict):
        return {name: _single_precision(table) for name, table in tables.items()}
    return np.ascontiguousarray(tables, np.float32)
