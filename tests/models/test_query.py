"""Queries on a log in time: stored and fresh events are the same to a model, and no example sees its future."""

import copy

import numpy as np
import pytest

from features.core.dataset import EVIDENCE, GOAL, NEGATIVE, TRAIN
from features.core.graph import Graph
from features.prepared import load
from models.data.folds import prepared_folds
from models.data.problem import Problem
from models.data.requests import Profiles, Request, moments, user_tables
from models.data.view import ROLE, View
from models.framework import tf
from models.kith.network import learning_folds
from models.query import build_query, owned_cells
from models.registry import MODELS
from models.scoring.scorer import Conditions
from models.tasks.registry import TASKS
from models.tracing import as_tensors
from tests import small


def events_graph(*rows):
    """Each row is a list of (item, role), most recent first."""
    owner = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    item, role = np.array([event for row in rows for event in row]).T
    return Graph.of(len(rows), owner, item, np.c_[role, np.zeros((len(role), 3))])


def lists(graph):
    return [np.asarray(graph.target)[start : start + count].tolist() for start, count in zip(*graph[:2], strict=True)]


def test_the_latest_goal_or_negative_decides_and_evidence_only_moves_an_item_forward():
    stored = events_graph([], [(1, GOAL), (2, NEGATIVE), (3, EVIDENCE), (4, GOAL), (5, NEGATIVE)], *[[]] * 7)
    friends = Graph.of(9, np.array([1]), np.array([7]), np.full((1, 4), 9))
    fresh = events_graph([(2, EVIDENCE), (4, EVIDENCE), (1, NEGATIVE), (5, GOAL), (6, EVIDENCE)], [(3, GOAL)])
    request = Request(
        np.array([1, 0], np.int32), np.zeros(2, np.float32), fresh, events_graph([(8, 0), (7, 0), (1, 0)], [])
    )
    query = build_query(Profiles(stored, friends, np.ones((1, 4), np.float32), np.zeros((9, 0))), request, latest=2)
    assert lists(query.history) == [[4, 5, 6, 3], [3]]
    assert query.history.values[:4, ROLE].numpy().tolist() == [GOAL, GOAL, EVIDENCE, EVIDENCE]
    assert lists(query.latest) == [[4, 5], [3]]
    assert lists(query.friends) == [[8, 7], []]
    assert query.friends.values[:2, 0].numpy().tolist() == [1, 9]
    assert sorted(owned_cells(stored, request).numpy().tolist()) == [[0, 1], [0, 2], [0, 4], [0, 5], [1, 3]]
    assert sorted(owned_cells(stored, request, tf.constant([True, True])).numpy().tolist()) == [[0, 1], [0, 2]]


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_a_list_is_the_same_whether_the_last_events_were_stored_or_sent(timed_data, name, repeats):
    model = small.build(name, "ranking", timed_data, **({"history": 4} if name in ("danser", "gdsrec") else {}))
    problem, events = model.problem, model.problem.dataset.events
    view = View(problem, problem.dataset.served_view)
    scorer, frozen = small.frozen(model, view)

    last = np.flatnonzero(events.user != np.r_[events.user[3:], -1, -1, -1])  # each user's last three events
    earlier = copy.copy(view)
    earlier.events = view.events & ~np.isin(np.arange(len(events.user)), last)
    del earlier.roles
    sent = last[np.lexsort((-last, events.user[last]))]
    stored = Request.of(np.arange(problem.users))
    request = stored._replace(
        events=Graph.of(problem.users, events.user[sent], events.item[sent], view.event_values(sent))
    )

    k = tf.fill([problem.users], 20)
    conditions = Conditions(k, k[:, None] * 0, tf.fill([problem.users], repeats))
    without = frozen._replace(users=as_tensors(user_tables(earlier, problem.owned(earlier.events), model.reading)))
    expected, found, stale = (
        scorer.candidates_for(*asked, conditions).best(20)
        for asked in ((frozen, stored), (without, request), (without, stored))
    )
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)
    assert np.mean(found.items == expected.items) > 0.99  # rounding may swap two items that all but tie
    assert np.mean(stale.items == expected.items) < 0.5


