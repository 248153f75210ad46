"""Sums by node over arrays with an entry for every row or event."""

import numpy as np

ENTRIES_AT_ONCE = 1 << 20


def totals(nodes: np.ndarray, values: np.ndarray | int, size: int) -> np.ndarray:
    """Each of `size` nodes' sum of `values`. One `np.bincount` would first copy both whole arrays to 64 bits."""
    if isinstance(values, int):
        counts = np.zeros(size, np.int32)
        np.add.at(counts, nodes, np.int32(values))
        return counts
    found, step = np.zeros(size), max(ENTRIES_AT_ONCE, size)
    for start in range(0, len(nodes), step):
        found += np.bincount(nodes[start : start + step], values[start : start + step], size)
    return found
