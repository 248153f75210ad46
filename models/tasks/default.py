"""The task that a dataset gets when the user names none."""

import numpy as np

from features.core.dataset import Dataset

LEAST_SHARE_RATED = 0.8


def default_task(dataset: Dataset) -> str:
    """Rating, if most rows are rated and the ratings differ. A column of ones only says that something happened."""
    ratings = dataset.rows.rating[~np.isnan(dataset.rows.rating)]
    mostly_rated = len(ratings) >= max(LEAST_SHARE_RATED * len(dataset.rows.rating), 1)
    return "rating" if mostly_rated and ratings.min() < ratings.max() else "ranking"
