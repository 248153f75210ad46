"""Low-rank tables for the rating model. Their axes differ between views, so only their products are signals."""

import numpy as np
import scipy.sparse as sp

from models.data.spectrum import normalised, spectrum, unit_rows

TASTE_RANK, RESIDUAL_RANK = 24, 8
OPINION_SHRINKAGE, CIRCLE_SHRINKAGE = 8, 2
FACTOR_RIDGE, FACTOR_SWEEPS = 12.0, 2


def factor_tables(rated: sp.csr_array, residuals: sp.csr_array, circle: sp.csr_array) -> dict[str, np.ndarray]:
    """`taste`: from who rated what. `opinions`: residuals spread over taste. `factors`: of the residuals themselves."""
    user_count, item_count = rated.sum(1)[:, None], rated.sum(0)[:, None]
    user_taste, power, item_taste = spectrum(normalised(rated, 0.5, 0.3), TASTE_RANK + 1, 2)
    user_taste, item_taste = unit_rows(user_taste[:, 1:] * power[1:]), unit_rows(item_taste[:, 1:])  # the first is size
    opinions = residuals @ item_taste / (user_count + OPINION_SHRINKAGE)
    user_factors, item_factors = _factorised(rated, residuals, item_count[:, 0])
    circle_size = circle.sum(1)[:, None] + CIRCLE_SHRINKAGE
    return {
        **{"user_taste": user_taste, "item_taste": item_taste, "user_factors": user_factors, "item_factors": item_factors},
        **{"user_opinions": opinions, "item_opinions": residuals.T @ user_taste / (item_count + OPINION_SHRINKAGE)},
        **{"circle_opinions": circle @ opinions / circle_size, "circle_factors": circle @ user_factors / circle_size},
    }


def _factorised(rated: sp.csr_array, residuals: sp.csr_array, item_count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Alternating least squares on the observed residuals, started from their SVD."""
    items = spectrum(normalised(residuals, 0.35, 0.35), RESIDUAL_RANK).right * ((item_count + 1) ** 0.2)[:, None]
    items *= 0.25 / np.sqrt(item_count @ np.square(items) / max(item_count.sum(), 1) + 1e-12)
    users = _ridge_solutions(rated, residuals, items)
    for _ in range(FACTOR_SWEEPS):
        items = _ridge_solutions(rated.T, residuals.T, users)
        users = _ridge_solutions(rated, residuals, items)
    return users, items


def _ridge_solutions(rated: sp.sparray, residuals: sp.sparray, others: np.ndarray) -> np.ndarray:
    """Conjugate gradients for all nodes at once: three steps suffice under so strong a ridge."""
    products = np.einsum("na,nb->nab", others, others).reshape(len(others), -1)
    grams = (rated @ products).reshape(-1, RESIDUAL_RANK, RESIDUAL_RANK)
    rest = residuals @ others
    solution, direction, size = np.zeros_like(rest), rest, np.einsum("na,na->n", rest, rest)[:, None]
    for _ in range(3):
        image = np.einsum("nab,nb->na", grams, direction) + FACTOR_RIDGE * direction
        step = size / (np.einsum("na,na->n", direction, image)[:, None] + 1e-12)
        solution, rest, previous = solution + step * direction, rest - step * image, size
        size = np.einsum("na,na->n", rest, rest)[:, None]
        direction = rest + size / (previous + 1e-12) * direction
    return solution
