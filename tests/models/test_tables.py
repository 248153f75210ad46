"""The tables that are built a block at a time, against their plain definitions."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

from features.core.graph import Graph
from features.prepared import load
from models.data import log, neighbours, sizes
from models.data.neighbours import THREADS, strongest_entries, strongest_products
from models.data.problem import Problem
from models.data.requests import Reading, user_tables
from models.data.view import View
from models.framework import tf
from models.layers.edges import Edges
from models.related.overlaps import occasions
from models.tasks.registry import TASKS
from models.tracing import as_tensors
from pipeline.training.beam_workers import BeamWorkers


@pytest.fixture
def view(timed_data):
    problem = Problem(load(timed_data), TASKS["ranking"])
    return View(problem, problem.dataset.train_view)


def matrix(seed, *shape):
    random = np.random.default_rng(seed)
    return sp.csr_array(random.integers(1, 9, shape) * (random.random(shape) < 0.1), dtype=np.float32)


def test_the_strongest_entries_are_in_order_and_the_first_wins_a_tie(monkeypatch):
    monkeypatch.setattr(neighbours, "ENTRIES_AT_ONCE", 50)
    dense = matrix(0, 60, 80).toarray()
    found, order = strongest_entries(sp.csr_array(dense), 7), np.argsort(-dense, 1, kind="stable")[:, :7]
    np.testing.assert_array_equal(found.weights, np.take_along_axis(dense, order, 1))
    np.testing.assert_array_equal(found.nodes, order * (found.weights > 0))


@pytest.mark.parametrize("runner", ["DirectRunner", "DaskRunner"])
def test_beam_workers_give_the_bytes_of_the_local_threads(monkeypatch, tmp_path, runner):
    monkeypatch.setattr(neighbours, "ENTRIES_AT_ONCE", 500)
    left, right = matrix(1, 40, 90) / 3, matrix(2, 90, 40) / 7
    local, product = strongest_products(left, right, 5, THREADS), (left @ right).toarray() * (1 - np.eye(40))
    np.testing.assert_allclose(local.weights, -np.sort(-product)[:, :5], rtol=1e-6)
    workers = BeamWorkers([f"--runner={runner}", f"--temp_location={tmp_path}"])
    assert [each.tobytes() for each in strongest_products(left, right, 5, workers)] == [
        each.tobytes() for each in local
    ]
    assert not any(tmp_path.iterdir())


def test_large_data_keeps_each_items_strongest_transitions(view, monkeypatch):
    events, items = view.event_log, view.problem.items
    whole = log.transitions(events, items, events.first, log.LARGE_WINDOW, THREADS).toarray()
    monkeypatch.setattr(sizes, "LARGE_ROWS", 0)
    monkeypatch.setattr(log, "LARGE_WIDTH", 6)
    monkeypatch.setattr(log, "EVENTS_AT_ONCE", len(events.item) // 3)
    kept = log.transitions(events, items, events.first, 8, THREADS).toarray()
    assert np.count_nonzero(kept, 1).max() == 6
    np.testing.assert_allclose(np.sort(kept)[:, -6:], np.sort(whole)[:, -6:], rtol=1e-5)


def test_the_tables_of_a_few_users_say_of_them_what_the_whole_tables_do(view):
    users, earlier = np.array([3, 40, 41], np.int32), View(view.problem, None, view.end - 200_000)
    for each in (view, earlier):
        whole, few = (user_tables(part, None, Reading(log_length=5)).profiles for part in (each, each.only(users)))
        assert np.count_nonzero(few.history.count) == 3
        for name in ("history", "friends", "log"):
            tf.nest.map_structure(
                np.testing.assert_array_equal, *(Edges.of(getattr(side, name), users) for side in (whole, few))
            )


def test_an_occasion_is_an_item_and_a_day_of_several_users(view):
    events, groups = view.event_log, {}
    for user, item, time in zip(events.user, events.item, events.time, strict=True):
        groups.setdefault((item, -time // 86_400), set()).add(user)
    expected = [[], *sorted(sorted(users) for users in groups.values() if len(users) > 1)]
    assert sorted(np.flatnonzero(column).tolist() for column in occasions(view).toarray().T) == expected


@pytest.mark.parametrize(("value", "kind"), [(2, np.int8), (-128, np.int8), (128, np.float32), (0.5, np.float32)])
def test_a_graph_for_lookups_narrows_only_the_values_that_fit_a_byte(value, kind):
    graph = Graph.of(3, np.array([1, 2]), np.array([5, 6]), np.array([[1], [value]])).for_lookups()
    assert graph.values.dtype == kind
    assert Edges.of(graph, tf.constant([2])).values.numpy().tolist() == [[value]]


def test_tables_as_tensors_leave_no_copies_to_be_freed_later():
    tracemalloc.start()
    tensors = as_tensors([np.ones(1 << 20, np.float32) for _ in range(12)])
    held = tracemalloc.get_traced_memory()[0]
    tensors[0] + 1
    freed = held - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert freed < 1 << 20
