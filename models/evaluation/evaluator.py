"""Asks a model about held-out rows."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from features.core.dataset import TEST
from models.data.view import View
from models.evaluation.views import BeforeTest
from models.recommender import Encoding, Recommender
from models.tasks.variety import list_variety
from models.tracing import as_tensors
from models.trainable import Validation


class Answers(NamedTuple):
    """What the model and the baselines say of one split. `pipeline.runs.record` describes the columns."""

    rows: pd.DataFrame  # the measured targets, indexed by their positions in `Rows`
    lists: pd.DataFrame
    next_events: pd.DataFrame | None = None  # on the ranking task, if the data is timed


class Evaluator(ABC):
    """Call `forget` when the weights change.

    Attributes:
        view, tables, encoding: Those of the train rows.
    """

    def __init__(self, model: Recommender) -> None:
        self.model, self.problem = model, model.problem
        self.view = View(self.problem, self.problem.dataset.train_view)

    @cached_property
    def tables(self) -> Any:
        return as_tensors(self.model.tables(self.view))

    @cached_property
    def encoding(self) -> Encoding:
        return self.model.encode(self.tables)

    def forget(self) -> None:
        for name in ("encoding", "_test_encoding"):
            vars(self).pop(name, None)

    def view_for(self, split: int) -> View:
        """What a split is answered from. In timed data the validation period is over when the test begins."""
        return self._before_test if split == TEST and self.problem.dataset.timed else self.view

    @cached_property
    def _before_test(self) -> View:
        return BeforeTest(self.view)

    def encoding_of(self, view: View) -> Encoding:
        return self.encoding if view.index == self.view.index else self._test_encoding

    @cached_property
    def _test_encoding(self) -> Encoding:
        """The test rows are asked last, so the train rows' tables first make room."""
        for name in ("tables", "encoding"):
            vars(self).pop(name, None)
        self.view = View(self.problem, self.view.index)
        return self.model.encode(as_tensors(self.model.tables(self._before_test)))

    @abstractmethod
    def validate(self) -> Validation:
        """The present weights' metrics on the validation rows, or on enough of them to stop early by."""

    @abstractmethod
    def answers(self, split: int) -> Answers: ...

    def variety(self, split: int, answers: Answers) -> dict[str, dict[str, float]]:
        """The `list_variety` of the model ("score") and of the popularity baseline."""
        return list_variety(self.view_for(split), answers.lists)
