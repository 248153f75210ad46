"""Asks a model about held-out rows, from the train view."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from models.data.view import View
from models.recommender import Encoding, Recommender
from models.tracing import as_tensors
from models.trainable import Validation


class Answers(NamedTuple):
    """What the model and the baseline say of one split. `pipeline.runs.record` describes the columns."""

    rows: pd.DataFrame  # the measured targets, indexed by their positions in `Rows`
    lists: pd.DataFrame


class Evaluator(ABC):
    """Call `forget` when the weights change."""

    def __init__(self, model: Recommender) -> None:
        self.model, self.problem = model, model.problem
        self.view = View(self.problem, self.problem.dataset.train_view)
        self.tables = as_tensors(model.tables(self.view))

    @cached_property
    def encoding(self) -> Encoding:
        return self.model.encode(self.tables)

    def forget(self) -> None:
        vars(self).pop("encoding", None)

    @abstractmethod
    def validate(self) -> Validation:
        """The present weights' metrics on the validation rows, or on enough of them to stop early by."""

    @abstractmethod
    def answers(self, split: int) -> Answers: ...
