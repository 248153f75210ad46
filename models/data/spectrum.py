"""Degree normalisation and a truncated SVD, in time and memory linear in a sparse matrix's entries."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from models.data.sums import totals
from models.data.threads import multiplied


class Spectrum(NamedTuple):
    """A matrix is about `left @ right.T`. `left` is orthonormal; `power` holds the squared singular values."""

    left: np.ndarray  # [rows, rank]
    power: np.ndarray  # [rank], descending
    right: np.ndarray  # [columns, rank]


def normalised(matrix: sp.csr_array, row_power: float, column_power: float) -> sp.csr_array:
    """Divide each entry by these powers of its row's and its column's number of entries."""
    rows, columns = np.diff(matrix.indptr), totals(matrix.indices, 1, matrix.shape[1])
    scale = np.repeat(np.maximum(rows, 1, dtype=np.float32) ** -row_power, rows)
    scale *= (np.maximum(columns, 1, dtype=np.float32) ** -column_power)[matrix.indices]
    scale *= matrix.data
    return sp.csr_array((scale, matrix.indices, matrix.indptr), matrix.shape)


def spectrum(matrix: sp.csr_array, rank: int, sweeps: int = 3) -> Spectrum:
    """Randomised subspace iteration. Past the matrix's own rank the columns are zero, so shapes never vary."""
    transposed = matrix.T.tocsr()
    left = np.random.default_rng(0).standard_normal((matrix.shape[0], rank), np.float32)
    for _ in range(sweeps):
        left = multiplied(matrix, multiplied(transposed, left))
        power, axes = _principal_axes(left)
        real = power > power[0] * 1e-6
        left = left @ (axes * real / np.sqrt(np.where(real, power, 1)))
    right = multiplied(transposed, left)
    power, axes = _principal_axes(right)
    return Spectrum(left @ axes, power, right @ axes)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)


def _principal_axes(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    power, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    return np.maximum(power[::-1], 0).astype(np.float32), axes[:, ::-1].astype(np.float32)
