"""What items' tags and numbers say of their ratings: to everyone, and to each user."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr

from features.core.item_table import ItemTable
from models.data.attributes import number_columns, tag_matrix
from models.framework import tf
from models.tracing import AnyLength

MOST_OF_AN_ITEM = 12  # tags that a user's effects are looked up for; the commonest have the most ratings
BIAS_RIDGE = 8.0  # against one for each item with many ratings
PRIOR_PAIRS = 300  # pairs of ratings; with fewer, an attribute's variance is mostly that of all its kind
PRECISION = 1e-4  # of the regression


class Attributes(NamedTuple):
    """Each is a matrix with a row for each item. A kind that the item table lacks has no columns."""

    tags: sp.csr_array
    numbers: sp.csr_array

    @classmethod
    def of(cls, table: ItemTable) -> Attributes:
        numbers = np.reshape(list(number_columns(table).values()), (-1, len(table.listed))).T
        return cls(tag_matrix(table), sp.csr_array(numbers, dtype=np.float32))

    def kinds(self) -> dict[str, sp.csr_array]:
        return {name: matrix for name, matrix in self._asdict().items() if matrix.shape[1]}


class Effects(NamedTuple):
    """How much more than others each user likes each attribute of one kind."""

    columns: Any  # [I, W] int64, each item's attributes
    values: Any  # [I, W], 1 for a tag, or the number; 0 in the padding
    keys: AnyLength  # ascending: an attribute in the low 32 bits, and a user above them
    effects: AnyLength  # the residual that each key's user is expected to give for a value of 1


def effect_sums(table: Effects, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """`[B, N, 1]`: the sum of the effects on `users [B]` of the attributes of `items [B, N]`."""
    wanted = tf.cast(users, tf.int64)[:, None, None] * (1 << 32) + tf.gather(table.columns, items)
    found = tf.reshape(tf.searchsorted(table.keys.values, tf.reshape(wanted, [-1])), tf.shape(wanted))
    effects = tf.where(tf.gather(table.keys.values, found) == wanted, tf.gather(table.effects.values, found), 0.0)
    return tf.reduce_sum(effects * tf.gather(table.values, items), 2, keepdims=True)


def expected_bias(attributes: Attributes, bias: np.ndarray, share: np.ndarray) -> np.ndarray:
    """`[I]`: the bias that an item's attributes alone predict, by ridge regression.

    Args:
        share: How much of an item's mean deviation its shrunk `bias` holds. That is also its weight here.
    """
    matrix, root = sp.hstack(attributes, "csr", np.float64), np.sqrt(share)
    weighted, target = sp.diags_array(root) @ matrix, bias / np.maximum(root, 1e-6)
    return matrix @ lsqr(weighted, target, np.sqrt(BIAS_RIDGE), PRECISION, PRECISION)[0]


def user_effects(matrix: sp.csr_array, rated: sp.csr_array, residuals: sp.csr_array) -> Effects:
    """Each user's slope of their residuals in each attribute, which for a tag is their mean residual on it.

    A slope is shrunk by how much users are seen to differ on that attribute. If two ratings of one user with the
    attribute are no more alike than any two, its slopes are close to 0. `rated` and `residuals` have the same entries.
    """
    columns, values = _first_entries(matrix)
    items = np.repeat(np.arange(len(columns)), columns.shape[1])
    matrix = sp.csr_array((values.ravel(), (items, columns.ravel())), matrix.shape, np.float64)
    matrix.eliminate_zeros()
    squares = matrix.power(2)
    totals, sizes = residuals @ matrix, rated @ squares

    # Sums over the pairs of distinct ratings of one user.
    products = totals.power(2).sum(0) - np.bincount(rated.indices, residuals.data**2, len(columns)) @ squares
    pairs = sizes.power(2).sum(0) - rated.sum(0) @ squares.power(2)
    overall = products.sum() / (pairs.sum() + PRIOR_PAIRS)
    variance = np.maximum(products + PRIOR_PAIRS * overall, 0) / (pairs + PRIOR_PAIRS)
    noise = np.square(residuals.data).sum() / max(residuals.nnz, 1) + 1e-6

    ratio = sp.diags_array(variance / noise)
    totals, sizes = totals @ ratio, sizes @ ratio
    sizes.data = 1 / (sizes.data + 1)
    effects = totals.multiply(sizes).sorted_indices().tocoo()
    keys = np.r_[effects.row.astype(np.int64) << 32 | effects.col, np.iinfo(np.int64).max]
    return Effects(columns, values, AnyLength(keys), AnyLength(np.r_[effects.data, 0].astype(np.float32)))


def _first_entries(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's first `MOST_OF_AN_ITEM` entries, padded with 0."""
    matrix, count = matrix.sorted_indices(), np.diff(matrix.indptr)
    places = np.arange(min(count.max(), MOST_OF_AN_ITEM))
    entries = np.where(places < count[:, None], matrix.indptr[:-1, None] + places, -1)
    return np.r_[matrix.indices, 0][entries].astype(np.int64), np.r_[matrix.data, 0][entries].astype(np.float32)
