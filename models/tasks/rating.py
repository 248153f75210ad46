"""The rating task: predict the rating of a user and an item."""

import numpy as np
import pandas as pd

from features.core.dataset import GOAL
from models.data.problem import ABSENT, Problem
from models.data.view import View
from models.tasks.metrics import rating_errors
from models.tasks.task import Targets, Task

LEVELS = 5  # of the standardised scale


def level_of(labels: np.ndarray) -> np.ndarray:
    """The nearest of the `LEVELS`, from 0."""
    return np.rint(np.clip(labels, -2, 2)).astype(np.int32) + 2


class Rating(Task):
    """A predicted rating depends on ratings alone. Unrated events shape the lists; see `models.scoring.take_up`."""

    name, baseline, needs = "rating", "biases", "a rating; try --task ranking"
    statistics_width, predicts_ratings = 3 + LEVELS, True

    def targets(self, problem: Problem) -> Targets:
        return Targets(~np.isnan(problem.rows.rating), problem.rows.split, problem.rows.rated_at)

    def history_roles(self, view: View) -> np.ndarray:
        return np.where(view.rated, np.int8(GOAL), np.int8(ABSENT))

    def statistics(self, view: View, side: str) -> np.ndarray:
        """A node's bias and mean, the spread of its errors, and its share of each level."""
        problem, biases = view.problem, view.biases
        user, item, labels = (column[view.rated] for column in (problem.rows.user, problem.rows.item, problem.labels))
        node, bias = (user, biases.user) if side == "users" else (item, biases.item)
        error = np.square(labels - biases.predict(user, item))
        cells = node * np.int64(LEVELS) + level_of(labels)
        levels = np.bincount(cells, minlength=len(bias) * LEVELS).reshape(-1, LEVELS)
        count = levels.sum(1)
        spread = np.bincount(node, error - error.sum() / max(len(error), 1), len(bias)) / (count + 3)
        shares = (levels - count[:, None] * levels.sum(0) / max(len(labels), 1)) / (count[:, None] + 3)
        mean = (view.mean(side) - biases.mean) * count / (count + 1)
        return np.column_stack([2 * bias, mean, spread, 3 * shares]).astype(np.float32)

    def headline(self, k: int) -> str:
        return "rmse"

    def metrics(self, rows: pd.DataFrame, lists: pd.DataFrame, system: str, k: int) -> pd.DataFrame:
        return rating_errors(rows, rows[system].to_numpy())
