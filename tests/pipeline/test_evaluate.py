import json

import numpy as np
import pandas as pd
import pytest

from features.core.errors import KithError
from pipeline.evaluate import evaluate, main
from pipeline.runs.record import Record
from pipeline.train import train
from tests import small


@pytest.fixture(scope="module")
def runs(small_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for task in ("rating", "ranking"):
        train("hosr", small_data, folder / task, task=task, settings={"epochs": 1, "layers": 1, "k": 5}, export=False)
    return folder


@pytest.fixture
def held():
    return small.frames()[0].query("split == 'test'")


def test_another_systems_ratings_are_scored_on_the_test_rows(runs, held, tmp_path, capsys):
    held.assign(score=held["rating"] + 0.25)[["user", "item", "score"]].to_csv(tmp_path / "theirs.csv", index=False)
    found = evaluate(runs / "rating", tmp_path / "theirs.csv")
    assert found["against"]["metrics"] == {"mae": 0.25, "rmse": 0.25}
    assert found["against"]["paired"]["difference"] == pytest.approx(found["test"]["rmse"] - 0.25)
    main(["--run", str(runs / "rating"), "--against", str(tmp_path / "theirs.csv")])
    assert "hosr minus the other system" in capsys.readouterr().out


def test_their_columns_can_be_named(runs, held, tmp_path, capsys):
    held[["rating", "item", "user"]].to_csv(tmp_path / "theirs.csv", index=False, header=["p", "q", "r"])
    main(f"--run {runs}/rating --against {tmp_path}/theirs.csv --columns score,item,user --json".split())
    assert json.loads(capsys.readouterr().out)["against"]["metrics"] == {"mae": 0, "rmse": 0}


def test_missing_and_repeated_scores_are_refused(runs, held):
    theirs = held[["user", "item"]].assign(score=3.0)
    with pytest.raises(KithError, match="no score for 2 of"):
        evaluate(runs / "rating", theirs[2:])
    with pytest.raises(KithError, match="a second time"):
        evaluate(runs / "rating", pd.concat([theirs, theirs[:1]]))


def test_our_own_lists_tie_with_us_even_behind_items_that_the_user_has(runs):
    record = Record.read(runs / "ranking")
    known = record.rows.query("split == 0").groupby("user").head(2)[["user", "item"]]
    ours = record.lists.query("split == 2 and system == 'score'")[["user", "rank", "item"]]
    lists = pd.concat([known.assign(rank=known.groupby("user").cumcount() + 1), ours.assign(rank=ours["rank"] + 2)])
    theirs = lists.assign(
        user=record.users["id"].to_numpy()[lists["user"]], item=record.items["id"].to_numpy()[lists["item"]]
    )
    found = evaluate(runs / "ranking", theirs)
    assert found["against"]["metrics"] == {name: value for name, value in found["test"].items() if name != "auc"}
    assert found["against"]["paired"]["p_value"] == 1


def test_only_liked_items_are_positives(runs):
    rows = Record.read(runs / "ranking").rows.query("split > 0")
    assert (rows["target"] == (rows["rating"] > 3)).all()


def test_the_breakdown_covers_every_user_once(runs, held):
    found = evaluate(runs / "rating")
    for groups in found["breakdown"]["test"].values():
        assert len(groups) == 4
        assert sum(group["users"] for group in groups) == held["user"].nunique()
        assert (np.diff([edge for group in groups for edge in (group["from"], group["to"])])[1::2] > 0).all()
