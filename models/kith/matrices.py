"""The ranking model's tables: the normalised matrices, their leading axes, and each node's degrees."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from features.core.graph import Graph
from models.data.evidence import Evidence
from models.data.spectrum import normalised, spectrum
from models.data.taste import ITEM_POWER, USER_POWER
from models.kith.least_squares import alternate
from models.kith.settings import RankingSettings

FACTOR_RANK, FACTOR_RIDGE, FACTOR_SWEEPS, ABSENT = 64, 4.0, 3, 0.1  # weighted least squares
CIRCLE_RANK = 64  # the axes on which friends' tastes are summed


def ranking_tables(evidence: Evidence, settings: RankingSettings) -> dict[str, Any]:
    problem = evidence.problem
    liked, trust = problem.matrix(evidence.targets), evidence.trust()
    matrix, circle = normalised(liked, USER_POWER, ITEM_POWER), normalised((trust + trust.T) / 2, 0.5, 0.5)
    users, power, items = spectrum(matrix, max(min(settings.rank, min(matrix.shape) // 4), 2))
    activity, fame = np.log1p(liked.sum(1)), np.log1p(liked.sum(0))
    item_signals = [fame, liked.T @ activity / (liked.sum(0) + 1)]
    for weights in evidence.recency() if settings.forecasts(problem) else ():
        item_signals.append(np.log1p(np.bincount(problem.rows.item[evidence.targets], weights, problem.items)))
    tables = {
        "user_axes": users[:, :CIRCLE_RANK],
        "power": power,
        "item_axes": items,
        "item_length": np.linalg.norm(items, axis=1),
        "user_scale": np.maximum(liked.sum(1), 1) ** (USER_POWER - 0.5),
        "user_signals": np.column_stack(
            [activity, np.log1p(np.diff(circle.indptr)), liked @ fame / (liked.sum(1) + 1)]
        ),
        "item_signals": np.column_stack(item_signals),
        "trend": item_signals[-1] * 0.3 if len(item_signals) > 2 else fame * 1e-4,
    }
    if "least_squares" not in settings.without:
        user_start = 0.5 * users[:, :FACTOR_RANK] * np.exp(USER_POWER * activity)[:, None]
        item_start = 0.3 * items[:, :FACTOR_RANK] * np.exp(ITEM_POWER * fame)[:, None]
        factors = alternate(liked * (1 + ABSENT), user_start, item_start, FACTOR_RIDGE, FACTOR_SWEEPS, ABSENT)
        tables["user_factors"], tables["item_factors"] = factors
    matrices = {"likes": matrix.sorted_indices(), "fans": matrix.T.tocsr(), "circle": circle}
    return (
        {name: np.ascontiguousarray(table, np.float32) for name, table in tables.items()}
        | {name: _graph(matrices[name]) for name in ("likes", "circle")}
        | {f"{name}_matrix": _coordinates(value) for name, value in matrices.items()}
    )


def _graph(matrix: sp.csr_array) -> Graph:
    return Graph.of(matrix.shape[0], matrix.tocoo().row, matrix.indices, matrix.data[:, None])


def _coordinates(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    return np.column_stack(matrix.tocoo().coords).astype(np.int64), matrix.data
