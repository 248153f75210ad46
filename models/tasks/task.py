"""What a task decides: its targets, what a history holds, its baseline and its metrics. No TensorFlow."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from models.data.problem import Problem
from models.data.view import View


class Targets(NamedTuple):
    """Each `[R]`."""

    chosen: np.ndarray  # whether the task predicts the row
    splits: np.ndarray
    times: np.ndarray  # of the event that is predicted
    events: np.ndarray | None = None  # that event's position in `Events`, where queries are moments


class Task(ABC):
    """Rating or ranking. Its losses are in `models.heads`, and its answers in `models.scoring`."""

    name: ClassVar[str]
    baseline: ClassVar[str]  # the name of the trivial model that it is measured against
    needs: ClassVar[str]  # what makes a row a target, and what to do if none is
    statistics_width: ClassVar[int]
    predicts_ratings: ClassVar[bool]

    @abstractmethod
    def targets(self, problem: Problem) -> Targets: ...

    @abstractmethod
    def history_roles(self, view: View) -> np.ndarray:
        """`[R]`: the role with which each pair stands in the histories that the model reads, or ABSENT."""

    @abstractmethod
    def statistics(self, view: View, side: str) -> np.ndarray:
        """`[N, statistics_width]`: what describes each of the "users" or "items", besides its number of rows."""

    @abstractmethod
    def headline(self, k: int) -> str:
        """The name of the metric that paired tests use."""

    @abstractmethod
    def metrics(self, rows: pd.DataFrame, lists: pd.DataFrame, system: str, k: int) -> pd.DataFrame:
        """Each metric for each unit of measurement, indexed by user.

        Args:
            rows, lists: One split's targets and lists, as a run stores them.
            system: "score" for the model, or "baseline".
        """
