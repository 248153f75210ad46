"""Alternating ridge regression for matrix factors, by conjugate gradients over all nodes at once."""

import numpy as np
import scipy.sparse as sp

STEPS = 2  # each half-sweep starts from the last one's solution, so few are needed
ENTRIES_AT_ONCE = 4096  # their gathered vectors stay in a CPU's cache


def alternate(
    targets: sp.csr_array, users: np.ndarray, items: np.ndarray, ridge: float, sweeps: int, absent: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Improve `users @ items.T` as a fit to the entries of `targets`, ending on the users.

    Every cell, stored or not, is also pulled to zero with the weight `absent`: 0 for ratings, more for clicks.
    """
    transposed = targets.T.tocsr()
    users = _solve(targets, users, items, ridge, absent)
    for _ in range(sweeps):
        items = _solve(transposed, items, users, ridge, absent)
        users = _solve(targets, users, items, ridge, absent)
    return users, items


def _solve(targets: sp.csr_array, solution: np.ndarray, others: np.ndarray, ridge: float, absent: float) -> np.ndarray:
    rows = np.repeat(np.arange(targets.shape[0]), np.diff(targets.indptr))
    everywhere = absent * others.T @ others + ridge * np.eye(others.shape[1], dtype=np.float32)

    def fitted(vectors: np.ndarray) -> np.ndarray:
        values = np.empty(targets.nnz, np.float32)
        for start in range(0, targets.nnz, ENTRIES_AT_ONCE):
            span = slice(start, start + ENTRIES_AT_ONCE)
            values[span] = _dots(vectors.take(rows[span], 0), others.take(targets.indices[span], 0))[:, 0]
        return values

    def spread(values: np.ndarray) -> np.ndarray:
        return sp.csr_array((values, targets.indices, targets.indptr), targets.shape) @ others

    direction = rest = spread(targets.data - fitted(solution)) - solution @ everywhere
    size = _dots(rest, rest)
    for _ in range(STEPS):
        image = spread(fitted(direction)) + direction @ everywhere
        step = size / (_dots(direction, image) + 1e-12)
        solution, rest, previous = solution + step * direction, rest - step * image, size
        size = _dots(rest, rest)
        direction = rest + size / (previous + 1e-12) * direction
    return solution


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("nd,nd->n", left, right)[:, None]
