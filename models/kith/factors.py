"""Low-rank tables for the rating model. Their axes differ between views, so only their products are signals."""

import numpy as np
import scipy.sparse as sp

from models.data.spectrum import normalised, spectrum, unit_rows
from models.kith.least_squares import alternate

TASTE_RANK, RESIDUAL_RANK = 24, 16
OPINION_SHRINKAGE, CIRCLE_SHRINKAGE = 8, 2
FACTOR_RIDGE, FACTOR_SWEEPS = 17.0, 4


def factor_tables(rated: sp.csr_array, residuals: sp.csr_array, circle: sp.csr_array) -> dict[str, np.ndarray]:
    """`taste`: from who rated what. `opinions`: residuals spread over taste. `factors`: of the residuals themselves."""
    user_count, item_count = rated.sum(1)[:, None], rated.sum(0)[:, None]
    user_taste, power, item_taste = spectrum(normalised(rated, 0.5, 0.3), TASTE_RANK + 1, 2)
    user_taste, item_taste = unit_rows(user_taste[:, 1:] * power[1:]), unit_rows(item_taste[:, 1:])  # the first is size
    opinions = residuals @ item_taste / (user_count + OPINION_SHRINKAGE)
    user_factors, item_factors = _factorised(residuals, item_count[:, 0])
    circle_size = circle.sum(1)[:, None] + CIRCLE_SHRINKAGE
    return {
        "user_taste": user_taste,
        "item_taste": item_taste,
        "user_factors": user_factors,
        "item_factors": item_factors,
        "user_opinions": opinions,
        "item_opinions": residuals.T @ user_taste / (item_count + OPINION_SHRINKAGE),
        "circle_opinions": circle @ opinions / circle_size,
        "circle_factors": circle @ user_factors / circle_size,
    }


def _factorised(residuals: sp.csr_array, item_count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Alternating least squares on the observed residuals, started from their SVD."""
    items = spectrum(normalised(residuals, 0.35, 0.35), RESIDUAL_RANK).right * ((item_count + 1) ** 0.2)[:, None]
    items *= 0.25 / np.sqrt(item_count @ np.square(items) / max(item_count.sum(), 1) + 1e-12)
    users = np.zeros((residuals.shape[0], RESIDUAL_RANK), np.float32)
    return alternate(residuals, users, items.astype(np.float32), FACTOR_RIDGE, FACTOR_SWEEPS)
