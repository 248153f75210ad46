"""How a row of scores marks what a list may not hold. No TensorFlow."""

import numpy as np

BARRED = -1e30  # finite, because JSON cannot carry infinity


def unlisted(listed: np.ndarray) -> np.ndarray:
    """What to add to a row of scores so that only the `listed` items can be chosen."""
    return np.where(listed, 0, BARRED).astype(np.float32)
