"""The graph type: every node's list of other nodes, stored end to end."""

from typing import Any, NamedTuple

import numpy as np


class Graph(NamedTuple):
    """Lists in compressed rows, as NumPy arrays or as tensors. Padding edges run from node 0 to node 0."""

    start: Any  # [N] int32, the position of each node's first edge
    count: Any  # [N] int32
    owner: Any  # [E] int32, ascending up to the padding
    target: Any  # [E] int32
    values: Any  # [E, X] float32

    @classmethod
    def of(
        cls, nodes: int, owner: np.ndarray, target: np.ndarray, values: np.ndarray | None = None, cap: int | None = None
    ) -> Graph:
        """Build from edges grouped by ascending owner, keeping each owner's first `cap`."""
        values = np.zeros((len(owner), 0)) if values is None else values
        count = np.diff(np.searchsorted(owner, np.arange(nodes + 1, dtype=owner.dtype))).astype(np.int32)
        if cap is not None and count.max(initial=0) > cap:
            kept = _leading(count, cap)
            owner, target, values, count = owner[kept], target[kept], values[kept], np.minimum(count, cap)
        columns = (_extended(column, 1, kind) for column, kind in ((owner, "i4"), (target, "i4"), (values, "f4")))
        return cls(np.cumsum(count, dtype=np.int32) - count, count, *columns)

    @classmethod
    def of_matrix(cls, matrix: Any, cap: int | None = None) -> Graph:
        """Build from a SciPy matrix in compressed rows. An edge's one value is its entry."""
        owner = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
        return cls.of(matrix.shape[0], owner, matrix.indices, matrix.data[:, None], cap)

    def padded(self, edges: int) -> Graph:
        """The same graph with room for `edges` edges, so that views share one compiled shape."""
        extra = max(edges - len(self.owner), 0)
        return Graph(self.start, self.count, *(_extended(column, extra, column.dtype) for column in self[2:]))

    def for_lookups(self) -> Graph:
        """In less memory, to be read a list at a time: with no owners, and with bytes for values that fit them."""
        small = np.clip(self.values, -128, 127).astype(np.int8)
        return self._replace(
            owner=self.owner[:0].copy(), values=small if np.array_equal(small, self.values) else self.values
        )


class Bundles(NamedTuple):
    """Lists cut to one width, with 0 filling each list's last bundle.

    Tensor operations pay for each index that they follow, and far less for each entry behind it.
    """

    start: Any  # [N] int32, the position of each node's first bundle
    count: Any  # [N] int32
    target: Any  # [E, width] int32

    @classmethod
    def of(cls, ends: np.ndarray, target: np.ndarray, cap: int, width: int) -> Bundles:
        """Build from lists in compressed rows, keeping each one's first `cap`."""
        length = np.diff(ends)
        count = (-(-np.minimum(length, cap) // width)).astype(np.int32)
        bundled = np.zeros(count.sum() * width, np.int32)
        bundled[_leading(count * width, np.minimum(length, cap))] = target[_leading(length, cap)]
        return cls(np.cumsum(count, dtype=np.int32) - count, count, bundled.reshape(-1, width))


def _leading(length: np.ndarray, cap: np.ndarray | int) -> np.ndarray:
    """For lists of these lengths end to end, whether each entry is among the first `cap` of its list."""
    kept = np.minimum(length, cap)
    return np.repeat(np.tile([True, False], len(length)), np.column_stack([kept, length - kept]).ravel())


def _extended(column: np.ndarray, zeros: int, dtype: Any) -> np.ndarray:
    found = np.zeros((len(column) + zeros, *column.shape[1:]), dtype)
    found[: len(column)] = column
    return found
