"""The rating model's tables: statistics of each user and item, and who could have told whom about an item."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from features.core.graph import Graph
from models.data.requests import NOTHING
from models.data.view import MEMORIES, View
from models.kith.rating.attributes import Attributes, Effects, expected_bias, user_effects
from models.kith.rating.factors import Factors, factor_tables
from models.kith.settings import RatingSettings
from models.layers.products import BiasTerms
from models.tasks.rating import LEVELS, level_of
from models.tracing import AnyLength

Columns = dict[str, np.ndarray]
BANDS = {"rare": (0, 1), "known": (1, 8), "common": (8, np.inf)}  # by the rows of the other side's node
LATEST = (3, 20)  # how many of a node's own rows count as its latest


class Tables(NamedTuple):
    biases: BiasTerms
    user_signals: Any  # [U, columns]; the first is the user's bias
    item_signals: Any  # [I, columns]
    factors: Factors  # NOTHING without `low_rank`
    responses: BiasTerms  # how a node's residuals respond to the other side's bias; NOTHING without `company`
    people: Graph  # each user's circle with the links' weights, then each item's raters with their residuals
    people_keys: AnyLength  # each of those edges as one ascending number, so that two lists meet by binary search
    history: Graph  # each user's items, with their residuals
    effects: dict[str, Effects]  # by the name of their signal; empty without `attributes`


class Side:
    """Sums over each user's rows, or over each item's, and the columns made from them."""

    def __init__(self, name: str, node: np.ndarray, bias: np.ndarray) -> None:
        self.name, self.node, self.bias = name, node, bias
        self.count = np.bincount(node, minlength=len(bias)).astype(np.float32)
        self.columns: Columns = {"bias": bias, "count": np.log1p(self.count), "rarity": 1 / (1 + self.count)}

    def mean(self, values: np.ndarray, shrinkage: float = 3, weights: np.ndarray | None = None) -> np.ndarray:
        """Each node's mean of the values minus their overall mean, shrunk towards zero."""
        if weights is None:
            return self.total(_centred(values)) / (self.count + shrinkage)
        return self.total(_centred(values) * weights) / (self.total(weights) + shrinkage)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.node, values, len(self.count))


def rating_tables(view: View, settings: RatingSettings) -> tuple[Tables, list[str]]:
    """The tables, and the names of the columns of `user_signals` and then of `item_signals`."""
    problem, biases, without = view.problem, view.biases, settings.without
    user, item, labels = (column[view.rated] for column in (problem.rows.user, problem.rows.item, problem.labels))
    users, items = Side("user", user, biases.user), Side("item", item, biases.item)
    residual = labels - biases.predict(user, item)
    rated = problem.matrix(view.rated)
    residuals = sp.csr_array((residual, rated.indices, rated.indptr), rated.shape)
    trust = view.trust() * ("social" not in without)
    circle = trust + trust.T
    ages = view.ages(view.rated) if settings.uses_time(problem) else None

    for side, other in ((users, items), (items, users)):
        deviation = residual + side.bias[side.node]
        side.columns["residual"] = side.mean(residual, 1)
        if "levels" not in without:
            side.columns |= _standing(side, other, labels) | {"variance": side.mean(residual**2)}
        if "company" not in without:
            side.columns |= _company(side, other, residual, deviation)
        if ages is not None:
            side.columns |= _recency(side, ages, deviation) | _bands(side, other, labels)
    for name, links in (("friends", trust), ("followers", trust.T)):
        users.columns |= {name: np.log1p(links.sum(1)), f"{name}_bias": links @ users.bias / (links.sum(1) + 2)}
    items.columns["followers"] = items.mean(users.columns["followers"][user])
    factors = responses = NOTHING
    if "low_rank" not in without:
        factors = factor_tables(rated, residuals, circle)
        for side, taste in ((users, factors.user_taste), (items, factors.item_taste)):
            side.columns["taste_bias"] = _bias_from_taste(taste, side)
    if "company" not in without:
        responses = BiasTerms(*(side.columns["bias_response"].astype(np.float32) for side in (users, items)))
    effects = {}
    if "attributes" not in without and (attributes := Attributes.of(view.dataset.item_table)).kinds():
        share = items.count / (items.count + problem.ridges[0, 1])
        expected = expected_bias(attributes, items.bias, share)
        shift = (1 - share) * expected  # of an item's bias, had it been shrunk towards `expected` and not towards 0
        items.columns |= {"attribute_bias": expected, "attribute_shift": shift}
        rest = sp.csr_array((residual - shift[item], rated.indices, rated.indptr), rated.shape)
        effects = {f"own_{kind}": user_effects(matrix, rated, rest) for kind, matrix in attributes.kinds().items()}
    user_signals, item_signals = (np.stack(list(side.columns.values()), 1, dtype=np.float32) for side in (users, items))
    people, keys = _searchable(sp.vstack([circle, residuals.T], "csr"))
    tables = Tables(
        BiasTerms.of(biases),
        user_signals,
        item_signals,
        factors,
        responses,
        people,
        keys,
        Graph.of(problem.users, user, item, residual[:, None]),
        effects,
    )
    return tables, [f"{side.name}_{name}" for side in (users, items) for name in side.columns]


