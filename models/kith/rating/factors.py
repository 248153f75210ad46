"""Low-rank tables for the rating model. Their axes differ between views, so only their products are signals."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from models.data.spectrum import normalised, spectrum, unit_rows
from models.kith.least_squares import alternate, solve

TASTE_RANK, RESIDUAL_RANK = 24, 16
OPINION_SHRINKAGE, CIRCLE_SHRINKAGE = 8, 2
FACTOR_RIDGE, FACTOR_SWEEPS = 17.0, 4


class Factors(NamedTuple):
    """Taste comes from who rated what, opinions are residuals spread over taste, and factors fit the residuals."""

    user_taste: np.ndarray
    item_taste: np.ndarray
    user_factors: np.ndarray
    item_factors: np.ndarray
    user_opinions: np.ndarray
    item_opinions: np.ndarray
    circle_opinions: np.ndarray  # the shrunk mean over the user's friends and followers
    circle_factors: np.ndarray


def factor_tables(rated: sp.csr_array, residuals: sp.csr_array, circle: sp.csr_array) -> Factors:
    user_count, item_count = rated.sum(1)[:, None], rated.sum(0)[:, None]
    user_taste, power, item_taste = spectrum(normalised(rated, 0.5, 0.3), TASTE_RANK + 1, 2)
    user_taste, item_taste = unit_rows(user_taste[:, 1:] * power[1:]), unit_rows(item_taste[:, 1:])  # the first is size
    opinions = residuals @ item_taste / (user_count + OPINION_SHRINKAGE)
    user_factors, item_factors = _factorised(residuals, item_count[:, 0])
    circle_size = circle.sum(1)[:, None] + CIRCLE_SHRINKAGE
    tables = (
        *(user_taste, item_taste, user_factors, item_factors, opinions),
        residuals.T @ user_taste / (item_count + OPINION_SHRINKAGE),
        *(circle @ table / circle_size for table in (opinions, user_factors)),
    )
    return Factors._make(np.ascontiguousarray(table, np.float32) for table in tables)


def _factorised(residuals: sp.csr_array, item_count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Alternating least squares on the observed residuals, started from their SVD."""
    items = spectrum(normalised(residuals, 0.35, 0.35), RESIDUAL_RANK).right * ((item_count + 1) ** 0.2)[:, None]
    items *= 0.25 / np.sqrt(item_count @ np.square(items) / max(item_count.sum(), 1) + 1e-12)
    users = np.zeros((residuals.shape[0], RESIDUAL_RANK), np.float32)
    users, items = alternate(residuals, users, items.astype(np.float32), FACTOR_RIDGE, FACTOR_SWEEPS)
    return solve(residuals, users, items, FACTOR_RIDGE), items
