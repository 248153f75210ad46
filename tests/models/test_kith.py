import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from features.core.graph import Graph
from features.transforms import rebuild
from models.data.requests import Request, profiles
from models.data.taste import RIDGE
from models.data.view import View
from models.framework import tf
from models.kith.ranking.filters import Filters
from models.kith.ranking.homophily import homophily
from models.kith.rating.tables import Side, _recency, _standing
from models.layers.edges import Edges
from models.layers.walks import Step, WeightedNodes, bundles_of
from models.query import build_query
from models.tracing import as_tensors
from tests import small


def graph_of(matrix):
    return Graph.of(len(matrix), *np.nonzero(matrix), matrix[matrix > 0][:, None])


def test_a_step_is_a_sparse_product_and_so_is_its_gradient():
    random = np.random.default_rng(0)
    first, second = random.random((5, 9)) * (random.random((5, 9)) < 0.5), random.random((9, 40)) < 0.6
    first[:, 0], first[2], second[:, 0], second[3] = 0, 0, False, False
    users, upstream = np.array([4, 2, 1, 4], np.int32), random.normal(size=(4, 39)).astype(np.float32)
    edges = Edges.of(graph_of(first), tf.constant(users))
    start = WeightedNodes(*edges[:3], edges.values[:, 0])
    with tf.GradientTape() as tape:
        tape.watch(start.weights)
        spread = Step(start, as_tensors(bundles_of(sp.csr_array(second))), 40).spread(start.weights).table[:, 1:]
    np.testing.assert_allclose(spread, (first[users] @ second)[:, 1:], rtol=1e-5)
    expected = (upstream @ second[:, 1:].T)[start.rows, start.nodes]
    gradient = tf.convert_to_tensor(tape.gradient(spread, start.weights, tf.constant(upstream)))
    np.testing.assert_allclose(gradient, expected, atol=1e-5)


def test_on_small_data_the_filters_are_the_whole_products(tmp_path):
    rows, links = small.frames()
    model = small.build("kith", "ranking", small.prepare(tmp_path, rows, links.drop(columns="weight")))
    view = View(model.problem, model.problem.dataset.train_view)
    liked, trust = model.problem.matrix(view.positive).toarray(), view.trust().toarray()
    matrix = liked / np.maximum(liked.sum(1), 1)[:, None] ** 0.35 / np.maximum(liked.sum(0), 1) ** 0.25
    degree = np.maximum((trust + trust.T > 0).sum(1), 1) ** 0.5
    circle, others = (trust + trust.T) / 2 / degree / degree[:, None], (liked[:, None] != liked).any(2)

    tables, users = model.tables(view).shared, np.flatnonzero(liked.sum(1))
    filters = Filters(tables, build_query(profiles(view, view.roles), Request.of(users)), (), 1.0)
    found = filters.responses(tf.range(len(users)), tf.tile(tf.range(liked.shape[1])[None], [len(users), 1]))
    axes, factors = tables.item_axes.rows.numpy(), tables.item_factors.numpy()
    products = {
        "two_hop": (matrix @ matrix.T * others) @ matrix,
        "friends": circle @ matrix,
        "low_rank": (matrix @ axes / (tables.power.numpy() + RIDGE)) @ axes.T,
    }
    for name, expected in products.items():
        np.testing.assert_allclose(
            found[name] * np.exp(filters.facts()[f"{name}_size"])[:, None], expected[users], atol=1e-4
        )
    own = [factors[row > 0] for row in liked[users]]
    solved = np.array([np.linalg.solve(np.eye(z.shape[1]) + z.T @ z, 1.1 * z.sum(0)) for z in own])
    assert np.abs(found["least_squares"] / 3 - solved @ factors.T).mean() < 1e-3


@pytest.mark.parametrize("task", ["rating", "ranking"])
def test_a_few_untimed_or_rerated_rows_leave_recency_on(tmp_path, task):
    rows = small.frames()[0].drop(columns="split").sample(frac=1, random_state=0)
    rows = pd.concat([rows, rows[:100].assign(rating=5.0)], ignore_index=True)
    rows["timestamp"] = np.where(rows.index == 7, np.nan, 1.7e9 + 600.0 * rows.index)
    model = small.build("kith", task, small.prepare(tmp_path, rows))
    assert any(name.endswith("_0.03") for name in model.signal_names)


def test_five_stars_from_a_harsh_rater_stand_higher():
    # User 0 gives nothing but five stars, user 1 one star but for item 1. Items 0 and 1 each have one five.
    user, item, labels = np.repeat([0, 1], 4), np.array([0, 2, 3, 4, 1, 2, 3, 4]), np.r_[[2.0] * 5, [-2.0] * 3]
    standing = _standing(Side("item", item, np.zeros(5)), Side("user", user, np.zeros(2)), labels)["standing"]
    # With the prior's 2.5 fives and 1.5 ones among seven: below, plus half of the ties.
    assert standing[1] - standing[0] == pytest.approx(((4.5 + 2.5 / 2) - (1.5 + 5.5 / 2)) / 7 / 3)


def test_a_node_knows_when_it_was_first_and_last_seen():
    side = Side("user", np.array([1, 1, 2, 1]), np.zeros(3))
    found = _recency(side, np.array([0.5, 0.75, 0.0, 0.25]), np.zeros(4))
    np.testing.assert_allclose(found["tenure"], [0, 0.75, 0])
    np.testing.assert_allclose(np.exp(found["absence"]) - 0.01, [0, 0.25, 0], atol=1e-9)


def test_a_shuffled_graph_is_as_good_as_none(small_data, tmp_path):
    real = small.build("kith", "ranking", small_data).problem
    assert homophily(View(real, real.dataset.train_view)) == 1
    scores = []
    for graph in ("shuffled", "none"):
        rebuild(small_data, tmp_path / graph, graph, 0)
        model = small.build("kith", "ranking", tmp_path / graph)
        ids, view = model.problem.dataset.users.ids, View(model.problem, model.problem.dataset.train_view)
        users = np.flatnonzero(np.isin(ids, ["1", "2", "3", "4"])).astype(np.int32)
        scores.append(small.scores(model, view, users, np.arange(1, 5, dtype=np.int32)))
    np.testing.assert_allclose(*scores, atol=1e-3)
