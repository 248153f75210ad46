import numpy as np
import pandas as pd
import pytest
from scipy import stats

from features.prepared import load
from models.data.problem import Problem
from models.data.view import View
from models.tasks import baselines, metrics
from models.tasks.registry import TASKS


def test_list_metrics_equal_those_of_ranx(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # compiling would take a minute
    import ranx

    random = np.random.default_rng(0)
    wanted = {user: random.choice(40, random.integers(1, 15), replace=False) for user in range(30)}
    listed = {user: random.choice(40, random.integers(1, 14), replace=False) for user in range(30)}
    truth = pd.DataFrame([(user, item) for user in wanted for item in wanted[user]], columns=["user", "item"])
    lists = pd.DataFrame(
        [(user, n + 1, item) for user in listed for n, item in enumerate(listed[user])],
        columns=["user", "rank", "item"],
    )
    ours = metrics.average(metrics.list_quality(truth, lists, 10))
    qrels = {str(user): {str(item): 1 for item in items} for user, items in wanted.items()}
    run = {str(user): {str(item): 100.0 - n for n, item in enumerate(items)} for user, items in listed.items()}
    assert ours == pytest.approx(ranx.evaluate(qrels, run, list(ours)))


def test_rating_metrics_and_auc():
    errors = metrics.rating_errors(pd.DataFrame({"user": [1, 1], "rating": [1.0, 5.0]}), np.array([4.0, 1.0]))
    assert metrics.average(errors) == pytest.approx({"mae": 3.5, "rmse": 12.5**0.5})
    assert metrics.auc(np.array([2.0, 1.0, 1.0]), np.array([1.0, 1.0, 2.0])).tolist() == [1, 0.5, 0]


def test_the_paired_test_is_students_and_gains_nothing_from_a_users_repeated_rows():
    ours, theirs = (pd.Series(values) for values in np.random.default_rng(0).normal([[0], [0.3]], size=(2, 40)))
    expected = stats.ttest_rel(ours, theirs)
    for times in (1, 5):
        found = metrics.paired_test(ours.repeat(times), theirs.repeat(times))
        assert [found["p_value"], found["low"], found["high"]] == pytest.approx(
            [expected.pvalue, *expected.confidence_interval()]
        )


def test_popular_lists_and_fixed_negatives_hold_only_items_that_the_user_lacks(small_data):
    problem = Problem(load(small_data), TASKS["ranking"])
    view, known, users = View(problem, 3), problem.known(2), np.arange(problem.users)
    order = [item for item in np.argsort(-view.popularity, kind="stable") if view.listed[item]]
    lists, negatives = baselines.popular_lists(view, known, users, 5), baselines.fixed_negatives(view, known, users)
    for user in users:
        lacked = [item for item in order if item not in problem.rows.item[problem.rows.user == user]]
        assert lists[user].tolist() == [*lacked, *[0] * 5][:5]
        assert negatives[user] in (lacked or [0])
