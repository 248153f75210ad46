"""Alternating ridge regression for matrix factors, by conjugate gradients over many nodes at once."""

import numpy as np
import scipy.sparse as sp

from models.data.threads import in_threads, row_blocks, rows_of

STEPS = 2  # each half-sweep starts from the last one's solution, so few are needed
ENTRIES_AT_ONCE = 8192  # their gathered vectors stay in a CPU's cache


def alternate(
    targets: sp.csr_array, users: np.ndarray, items: np.ndarray, ridge: float, sweeps: int, absent: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Improve `users @ items.T` as a fit to the entries of `targets`, the users first in each sweep.

    Every cell, stored or not, is also pulled to zero with the weight `absent`: 0 for ratings, more for clicks.
    """
    transposed = targets.T.tocsr()
    for _ in range(sweeps):
        users = solve(targets, users, items, ridge, absent)
        items = solve(transposed, items, users, ridge, absent)
    return users, items


def solve(
    targets: sp.csr_array, start: np.ndarray, others: np.ndarray, ridge: float, absent: float = 0.0
) -> np.ndarray:
    """Better factors for the rows of `targets`, given those of its columns."""
    everywhere = absent * (others.T @ others) + ridge * np.eye(others.shape[1], dtype=np.float32)
    others, found = np.ascontiguousarray(others), np.empty_like(start, order="C")

    def fill(block: slice) -> None:
        found[block] = _improved(rows_of(targets, block), start[block], others, everywhere)

    in_threads(fill, row_blocks(np.diff(targets.indptr) + 1, ENTRIES_AT_ONCE))
    return found


def _improved(targets: sp.csr_array, solution: np.ndarray, others: np.ndarray, everywhere: np.ndarray) -> np.ndarray:
    theirs, count = others.take(targets.indices, 0), np.diff(targets.indptr)
    positions = np.arange(targets.nnz, dtype=targets.indptr.dtype)
    weighted = sp.csr_array((targets.data, positions, targets.indptr), (len(count), targets.nnz))

    def fitted(vectors: np.ndarray) -> np.ndarray:
        return _dots(np.repeat(vectors, count, 0), theirs)[:, 0]

    def spread(values: np.ndarray) -> np.ndarray:
        weighted.data = values
        return weighted @ theirs

    direction = rest = spread(targets.data - fitted(solution)) - _times(solution, everywhere)
    size = _dots(rest, rest)
    for _ in range(STEPS):
        image = spread(fitted(direction)) + _times(direction, everywhere)
        step = size / (_dots(direction, image) + 1e-12)
        solution, rest, previous = solution + step * direction, rest - step * image, size
        size = _dots(rest, rest)
        direction = rest + size / (previous + 1e-12) * direction
    return solution


def _times(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """In products too small for the BLAS to start threads of its own, which would fight with ours."""
    return np.concatenate([vectors[start : start + 48] @ matrix for start in range(0, len(vectors), 48)])


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("nd,nd->n", left, right)[:, None]
