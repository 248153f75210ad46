"""Work on sparse matrices, a block of rows at a time and on every core. NumPy and SciPy release the interpreter."""

import itertools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

MOST_THREADS = 8  # each holds a block's memory
ENTRIES_AT_ONCE = 1 << 16


def in_threads[Part, Result](function: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as threads:
        return list(threads.map(function, parts))


def release_memory() -> None:
    """Hand freed memory back to the system. The allocator keeps gigabytes of what the threads' blocks have used."""
    pa.system_memory_pool().release_unused()


def reuse_memory() -> None:
    """Have the allocator reuse blocks of a few megabytes, where it would get new pages from the system for each.

    glibc raises its limit for that to the largest block of up to 32 MiB that was freed; see `man mallopt`.
    """
    np.empty(31 << 20, np.uint8)


def row_blocks(cost: np.ndarray, budget: int) -> list[slice]:
    """Consecutive rows, which together cost no more than the budget and one row."""
    ends = np.flatnonzero(np.diff(np.cumsum(cost, dtype=np.int64) // budget)) + 1
    return [slice(start, end) for start, end in itertools.pairwise([0, *ends.tolist(), len(cost)])]


def rows_of(matrix: sp.csr_array, block: slice) -> sp.csr_array:
    """`matrix[block]`, without SciPy's pass over each entry."""
    ends = matrix.indptr[block.start : block.stop + 1]
    entries = slice(ends[0], ends[-1])
    return sp.csr_array(
        (matrix.data[entries], matrix.indices[entries], ends - ends[0]), (len(ends) - 1, matrix.shape[1])
    )


def multiplied(matrix: sp.csr_array, vectors: np.ndarray) -> np.ndarray:
    """`matrix @ vectors`"""
    found = np.empty((matrix.shape[0], vectors.shape[1]), np.result_type(matrix.dtype, vectors.dtype))

    def fill(block: slice) -> None:
        found[block] = rows_of(matrix, block) @ vectors

    in_threads(fill, row_blocks(np.diff(matrix.indptr) + 1, ENTRIES_AT_ONCE))
    return found
