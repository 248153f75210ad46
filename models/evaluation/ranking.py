"""Asks a ranking model about held-out rows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from features.core.dataset import TEST, TRAIN, VALIDATION
from features.core.graph import Graph
from models.data.requests import Request, moments
from models.data.view import View
from models.evaluation.evaluator import Answers, Evaluator
from models.framework import tf
from models.layers import graphs, top_k
from models.layers.chunks import in_chunks
from models.query import take_rows
from models.recommender import Encoding, Recommender
from models.scoring.ranking import RankingScorer
from models.scoring.scorer import Conditions, Frozen
from models.tasks import baselines, metrics, next_event
from models.tracing import any_length
from models.trainable import Validation

STOPPING_USERS = 2500  # whose lists decide early stopping
MEASURED_USERS = 20_000  # of a split
AUC_ROWS = 100  # of a user


class RankingEvaluator(Evaluator):
    def __init__(self, model: Recommender) -> None:
        super().__init__(model)
        self._scorer, self._k, self._best = RankingScorer(model, None), model.settings.k, any_length(self._best_items)
        self._stopping_tables: Frozen | None = None

    @cached_property
    def _validation_rows(self) -> pd.DataFrame:
        return self._truth(VALIDATION, STOPPING_USERS)

    @cached_property
    def _own_validator(self) -> Callable[[], Validation] | None:
        return self.model.validator(self.view, self.tables, self._validation_rows.index.to_numpy())

    def validate(self) -> Validation:
        if self._own_validator:
            return self._own_validator()
        truth, k = self._validation_rows, self._k
        lists, _ = self._lists(self._for_stopping(), truth.drop_duplicates("user"))
        found = metrics.average(metrics.list_quality(truth, lists, k))
        return Validation({"recall_plus_ndcg": found[f"recall@{k}"] + found[f"ndcg@{k}"]} | found, "recall_plus_ndcg")

    def answers(self, split: int) -> Answers:
        """The lists leave out what the user has in the splits before this one."""
        view, truth = self.view_for(split), self._truth(split, MEASURED_USERS)
        asked, users = truth.groupby("user").head(AUC_ROWS), np.unique(truth["user"])
        questions = next_event.sample_questions(self.problem, split) if self.problem.dataset.timed else None
        everyone = np.r_[users, self.problem.dataset.events.user[questions.events]] if questions else users
        known, negative = self.problem.known(split - 1, everyone), self._negatives[asked.index].to_numpy()
        frozen = self._scorer.freeze(view, Encoding(self.encoding_of(view).nodes), known, everyone)
        ours, scores = self._lists(frozen, pd.concat([asked, asked.assign(item=negative)]))
        columns = {"score": scores[: len(asked)], "negative_score": scores[len(asked) :]}
        columns |= {"negative": negative, "negative_baseline": view.popularity[negative]}
        rows = pd.DataFrame(columns, asked.index).reindex(truth.index).assign(baseline=view.popularity[truth["item"]])
        popular = metrics.list_frame(users, baselines.popular_lists(view, known, users, self._k))
        lists = pd.concat([ours.assign(system="score"), popular.assign(system="baseline")])
        return Answers(rows, lists, self._next_events(frozen, view, questions) if questions else None)

    def _for_stopping(self) -> Frozen:
        """All that the lists of early stopping read, at the present weights."""
        encoding, users = Encoding(self.encoding.nodes), self._validation_rows["user"].to_numpy()
        if self._stopping_tables:
            return self._stopping_tables._replace(encoding=encoding, task=self._scorer.task_tables(self.view, encoding))
        frozen = self._scorer.freeze(self.view, encoding, self.problem.known(TRAIN, users), users)
        self._stopping_tables = frozen._replace(encoding=Encoding(()), task=())
        return frozen

    @cached_property
    def _negatives(self) -> pd.Series:
        """The AUC's negative for each measured row, by its position."""
        users = pd.concat(self._truth(split, MEASURED_USERS) for split in (VALIDATION, TEST))["user"]
        known = self.problem.known(TEST, users.to_numpy())
        return pd.Series(baselines.fixed_negatives(self.view, known, users.to_numpy()), users.index)

    def _truth(self, split: int, most_users: int) -> pd.DataFrame:
        """The targets of a seeded sample of a split's users."""
        rows, chosen = self.problem.rows, self.problem.split(split)
        return metrics.pairs_frame(rows, chosen[metrics.sample(rows.user[chosen], most_users)[0]])

    def _lists(self, frozen: Frozen, asked: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """The best `k` items of each user in `asked`, and the score of each of its rows."""
        user, item = asked["user"].to_numpy(), asked["item"].to_numpy()
        count, grouped = np.bincount(user), np.argsort(user, kind="stable")
        users = np.argsort(count, kind="stable")[(count == 0).sum() :].astype(np.int32)  # alike in size, to pad little
        pairs = Graph.of(self.problem.users, user[grouped], item[grouped])
        everyone = Request.of(np.arange(self.problem.users))
        if self.problem.dataset.timed:  # one traced function serves these lists and the next events'
            everyone = everyone.with_events()
        k, repeats = np.full_like(users, self._k), np.zeros(len(users), bool)
        items, edges, found = self._best(frozen, everyone, pairs, users, k, repeats)
        scores = np.empty(len(asked), np.float32)
        scores[grouped[edges.numpy()]] = found.numpy()
        return metrics.list_frame(users, items.numpy()), scores

    def _next_events(self, frozen: Frozen, view: View, questions: next_event.Questions) -> pd.DataFrame:
        """Each sampled event is asked about at its own moment, as `feed` would be."""
        request, rows = moments(view, questions.events, exact=True)
        no_pairs = Graph.of(len(request.user), rows[:0], rows[:0])
        items, _, _ = self._best(frozen, request, no_pairs, rows, np.full_like(rows, next_event.K), questions.repeats)
        return next_event.ranks(view, questions, items.numpy())

    def _best_items(
        self, frozen: Frozen, request: Request, pairs: Graph, rows: tf.Tensor, k: tf.Tensor, repeats: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """The lists of these `rows` of `request`; and the positions and scores of those rows' edges in `pairs`."""
        width = tf.reduce_max(k)

        def chunk(rows: tf.Tensor, k: tf.Tensor, repeats: tf.Tensor) -> tuple[tf.Tensor, ...]:
            asked, conditions = graphs.all_neighbours(pairs, rows), Conditions(k, tf.zeros_like(k)[:, None], repeats)
            items, scores, _ = self._scorer.candidates_for(frozen, take_rows(request, rows), conditions, asked.nodes)
            end, real = tf.shape(items)[1] - tf.shape(asked.nodes)[1], tf.where(asked.present)
            best, _ = top_k.ordered(items[:, :end], scores[:, :end], width)
            return best, tf.gather_nd(asked.edges, real), tf.gather_nd(scores[:, end:], real)

        return in_chunks(chunk, self._scorer.lists_at_once, rows, k, repeats)
