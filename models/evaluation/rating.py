"""Asks a rating model about held-out rows."""

from functools import cached_property

import numpy as np
import pandas as pd

from features.core.dataset import VALIDATION
from models.data.view import View
from models.evaluation.evaluator import Answers, Evaluator
from models.recommender import Recommender
from models.scoring.rating import RatingScorer
from models.scoring.scorer import Frozen
from models.tasks import metrics
from models.tracing import any_length
from models.trainable import Validation


class RatingEvaluator(Evaluator):
    def __init__(self, model: Recommender) -> None:
        super().__init__(model)
        scorer = RatingScorer(model, model.problem.dataset.train_scale)
        self._scores = any_length(lambda frozen, users, items: scorer.shown(scorer.score_rows(frozen, users, items)))

    @cached_property
    def _validation_rows(self) -> pd.DataFrame:
        return metrics.pairs_frame(self.problem.rows, self.problem.split(VALIDATION))

    def validate(self) -> Validation:
        truth = self._validation_rows
        return Validation(metrics.average(metrics.rating_errors(truth, self._ratings(self.view, truth))), "rmse")

    def answers(self, split: int) -> Answers:
        truth = metrics.pairs_frame(self.problem.rows, self.problem.split(split))
        view = self.view_for(split)
        baseline = self.problem.ratings(view.biases.predict(truth["user"], truth["item"]))
        rows = pd.DataFrame({"score": self._ratings(view, truth), "baseline": baseline}, truth.index)
        return Answers(rows, pd.DataFrame(columns=["user", "rank", "item", "system"]))

    def _ratings(self, view: View, rows: pd.DataFrame) -> np.ndarray:
        frozen = Frozen(self.encoding_of(view))
        return self._scores(frozen, rows["user"].to_numpy(), rows[["item"]].to_numpy()).numpy()[:, 0]
