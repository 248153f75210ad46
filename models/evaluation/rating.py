"""Asks a rating model about held-out rows."""

from functools import cached_property

import numpy as np
import pandas as pd

from features.core.dataset import VALIDATION
from models.data.requests import Request
from models.data.view import View
from models.evaluation.evaluator import Answers, Evaluator
from models.framework import tf
from models.recommender import Recommender
from models.scoring.rating import RatingScorer
from models.scoring.scorer import Conditions, Frozen
from models.tasks import baselines, metrics
from models.tracing import any_length
from models.trainable import Validation

LISTED_USERS = 300


class RatingEvaluator(Evaluator):
    def __init__(self, model: Recommender) -> None:
        super().__init__(model)
        self._scorer = scorer = RatingScorer(model, model.problem.dataset.train_scale)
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

    def variety(self, split: int, answers: Answers) -> dict[str, dict[str, float]]:
        """Ratings are measured without lists, so some are made for a sample of the split's users."""
        view = self.view_for(split)
        k = self.model.settings.k
        scorer = self._scorer
        users = self.problem.rows.user[answers.rows.index]
        users = np.unique(users[metrics.sample(users, LISTED_USERS)[0]])
        known = self.problem.known(split - 1, users)
        frozen, ours = scorer.freeze(view, self.encoding_of(view), known, users), []
        for some in np.array_split(users, -(-len(users) // (4 * scorer.lists_at_once))):
            each = tf.fill(some.shape, k)
            found = scorer.candidates_for(frozen, Request.of(some), Conditions(each, 0 * each[:, None], each < 0))
            ours.append(found.best(k).items.numpy())
        systems = {"score": np.concatenate(ours), "baseline": baselines.popular_lists(view, known, users, k)}
        lists = pd.concat(metrics.list_frame(users, items).assign(system=name) for name, items in systems.items())
        return super().variety(split, answers._replace(lists=lists))

    def _ratings(self, view: View, rows: pd.DataFrame) -> np.ndarray:
        frozen = Frozen(self.encoding_of(view))
        return self._scores(frozen, rows["user"].to_numpy(), rows[["item"]].to_numpy()).numpy()[:, 0]
