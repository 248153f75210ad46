"""Asks a model about held-out rows, from the train view."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from features.core.dataset import TRAIN, VALIDATION
from features.core.graph import Graph
from models import scoring
from models.data.view import View
from models.framework import tf
from models.layers import graphs, top_k
from models.recommender import Recommender, Tables
from models.tasks import metrics
from models.tracing import any_length, as_tensors

STOPPING_USERS = 2500  # whose lists decide early stopping


class Examiner:
    """Call `forget` before the weights change."""

    def __init__(self, model: Recommender) -> None:
        self.model, self.problem = model, model.problem
        self.view = View(self.problem, self.problem.dataset.train_view)
        self.tables = as_tensors(model.tables(self.view))
        self._unlisted = tf.constant(top_k.unlisted(self.view.count("items") > 0))
        self._ratings, self._lists = any_length(self._rate), any_length(self._best)

    @cached_property
    def nodes(self) -> Tables:
        return self.model.freeze(self.tables)

    def forget(self) -> None:
        vars(self).pop("nodes", None)

    def validate(self) -> tuple[float, dict[str, float]]:
        """What early stopping maximises, and the validation metrics behind it."""
        truth, k = self._validation_rows, self.model.settings.k
        if not self.model.ranking:
            found = metrics.average(metrics.rating_errors(truth, self.ratings(truth)))
            return -found["rmse"], found
        if self._rehearsal:
            quality, items = self._rehearsal()
            return float(quality), metrics.average(
                metrics.list_quality(truth, list_frame(np.unique(truth["user"]), items), k)
            )
        lists, _ = self.lists(truth.drop_duplicates("user"), self.problem.known(TRAIN))
        found = metrics.average(metrics.list_quality(truth, lists, k))
        return found[f"recall@{k}"] + found[f"ndcg@{k}"], found

    @cached_property
    def _validation_rows(self) -> pd.DataFrame:
        return self.truth(VALIDATION, STOPPING_USERS)

    @cached_property
    def _rehearsal(self) -> Callable[[], tuple[float, np.ndarray]] | None:
        return self.model.rehearsal(self.view, self.tables, self._validation_rows.index.to_numpy())

    def truth(self, split: int, most_users: int) -> pd.DataFrame:
        """A split's targets, indexed by row. For ranking, those of a seeded sample of its users."""
        rows, chosen = self.problem.rows, self.problem.split(split)
        if self.model.ranking:
            users = np.random.default_rng(0).permutation(np.unique(rows.user[chosen]))[:most_users]
            chosen = chosen[np.isin(rows.user[chosen], users)]
        return pd.DataFrame({name: getattr(rows, name)[chosen] for name in ("user", "item", "rating")}, chosen)

    def ratings(self, rows: pd.DataFrame) -> np.ndarray:
        """For each row's user and item, on the train rows' scale."""
        return self.problem.ratings(self._ratings(self.nodes, rows["user"].to_numpy(), rows["item"].to_numpy()).numpy())

    def lists(self, asked: pd.DataFrame, known: Graph) -> tuple[pd.DataFrame, np.ndarray]:
        """The best `k` items of each user in `asked`, less their `known` ones.

        Also the score of each row of `asked`, from the same pass.
        """
        user, item = asked["user"].to_numpy(), asked["item"].to_numpy()
        count, grouped = np.bincount(user), np.argsort(user, kind="stable")
        users = np.argsort(count, kind="stable")[(count == 0).sum() :].astype(np.int32)  # alike in size, to pad little
        pairs = Graph.of(self.problem.users, user[grouped], item[grouped])
        items, edges, found = self._lists(self.nodes, known, pairs, users)
        scores = np.empty(len(asked), np.float32)
        scores[grouped[edges.numpy()]] = found.numpy()
        return list_frame(users, items.numpy()), scores

    def _rate(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return scoring.score_rows(self.model, nodes, users, items[:, None])[:, 0]

    def _best(self, nodes: Tables, known: Graph, pairs: Graph, users: tf.Tensor) -> tuple[tf.Tensor, ...]:
        k = self.model.settings.k

        def chunk(users: tf.Tensor) -> tuple[tf.Tensor, ...]:
            barred, asked = graphs.edges_of(known, users), graphs.all_neighbours(pairs, users)
            items, scores = scoring.recommend(
                self.model, nodes, users, tf.fill(tf.shape(users), k), self._unlisted, barred, asked.nodes
            )
            end, real = tf.shape(items)[1] - tf.shape(asked.nodes)[1], tf.where(asked.present)
            best, _ = top_k.ordered(items[:, :end], scores[:, :end], k)
            return best, tf.gather_nd(asked.edges, real), tf.gather_nd(scores[:, end:], real)

        return scoring.in_chunks(chunk, scoring.lists_at_once(self.model), users)


def list_frame(users: np.ndarray, items: np.ndarray) -> pd.DataFrame:
    row, column = np.nonzero(items)
    return pd.DataFrame({"user": users[row], "rank": column + 1, "item": items[row, column]})
