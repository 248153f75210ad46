"""Regularised user and item biases: the trivial rating model, and the base that the networks add to."""

import itertools
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

SWEEPS = 12
RIDGES = np.array(list(itertools.product((2, 5, 10, 20), (1, 2, 4, 8))), np.float32)  # (user, item) to choose from


class Biases(NamedTuple):
    mean: float
    user: np.ndarray  # [U, ridges]
    item: np.ndarray  # [I, ridges]

    def predict(self, user: np.ndarray, item: np.ndarray) -> np.ndarray:
        return self.mean + self.user[user] + self.item[item]


def fit_biases(weights: sp.csr_array, labels: np.ndarray, ridges: np.ndarray) -> Biases:
    """Alternating ridge regression, for each row of `ridges` at once. `labels` align with `weights.data`."""
    mean = float(weights.data @ labels.astype(np.float64) / max(weights.data.sum(dtype=np.float64), 1e-9))
    centred = sp.csr_array((weights.data * (labels - mean), weights.indices, weights.indptr), weights.shape)
    user_total, item_total = centred.sum(1)[:, None], centred.sum(0)[:, None]
    user_mass, item_mass = weights.sum(1)[:, None] + ridges[:, 0], weights.sum(0)[:, None] + ridges[:, 1]
    user = np.zeros_like(user_mass)
    for _ in range(SWEEPS):
        item = (item_total - weights.T @ user) / item_mass
        user = (user_total - weights @ item) / user_mass
    return Biases(mean, user, item)
