"""The rating model's tables: statistics of each user and item, and who could have told whom about an item."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from features.core.graph import Graph
from models.data.evidence import Evidence
from models.kith.factors import factor_tables
from models.kith.settings import RatingSettings


class Side:
    """Sums over each user's rows, or over each item's, and the columns made from them."""

    def __init__(self, name: str, node: np.ndarray, bias: np.ndarray) -> None:
        self.name, self.node, self.bias = name, node, bias
        self.count = np.bincount(node, minlength=len(bias)).astype(np.float32)
        self.columns = [bias, np.log1p(self.count), 1 / (1 + self.count)]

    def mean(self, values: np.ndarray, shrinkage: float = 3, weights: np.ndarray | None = None) -> np.ndarray:
        """Each node's mean of the values less their overall mean, shrunk towards zero."""
        if weights is None:
            return self.total(_centred(values)) / (self.count + shrinkage)
        return self.total(_centred(values) * weights) / (self.total(weights) + shrinkage)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.node, values, len(self.count))


def rating_tables(evidence: Evidence, settings: RatingSettings) -> dict[str, Any]:
    problem, biases, without = evidence.problem, evidence.biases, settings.without
    user, item, labels = (column[evidence.targets] for column in (problem.rows.user, problem.rows.item, problem.labels))
    users, items = Side("user", user, biases.user), Side("item", item, biases.item)
    residual = labels - biases.predict(user, item)
    rated = problem.matrix(evidence.targets)
    residuals = sp.csr_array((residual, rated.indices, rated.indptr), rated.shape)
    trust = evidence.trust() * ("social" not in without)
    circle = trust + trust.T
    recency = evidence.recency() if settings.forecasts(problem) else []

    tables = {"user_base": biases.mean + biases.user, "item_base": biases.item}
    for side, other in ((users, items), (items, users)):
        deviation = residual + side.bias[side.node]
        side.columns.append(side.mean(residual, 1))
        if "levels" not in without:
            side.columns += [side.mean(np.rint(labels) == level) for level in range(-2, 3)] + [side.mean(residual**2)]
        if "company" not in without:
            side.columns += _company(side, other, residual, deviation)
            tables[f"{side.name}_slope"], tables[f"{other.name}_bias"] = side.columns[-1][:, None], other.bias[:, None]
        for weights in recency:
            side.columns += [side.mean(deviation, 2, weights), np.log1p(side.total(weights))]
    for links in (trust, trust.T):
        users.columns += [np.log1p(links.sum(1)), links @ users.bias / (links.sum(1) + 2)]
    items.columns.append(items.mean(np.log1p(trust.sum(0))[user]))
    if "low_rank" not in without:
        tables |= factor_tables(rated, residuals, circle)
        for side in (users, items):
            side.columns.append(_bias_from_taste(tables[f"{side.name}_taste"], side))
    tables |= {f"{side.name}_signals": np.column_stack(side.columns) for side in (users, items)}
    history = Graph.of(problem.users, user, item, residual[:, None])
    tables = {name: table.astype(np.float32) for name, table in tables.items()}
    return tables | {"history": history} | _searchable(sp.vstack([circle, residuals.T], "csr"))


def _company(side: Side, other: Side, residual: np.ndarray, deviation: np.ndarray) -> list[np.ndarray]:
    """What kind of items a user rates, or of users an item has: how good, known and erratic, and the response to it."""
    bias, fame, squares = other.bias[other.node], np.log1p(other.count)[other.node], residual**2
    spread = ((other.total(squares) + 5 * squares.sum() / max(len(squares), 1) + 0.01) / (other.count + 5))[other.node]
    responses = side.mean(residual * _centred(fame), 10), side.mean(residual * bias, 8)
    return [side.mean(bias), side.mean(fame), side.mean(spread), side.mean(deviation, 2, 1 / spread), *responses]


def _bias_from_taste(taste: np.ndarray, side: Side) -> np.ndarray:
    """The bias that a node's taste alone predicts, which is a prior for nodes with few rows."""
    weighted = taste * (side.count / (side.count + 4))[:, None]
    return taste @ np.linalg.solve(
        weighted.T @ taste + 20 * np.eye(taste.shape[1], dtype=np.float32), weighted.T @ side.bias
    )


def _searchable(lists: sp.csr_array) -> dict[str, Any]:
    """Each user's circle, then each item's raters, as one graph with sorted keys: two lists meet by binary search."""
    lists.eliminate_zeros()
    lists.sort_indices()
    owner = np.repeat(np.arange(lists.shape[0]), np.diff(lists.indptr))
    keys = np.r_[owner * lists.shape[1] + lists.indices, np.iinfo(np.int64).max]
    return {"people": Graph.of(lists.shape[0], owner, lists.indices, lists.data[:, None]), "people_keys": keys}


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.sum() / max(len(values), 1)
