"""The ranking task: list the items that a user will take up and like."""

import numpy as np
import pandas as pd

from features.core.dataset import EVIDENCE, GOAL, NEGATIVE
from models.data.problem import Problem
from models.data.view import View
from models.tasks.metrics import auc, list_quality
from models.tasks.task import Targets, Task


class Ranking(Task):
    name, baseline, needs = "ranking", "popularity", "a liked item; lower --set liked=RATING"
    statistics_width, predicts_ratings = 0, False

    def targets(self, problem: Problem) -> Targets:
        """The liked pairs. In timed data a pair's first goal or negative event decides, whatever came later."""
        rows, events = problem.rows, problem.dataset.events
        if not problem.dataset.timed:
            liked = np.where(np.isnan(rows.rating), rows.role == GOAL, rows.role != NEGATIVE)
            return Targets(liked & ~problem.disliked(rows.rating), rows.split, rows.rated_at)
        first = np.flatnonzero(problem.event_roles != EVIDENCE)[::-1]  # NumPy keeps the last value of a repeated index
        row, deciding = events.row[first], np.zeros(len(rows.user), np.int32)
        chosen, splits, times = np.zeros(len(rows.user), bool), rows.split.copy(), rows.rated_at.copy()
        chosen[row], deciding[row] = problem.event_roles[first] == GOAL, first
        splits[row], times[row] = events.split[first], events.timestamp[first]
        unchanged = np.array_equal(times, rows.rated_at, equal_nan=True)  # as where no pair recurs
        return Targets(chosen, splits, rows.rated_at if unchanged else times, deciding)

    def history_roles(self, view: View) -> np.ndarray:
        return view.roles

    def statistics(self, view: View, side: str) -> np.ndarray:
        return np.zeros((getattr(view.problem, side), 0), np.float32)

    def headline(self, k: int) -> str:
        return f"recall@{k}"

    def metrics(self, rows: pd.DataFrame, lists: pd.DataFrame, system: str, k: int) -> pd.DataFrame:
        wins = pd.Series(auc(rows[system], rows[f"negative_{system}"])).where(rows["negative"] > 0)
        return list_quality(rows, lists[lists["system"] == system], k).assign(auc=wins.groupby(rows["user"]).mean())
