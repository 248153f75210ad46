import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from features.core.dataset import EVIDENCE, GOAL, NEGATIVE, SPLITS, TEST, TRAIN, VALIDATION
from features.prepared import load
from models.data.problem import Problem
from models.data.requests import moments
from models.data.view import View
from models.evaluation.ranking import RankingEvaluator
from models.evaluation.registry import EVALUATORS
from models.evaluation.views import BeforeTest
from models.framework import tf
from models.query import take_rows
from models.registry import MODELS, TASKS
from models.scoring.scorer import Conditions
from models.tasks import next_event, registry
from pipeline.evaluate import evaluate, main
from pipeline.runs.answers import record_answers
from pipeline.runs.record import FORMAT
from pipeline.runs.storing import stored
from tests import small


@pytest.fixture(scope="module")
def problem(timed_data):
    return Problem(load(timed_data), registry.TASKS["ranking"])


def view_for(problem, split):
    train = View(problem, problem.dataset.train_view)
    return BeforeTest(train) if split == TEST else train


def plain_ranks(view, target, repeats):
    """The target's ranks in the trending and habit lists, one event at a time."""
    events, roles = view.dataset.events, view.problem.event_roles
    past = [n for n in range(target) if events.user[n] == events.user[target] and roles[n] != EVIDENCE]
    role = {events.item[n]: roles[n] for n in past}
    barred = {item for item in role if role[item] == NEGATIVE or not repeats}
    trending = sorted(set(np.flatnonzero(view.listed)) - barred, key=lambda i: (-view.current_popularity[i], i))
    recent = Counter([events.item[n] for n in past[::-1] if roles[n] == GOAL][: next_event.HABIT_EVENTS])
    habits = [item for item, _ in recent.most_common() if item in trending]
    lists = trending[:10], list(dict.fromkeys(habits + trending))[:10]
    return [each.index(events.item[target]) + 1 if events.item[target] in each else 0 for each in lists]


@pytest.mark.parametrize("split", [VALIDATION, TEST])
@pytest.mark.parametrize("memory", [3, 100])
def test_the_baselines_match_a_plain_version(problem, monkeypatch, split, memory):
    monkeypatch.setattr(next_event, "HABIT_EVENTS", memory)
    view, questions = view_for(problem, split), next_event.sample_questions(problem, split)
    found = next_event.ranks(view, questions, np.zeros((len(questions.events), 10), int))
    expected = np.array([plain_ranks(view, *question) for question in zip(*questions, strict=True)], float)
    expected[~questions.repeats, 1] = np.nan
    assert (expected > 0).sum(0).min() > 10
    np.testing.assert_array_equal(found[["trending", "habits"]], expected)


def test_the_sample_is_of_a_splits_goals_and_is_bounded(problem, monkeypatch):
    events, roles = problem.dataset.events, problem.event_roles
    asked, repeats = next_event.sample_questions(problem, TEST)
    assert (events.split[asked] == TEST).all()
    assert (roles[asked] == GOAL).all()
    seen = np.array([(roles[:n][events.row[:n] == events.row[n]] != EVIDENCE).any() for n in asked])
    assert not seen[~repeats].any()
    assert seen[repeats].any()
    assert max(Counter(zip(events.user[asked], repeats, strict=True)).values()) == 4
    monkeypatch.setattr(next_event, "MOST_EVENTS", 20)
    assert next_event.sample_questions(problem, TEST).repeats.tolist() == [False] * 10 + [True] * 10


@pytest.fixture(scope="module")
def rated_logs(tmp_path_factory):
    """A timed log with dated links; and the same with other items and ratings in the test, and no links made in it."""
    rows, links = small.frames()
    rows = rows.sample(frac=1, random_state=0, ignore_index=True)
    rows = rows.assign(
        timestamp=1.7e9 + 600.0 * rows.index, split=pd.cut(rows.index, [-1, 1800, 2150, 1e6], labels=SPLITS)
    )
    links = links.assign(timestamp=1.7e9 + 1600.0 * links.index)
    test = rows["split"] == "test"
    other = rows.assign(rating=rows["rating"].mask(test, 6 - rows["rating"]))
    other.loc[test, "item"] = rows.loc[test, "item"].to_numpy()[::-1]
    other = other[~other.duplicated(["user", "item"])]
    other_links = links.copy()
    late = links["timestamp"] > rows.loc[~test, "timestamp"].max()
    other_links.loc[late, ["user", "friend"]] = links.loc[late, ["friend", "user"]].to_numpy()
    return [small.prepare(tmp_path_factory.mktemp("log"), *log) for log in ((rows, links), (other, other_links))]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", MODELS)
