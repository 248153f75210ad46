"""Lists of each node's strongest neighbours, all of one width. No TensorFlow."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from models.data.sizes import list_width
from models.data.threads import in_threads, row_blocks, rows_of

ENTRIES_AT_ONCE = 1 << 20


class Neighbours(NamedTuple):
    """Each `[N, K]`. Node 0, with no weight, fills up a list."""

    nodes: Any
    weights: Any

    def matrix(self) -> sp.csr_array:
        """`[N, N]`"""
        real = self.weights > 0
        ends = np.r_[0, real.sum(1).cumsum()].astype(np.int32)
        return sp.csr_array((self.weights[real], self.nodes[real], ends), (len(real),) * 2)


class ProductRows(NamedTuple):
    """The rows `block` of `left @ right`, a square matrix too large to hold. Workers share out such tasks."""

    left: sp.csr_array
    right: sp.csr_array
    block: slice
    first: int  # the node of the block's first row
    width: int

    def strongest(self) -> Neighbours:
        product = rows_of(self.left, self.block) @ self.right
        own = np.arange(product.shape[0], dtype=product.indices.dtype) + self.first
        product.data[product.indices == np.repeat(own, np.diff(product.indptr))] = 0
        return _strongest(product, self.width)


Workers = Callable[[Sequence[ProductRows]], Iterable[Neighbours]]
THREADS: Workers = partial(in_threads, ProductRows.strongest)


def strongest_products(left: sp.csr_array, right: sp.csr_array, width: int, workers: Workers) -> Neighbours:
    """The largest entries of each row of `left @ right`, off the diagonal."""
    lengths, rows = np.diff(right.indptr).astype(np.float32), row_blocks(np.diff(left.indptr), ENTRIES_AT_ONCE)
    pairs = np.concatenate([_pattern(rows_of(left, block)) @ lengths for block in rows]).astype(np.int64)
    # SciPy sets up arrays of a whole row for each product, so a block must have more entries than a row.
    blocks = row_blocks(pairs + width, max(ENTRIES_AT_ONCE, 4 * right.shape[1]))
    return _joined(workers([ProductRows(left, right, block, block.start, width) for block in blocks]))


def strongest_entries(matrix: sp.csr_array, width: int) -> Neighbours:
    """The largest entries of each row of a matrix that has no negative ones."""
    width = list_width(matrix.shape[0], width)
    blocks = row_blocks(np.diff(matrix.indptr) + width, ENTRIES_AT_ONCE)
    return _joined(in_threads(lambda block: _strongest(rows_of(matrix, block), width), blocks))


def _pattern(matrix: sp.csr_array) -> sp.csr_array:
    return sp.csr_array((np.ones(matrix.nnz, np.float32), matrix.indices, matrix.indptr), matrix.shape)


def _joined(parts: Iterable[Neighbours]) -> Neighbours:
    return Neighbours(*map(np.concatenate, zip(*parts, strict=True)))


def _strongest(matrix: sp.csr_array, width: int) -> Neighbours:
    """Of equal entries, the one that is stored first wins."""
    count = np.diff(matrix.indptr)
    found = Neighbours(np.zeros((len(count), width), np.int32), np.zeros((len(count), width), np.float32))
    # One number holds an entry's row, its value and its place in the row, as sorting numbers is far faster than
    # `argsort`. The bits of a positive float32 sort as its value does.
    place_bits = int(count.max(initial=0)).bit_length()
    for first in range(0, len(count), 1 << (32 - place_bits)):
        rows = slice(first, first + (1 << (32 - place_bits)))
        start, length = matrix.indptr[:-1][rows] - matrix.indptr[first], count[rows]
        entries = slice(matrix.indptr[first], matrix.indptr[first] + length.sum())
        keys = np.repeat((np.arange(len(length)) << (31 + place_bits)) - start, length)
        keys += np.arange(len(keys))
        keys += (0x7FFFFFFF - matrix.data[entries].astype(np.float32).view(np.int32)).astype(np.int64) << place_bits
        keys.sort()
        row, place = np.nonzero(np.arange(width) < length[:, None])
        chosen = entries.start + start[row] + (keys[start[row] + place] & ((1 << place_bits) - 1))
        found.nodes[first + row, place], found.weights[first + row, place] = matrix.indices[chosen], matrix.data[chosen]
    return found
