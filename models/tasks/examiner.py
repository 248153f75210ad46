"""Asks a model about held-out rows, from the train view."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import TRAIN, VALIDATION
from features.core.graph import Graph
from models import scoring
from models.data.view import View
from models.framework import tf
from models.layers import graphs, top_k
from models.recommender import Recommender, Tables, as_tensors, traced
from models.tasks import metrics

STOPPING_USERS = 2500  # whose lists decide early stopping


class Examiner:
    """Call `refresh` after the weights change."""

    def __init__(self, model: Recommender) -> None:
        self.model, self.problem = model, model.problem
        self.view = View(self.problem, self.problem.dataset.train_view)
        self.tables = as_tensors(model.tables(self.view))
        self.nodes: Tables = {}
        self._unlisted = tf.constant(top_k.unlisted(self.view.count("items") > 0))
        self._pairs = traced(lambda *arguments: scoring.score_pairs(model, *arguments), reduce_retracing=True)
        self._lists = traced(self._best, reduce_retracing=True)

    def refresh(self) -> None:
        self.nodes = self.model.freeze(self.tables)

    def validate(self) -> tuple[float, dict[str, float]]:
        """What early stopping maximises, and the validation metrics behind it."""
        self.refresh()
        truth, k = self._validation_rows, self.model.settings.k
        if not self.model.ranking:
            found = metrics.average(metrics.rating_errors(truth, self.scores(truth["user"], truth["item"])))
            return -found["rmse"], found
        users = np.unique(truth["user"])
        if self._rehearsal:
            quality, items = self._rehearsal()
            return float(quality), metrics.average(metrics.list_quality(truth, list_frame(users, items), k))
        found = metrics.average(metrics.list_quality(truth, self.lists(users, TRAIN), k))
        return found[f"recall@{k}"] + found[f"ndcg@{k}"], found

    @cached_property
    def _validation_rows(self) -> pd.DataFrame:
        truth = self.truth(VALIDATION)
        users = np.random.default_rng(0).permutation(truth["user"].unique())[:STOPPING_USERS]
        return truth[truth["user"].isin(users)] if self.model.ranking else truth

    @cached_property
    def _rehearsal(self) -> Callable[[], tuple[float, np.ndarray]] | None:
        return self.model.rehearsal(self.view, self.tables, self._validation_rows.index.to_numpy())

    def truth(self, split: int) -> pd.DataFrame:
        rows, chosen = self.problem.rows, self.problem.split(split)
        return pd.DataFrame(
            {"user": rows.user[chosen], "item": rows.item[chosen], "rating": rows.rating[chosen]}, chosen
        )

    def scores(self, users: Any, items: Any) -> np.ndarray:
        """Ratings on the train rows' scale, or logits."""
        users, items = (tf.constant(np.asarray(nodes), tf.int32) for nodes in (users, items))
        scores = self._pairs(self.nodes, users, items).numpy()
        return scores if self.model.ranking else self.problem.ratings(scores)

    def lists(self, users: np.ndarray, last_known: int) -> pd.DataFrame:
        """The best `k` items of each user, less what they have in the splits up to `last_known`."""
        known = as_tensors(self.problem.known(last_known))
        return list_frame(users, self._lists(self.nodes, known, tf.constant(users, tf.int32)).numpy())

    def _best(self, nodes: Tables, known: Graph, users: tf.Tensor) -> tf.Tensor:
        k = self.model.settings.k

        def chunk(users: tf.Tensor) -> tf.Tensor:
            barred = graphs.edges_of(known, users)
            found = scoring.recommend(self.model, nodes, users, tf.fill(tf.shape(users), k), self._unlisted, barred)
            return top_k.ordered(*found, k)[0]

        return scoring.in_chunks(chunk, scoring.lists_at_once(self.model), users)


def list_frame(users: np.ndarray, items: np.ndarray) -> pd.DataFrame:
    row, column = np.nonzero(items)
    return pd.DataFrame({"user": users[row], "rank": column + 1, "item": items[row, column]})
