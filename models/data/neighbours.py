"""Lists of each node's strongest neighbours, all of one width. No TensorFlow."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

MOST_ENTRIES = 1 << 24  # of one table, which narrows the lists of a large catalogue


class Neighbours(NamedTuple):
    """Each `[N, K]`. Node 0, with no weight, fills up a list."""

    nodes: Any
    weights: Any


def list_width(nodes: int, wanted: int) -> int:
    return min(wanted, max(MOST_ENTRIES // nodes, 8))


def strongest_entries(matrix: sp.csr_array, width: int) -> Neighbours:
    """The largest entries of each row of a matrix that has no negative ones."""
    width, count = list_width(matrix.shape[0], width), np.diff(matrix.indptr)
    row = np.repeat(np.arange(matrix.shape[0]), count)
    # The bits of a positive float32 sort as its value does.
    order = np.argsort((row << 32) - matrix.data.astype(np.float32).view(np.int32), kind="stable")
    place = np.arange(len(row)) - matrix.indptr[row]
    kept = place < width
    found = Neighbours(np.zeros((len(count), width), np.int32), np.zeros((len(count), width), np.float32))
    found.nodes[row[kept], place[kept]] = matrix.indices[order[kept]]
    found.weights[row[kept], place[kept]] = matrix.data[order[kept]]
    return found
