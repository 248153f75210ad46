"""The levels of the scale that `kith` predicts a distribution over."""

import numpy as np

MOST_LEVELS = 21


def rating_levels(ratings: np.ndarray) -> np.ndarray:
    """The distinct train ratings or, if there are too many, evenly spaced points of their range."""
    levels = np.unique(ratings)
    return levels if len(levels) <= MOST_LEVELS else np.linspace(levels[0], levels[-1], MOST_LEVELS, dtype=np.float32)


def level_labels(ratings: np.ndarray) -> tuple[str, ...]:
    """Names for the `rating_levels`, which last while the data changes."""
    levels = np.unique(ratings)
    return tuple(map(str, levels)) if len(levels) <= MOST_LEVELS else tuple(f"point {n}" for n in range(MOST_LEVELS))
