import json
import shutil

import numpy as np
import pandas as pd
import pytest

from features.core.dataset import TEST
from features.core.dates import DAY
from features.core.errors import KithError
from features.prepared import load
from models.data.folds import held_out_fold
from models.data.problem import Problem
from models.tasks.registry import TASKS
from pipeline.backtest import backtest
from pipeline.backtesting import results
from pipeline.backtesting.windows import cut_windows
from pipeline.runs.record import Record
from tests import small


def test_windows_share_the_end_of_the_log_and_keep_equal_times_together():
    times = np.repeat(np.arange(100.0), 10) * DAY
    assert cut_windows(times, 4, None, "log").starts == [day * DAY for day in (80, 85, 90, 95)]
    assert cut_windows(times, 2, 7, "log").starts == [day * DAY + 1 for day in (85, 92)]
    for arguments, message in [
        ((times * np.nan, 2, None), "needs events with times"),
        ((times, 4, 30), "lower --windows or --days"),
        ((times, 40, None), "would hold no event"),
    ]:
        with pytest.raises(KithError, match=message):
            cut_windows(*arguments, "log")


def test_no_trial_learns_from_its_window_and_all_are_asked_the_same_events(backtested):
    _, output, _ = backtested()
    facts = json.loads((output / "backtest.json").read_text())
    for data in map(load, (output / "data").iterdir()):
        start, problem = data.manifest["source"]["test_windows"][0], Problem(data, TASKS["ranking"])
        assert ((data.events.split == TEST) == (data.events.timestamp >= start)).all()
        assert problem.times[held_out_fold(problem).rows].max() < start
    first, second = (Record.read(output / run).next_events.query("split == @TEST") for run in facts["runs"]["hosr"])
    later = first[first["time"] >= facts["window_starts"][1]]
    assert len(first) > len(later) > 100
    assert later[["user", "item", "time"]].values.tolist() == second[["user", "item", "time"]].values.tolist()


def test_the_table_and_the_report_hold_each_window_age_and_group(backtested):
    _, output, table = backtested()
    hits = table[table["metric"] == results.NEW_HIT].set_index(["window", "age", "group"])
    assert sorted(hits.xs("all", level="group").index) == [(1, 0), (2, 0), (2, 1)]
    run = json.loads((output / "backtest.json").read_text())["runs"]["hosr"][1]
    asked = Record.read(output / run).next_events.query("split == @TEST and not repeats")
    row = hits.loc[2, 0, "all"]
    assert (row["events"], row["value"], row["trending"]) == (len(asked), *(asked[["score", "trending"]] > 0).mean())
    assert 0 < row["trending_coverage"] < 1
    assert table.loc[table["metric"] == "next_any_hit@10", "habits"].notna().all()
    assert len(pd.read_csv(output / "results.csv")) == len(table)
    page = (output / "report.html").read_text()
    assert page.count('role="img" aria-label') == 4
    assert "After missing 1 retraining it has" in page


def test_new_users_and_items_are_set_apart_and_staleness_is_paired():
    answers = pd.DataFrame({"window": [1, 1, 2, 2, 2, 2], "age": [0, 0, 0, 0, 1, 1], "score": [0, 0, 1, 4, 0, 9]})
    answers = answers.assign(
        model="m", repeats=False, new_user=[True] + [False] * 5, new_item=[True, True] + [False] * 4
    )
    assert {name: len(own) for name, own in results.groups(answers)} == {
        "all": 6,
        "known": 4,
        "new users": 1,
        "new items": 2,
    }
    assert results.staleness(answers)["kept"].tolist() == [1, 0.5]


def test_a_second_call_trains_nothing(backtested, tmp_path, monkeypatch):
    data, output, table = backtested()
    monkeypatch.setattr("pipeline.comparison.trials._train", lambda *_: pytest.fail("trained again"))
    pd.testing.assert_frame_equal(
        backtest(data, output=shutil.copytree(output, tmp_path / "copy"), **small.BACKTEST), table
    )