def _standing(side: Side, other: Side, labels: np.ndarray) -> Columns:
    """Where a node's ratings stand among the other ratings of the same items or users.

    Five stars from someone who gives nothing else say little, which a bias cannot express.
    """
    level = level_of(labels)
    cell = other.node * LEVELS + level
    counts = np.bincount(cell, minlength=len(other.count) * LEVELS).reshape(-1, LEVELS).astype(np.float32)
    counts += 4 * counts.sum(0) / max(len(level), 1)  # a prior worth four rows
    rest = (other.count + 3)[:, None]  # a row is not compared with itself
    above = np.cumsum(counts[:, ::-1], 1)[:, ::-1]
    columns = {"standing": side.mean((1 - (above - counts / 2 - 0.5) / rest).ravel()[cell], 2)}
    for least in range(2, LEVELS):
        reaches = np.arange(LEVELS, dtype=np.float32) >= least
        columns[f"excess_{least}"] = side.mean((reaches - (above[:, [least]] - reaches) / rest).ravel()[cell])
    return columns


def _company(side: Side, other: Side, residual: np.ndarray, deviation: np.ndarray) -> Columns:
    """What kind of items a user rates, or of users an item has: how good, known and erratic, and the response to it."""
    bias, popularity, squares = other.bias[other.node], np.log1p(other.count)[other.node], residual**2
    spread = ((other.total(squares) + 5 * squares.sum() / max(len(squares), 1) + 0.01) / (other.count + 5))[other.node]
    return {
        "company_bias": side.mean(bias),
        "company_popularity": side.mean(popularity),
        "company_spread": side.mean(spread),
        "steady_bias": side.mean(deviation, 2, 1 / spread),
        "popularity_response": side.mean(residual * _centred(popularity), 10),
        "bias_response": side.mean(residual * bias, 8),
    }


def _recency(side: Side, ages: np.ndarray, deviation: np.ndarray) -> Columns:
    """A node's ratings of late, by the clock and by its own count, and when it was first and last seen."""
    columns = {}
    for memory in MEMORIES:
        weights = np.exp(-ages / memory)
        columns[f"bias_{memory}"] = side.mean(deviation, 2, weights)
        columns[f"count_{memory}"] = np.log1p(side.total(weights))
    order, later = np.lexsort((ages, side.node)), np.empty(len(ages))
    later[order] = np.arange(len(ages)) - (np.cumsum(side.count, dtype=np.int64) - side.count)[side.node[order]]
    columns |= {f"latest_{count}": side.mean(deviation, 2, np.exp(-later / count)) for count in LATEST}
    first = later == side.count[side.node] - 1
    return columns | {"absence": np.log(side.total(ages * (later == 0)) + 0.01), "tenure": side.total(ages * first)}


def _bands(side: Side, other: Side, labels: np.ndarray) -> Columns:
    """A node's ratings with rare and with common others. Much of the future is about others that are new."""
    columns: Columns = {}
    size = other.count[other.node]
    for name, (low, high) in BANDS.items():
        inside = (low < size) & (size <= high)
        columns |= {f"{name}_mean": side.mean(labels, 4, inside), f"{name}_count": np.log1p(side.total(inside))}
    return columns


def _bias_from_taste(taste: np.ndarray, side: Side) -> np.ndarray:
    """The bias that a node's taste alone predicts, which is a prior for nodes with few rows."""
    weighted = taste * (side.count / (side.count + 4))[:, None]
    return taste @ np.linalg.solve(
        weighted.T @ taste + 20 * np.eye(taste.shape[1], dtype=np.float32), weighted.T @ side.bias
    )


def _searchable(lists: sp.csr_array) -> tuple[Graph, AnyLength]:
    lists.eliminate_zeros()
    lists.sort_indices()
    graph = Graph.of_matrix(lists)
    keys = graph.owner[:-1] * np.int64(lists.shape[1]) + lists.indices
    return graph, AnyLength(np.r_[keys, np.iinfo(np.int64).max])


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.sum() / max(len(values), 1)