def test_the_test_tables_hold_the_validation_events_and_no_test_event(rated_logs, name, task):
    ours, theirs = (EVALUATORS[task](small.build(name, task, folder)) for folder in rated_logs)
    views = [each.view_for(TEST) for each in (ours, theirs)]
    np.testing.assert_array_equal(views[0].events, ours.problem.dataset.events.split < TEST)
    assert ours.view.links.sum() < views[0].links.sum() < len(views[0].links)
    assert ours.view_for(VALIDATION) is ours.view

    tables = [tf.nest.flatten(each.model.tables(view)) for each, view in zip((ours, theirs), views, strict=True)]
    for first, second in zip(*tables, strict=True):
        np.testing.assert_array_equal(first, second)
    assert not all(map(np.array_equal, tables[0], tf.nest.flatten(ours.tables), strict=True))


@pytest.mark.parametrize("name", MODELS)
def test_the_lists_of_both_splits_share_a_trace_if_they_can(rated_logs, monkeypatch, name):
    traces, best_items = [], RankingEvaluator._best_items
    monkeypatch.setattr(RankingEvaluator, "_best_items", lambda *inputs: traces.append(1) or best_items(*inputs))
    evaluator = RankingEvaluator(small.build(name, "ranking", rated_logs[0]))
    for split in (VALIDATION, TEST):
        asked = evaluator.answers(split).next_events
        assert asked["score"].any()
        assert not asked["repeats"].any()
    assert len(traces) == (2 if name == "hosr" else 1)  # its encoding has a weight for each link


def test_the_rating_baseline_and_the_model_know_the_validation_ratings(rated_logs):
    evaluator = EVALUATORS["rating"](small.build("kith", "rating", rated_logs[0]))
    problem, view, rows = evaluator.problem, evaluator.view_for(TEST), evaluator.answers(TEST).rows
    pairs = problem.rows.user[rows.index], problem.rows.item[rows.index]
    assert view.rated.sum() == len(problem.split(TRAIN)) + len(problem.split(VALIDATION))
    np.testing.assert_allclose(rows["baseline"], problem.ratings(view.biases.predict(*pairs)))
    np.testing.assert_allclose(rows["score"], problem.ratings(small.scores(evaluator.model, view, *pairs)), atol=1e-4)


def test_a_run_reports_the_ranks_that_single_requests_get(timed_data, tmp_path, capsys):
    model = small.build("hosr", "ranking", timed_data, layers=1)
    run = {"format": FORMAT, "model": "hosr", "task": "ranking", "settings": {"k": 20}}
    record = record_answers(EVALUATORS["ranking"](model), run, refit=None)
    with stored(tmp_path, 1, record.run, {}) as draft:
        record.write(draft)

    view, questions = view_for(model.problem, TEST), next_event.sample_questions(model.problem, TEST)
    scorer, frozen = small.frozen(model, view)
    request, rows = moments(view, questions.events, exact=True)
    conditions = Conditions(np.full_like(rows, 10), np.zeros_like(rows)[:, None], questions.repeats)
    lists = scorer.candidates_for(frozen, take_rows(request, rows), conditions).best(10).items.numpy().tolist()
    wanted = view.dataset.events.item[questions.events]
    ours = [each.index(item) + 1 if item in each else 0 for each, item in zip(lists, wanted, strict=True)]
    plain = np.c_[ours, [plain_ranks(view, *question) for question in zip(*questions, strict=True)]]

    found = evaluate(tmp_path)["next_event"]["test"]
    for kind, ranks in (("next_new", plain[~questions.repeats, :2]), ("next_any", plain[questions.repeats])):
        for system, column in zip(("model", "trending", "habits"), ranks.T, strict=False):
            hits = column[column > 0]
            assert len(hits)
            assert found[f"{kind}_hit@10"][system] == pytest.approx(len(hits) / len(column))
            assert found[f"{kind}_ndcg@10"][system] == pytest.approx(sum(1 / np.log2(hits + 1)) / len(column))
    line = found["next_any_hit@10"]
    assert line["against"]["habits"]["difference"] == pytest.approx(line["model"] - line["habits"])
    assert "habits" not in found["next_new_hit@10"]

    main(["--run", str(tmp_path)])
    assert "test next_any_hit@10, hosr minus habits" in capsys.readouterr().out
    main(["--run", str(tmp_path), "--json"])
    assert json.loads(capsys.readouterr().out)["next_event"]["test"] == found


def test_a_user_with_no_past_gets_the_trending_list(problem):
    events, view = problem.dataset.events, view_for(problem, VALIDATION)
    first = np.flatnonzero((np.diff(events.user, prepend=0) > 0) & (problem.event_roles == GOAL))[:20]
    view.events = view.events & ~np.isin(events.user, events.user[first])
    found = next_event.ranks(view, next_event.Questions(first, np.ones(20, bool)), np.zeros((20, 10), int))
    assert found["trending"].any()
    np.testing.assert_array_equal(found["trending"], found["habits"])
