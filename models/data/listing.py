"""How a row of scores marks what a list may not hold. No TensorFlow."""

import numpy as np

BARRED = -1e30  # finite, because JSON cannot carry infinity


def unlisted(listed: np.ndarray) -> np.ndarray:
    """What to add to a row of scores so that only the `listed` items can be chosen."""
    return np.where(listed, 0, BARRED).astype(np.float32)


def listing_order(listed: np.ndarray, popularity: np.ndarray) -> np.ndarray:
    """The `listed` items, the most popular first, and then a 0 for each of the others."""
    order = np.argsort(np.where(listed, -popularity, np.inf), kind="stable")
    return np.where(listed[order], order, 0).astype(np.int32)