@pytest.mark.parametrize("exact", [False, True])
def test_a_moment_holds_only_the_users_own_earlier_events(tmp_path, exact):
    log, links = small.timed_frames()
    log["timestamp"] -= log["timestamp"] % 30_000  # many equal times
    problem = Problem(load(small.prepare(tmp_path, log, links, **small.TYPES)), TASKS["ranking"])
    events, sizes = problem.dataset.events, set()
    for fold in prepared_folds(problem):
        view, targets = fold.view(), problem.events_of(fold.rows)
        request, asker = moments(view, targets, exact)
        assert events.timestamp[view.events].max() < events.timestamp[targets].min()
        histories = lists(request.events)
        for target, asked in zip(targets, asker, strict=True):
            user, sent = events.user[target], histories[asked][::-1]
            earlier = events.item[:target][(~view.events & (events.user == user) & (events.split == TRAIN))[:target]]
            assert request.user[asked] == user
            assert request.now[asked] <= np.float32(events.timestamp[target] - view.end)
            assert sent == earlier[: len(sent)].tolist()
            assert len(sent) >= (len(earlier) if exact else len(earlier) / 2)
            sizes.add(len(sent))
    assert sizes >= {0, 1, 2, 4}


@pytest.fixture(scope="module")
def futures(tmp_path_factory):
    """For each task, a log prepared twice: as it is, and with all that follows its second fold shuffled."""
    log, links = small.timed_frames()
    log = log[log["event"] != "dislike"]  # a pair that turns from liked to disliked leaves the prepared statistics
    links = links.assign(weight=1.0, timestamp=np.linspace(log["timestamp"].min(), log["timestamp"].max(), len(links)))
    rated = log.drop_duplicates(["user", "item"]).drop(columns="event")
    rated["rating"] = np.random.default_rng(0).integers(1, 6, len(rated))
    found = {}
    for task, rows, options in (("ranking", log, {"goal": ["buy"]}), ("rating", rated, {})):
        rows = rows.assign(split=np.where(np.arange(len(rows)) < 0.9 * len(rows), "train", "validation"))
        first = small.prepare(tmp_path_factory.mktemp(task), rows, links, **options)
        start, shuffled = load(first).fold_starts[1], []
        for table, columns in ((rows, rows.columns.intersection(["event", "rating"])), (links, ["friend"])):
            later, table = table["timestamp"] >= start, table.copy()
            for seed, column in enumerate(columns):
                table.loc[later, column] = table.loc[later, column].sample(frac=1, random_state=seed).to_numpy()
            shuffled.append(table)
        later = shuffled[0]["timestamp"] >= start
        pairs = shuffled[0].loc[later, ["user", "item"]]
        shuffled[0].loc[later, ["user", "item"]] = pairs.sample(frac=1, random_state=9).to_numpy()
        found[task] = first, small.prepare(tmp_path_factory.mktemp(task), *shuffled, **options)
    return found


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", MODELS)
def test_shuffling_the_future_changes_no_training_example(futures, name, task):
    models = [small.build(name, task, folder) for folder in futures[task]]
    # These two are settings, which are tuned on all the data as the weights are.
    if task == "rating":
        models[1].problem.ridges = models[0].problem.ridges
    elif name == "kith":
        models[1].homophily = models[0].homophily

    def examples(model, number):
        if name == "kith":
            return tf.nest.flatten(model.fold_examples(learning_folds(model.problem)[-1 - 7 * number], 10**6))
        return tf.nest.flatten(model.training_set().parts(False)[number].build())

    np.testing.assert_equal(*([np.asarray(array) for array in examples(model, 0)] for model in models))
    with pytest.raises(AssertionError):
        np.testing.assert_equal(*([np.asarray(array) for array in examples(model, 1)] for model in models))
