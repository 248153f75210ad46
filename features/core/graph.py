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
    ) -> "Graph":
        """Build from edges grouped by ascending owner, keeping each owner's first `cap`."""
        values = np.zeros((len(owner), 0)) if values is None else values
        count = np.bincount(owner, minlength=nodes)
        if cap is not None:
            kept = np.arange(len(owner)) - (np.cumsum(count) - count)[owner] < cap
            owner, target, values, count = owner[kept], target[kept], values[kept], np.minimum(count, cap)
        indices = (np.asarray(part, np.int32) for part in (np.cumsum(count) - count, count, owner, target))
        return cls._make([*indices, np.asarray(values, np.float32)]).padded(len(owner) + 1)

    @classmethod
    def of_matrix(cls, matrix: Any, cap: int | None = None) -> "Graph":
        """Build from a SciPy matrix in compressed rows. An edge's one value is its entry."""
        owner = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        return cls.of(matrix.shape[0], owner, matrix.indices, matrix.data[:, None], cap)

    def padded(self, edges: int) -> "Graph":
        """The same graph with room for `edges` edges, so that views share one compiled shape."""
        extra = (0, max(edges - len(self.owner), 0))
        owner, target = np.pad(self.owner, extra), np.pad(self.target, extra)
        return self._replace(owner=owner, target=target, values=np.pad(self.values, (extra, (0, 0))))

    def bundled(self, width: int) -> "Bundles":
        count, edges = -(-self.count // width), self.count.sum()
        start = np.cumsum(count, dtype=np.int32) - count
        target = np.zeros(count.sum() * width, np.int32)
        target[(start * width - self.start)[self.owner[:edges]] + np.arange(edges)] = self.target[:edges]
        return Bundles(start, count, target.reshape(-1, width))


class Bundles(NamedTuple):
    """Lists cut to one width, with 0 filling each list's last bundle.

    Tensor operations pay for each index that they follow, and far less for each entry behind it.
    """

    start: Any  # [N] int32, the position of each node's first bundle
    count: Any  # [N] int32
    target: Any  # [E, width] int32
