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


@pytest.fixture(scope="module")
def pairs(runs):
    """Every user with every item that they do not have: whether the pair is a target, and a random score."""
    record = Record.read(runs / "ranking")
    users = record.rows.query("split == 2 and target")["user"].unique()
    every = pd.MultiIndex.from_product([users, range(1, len(record.items))], names=["user", "item"]).to_frame(False)
    every = every.merge(record.rows, how="left").query("not split < 2")
    return pd.DataFrame(
        {
            "user": record.users["id"].to_numpy()[every["user"]],
            "item": record.items["id"].to_numpy()[every["item"]],
            "score": np.random.default_rng(0).random(len(every)),
            "hit": every["target"].eq(True).to_numpy(),
        }
    )


def recall(runs, theirs):
    return evaluate(runs / "ranking", theirs.drop(columns="hit"))["against"]["metrics"]["recall@5"]


def as_ranks(pairs):
    return pairs.assign(rank=pairs.groupby("user")["score"].rank("first", ascending=False)).drop(columns="score")


def with_negatives(pairs, count):
    return pd.concat(
        [pairs[pairs["hit"]], pairs[~pairs["hit"]].sample(frac=1, random_state=0).groupby("user").head(count)]
    )


PICKED = {
    "the test rows": lambda pairs: pairs[pairs["hit"]],
    "half of them": lambda pairs: pairs[pairs["hit"]][::2],
    "as ranks": lambda pairs: as_ranks(pairs[pairs["hit"]]),
    "for some users": lambda pairs: pairs[pairs["hit"] | pairs["user"].str.endswith(tuple("13579"))],
    "with 5 negatives": lambda pairs: with_negatives(pairs, 5),
    "with 40 negatives": lambda pairs: with_negatives(pairs, 40),
    "with negatives, as ranks": lambda pairs: as_ranks(with_negatives(pairs, 20)),
    "with negatives, all tied": lambda pairs: with_negatives(pairs, 20).assign(score=1.0),
    "with negatives and good scores": lambda pairs: with_negatives(pairs, 20).eval("score = score + 0.1 * hit"),
    "with unknown items": lambda pairs: with_negatives(pairs, 9).pipe(
        lambda picked: picked.assign(item=picked["item"].where(picked["hit"], "x" + picked["item"]))
    ),
    "the test rows' items": lambda pairs: pairs[pairs["item"].isin(pairs.query("hit")["item"])],
}


@pytest.mark.parametrize("picked", PICKED)
def test_candidates_picked_around_the_test_rows_are_refused(runs, pairs, picked):
    with pytest.raises(KithError, match="cannot rank the catalogue"):
        recall(runs, PICKED[picked](pairs))


@pytest.mark.parametrize("skill", [0, 0.3, 2])
def test_a_list_cut_from_the_whole_catalogue_scores_as_the_whole_does(runs, pairs, skill):
    pairs = pairs.eval(f"score = score + {skill} * hit").sort_values("score", ascending=False)
    hits = pairs.groupby("user").head(5).groupby("user")["hit"].sum()
    expected = pytest.approx((hits / pairs.groupby("user")["hit"].sum()).mean())
    for length in (5, 20, 60, 1000):
        best = pairs.groupby("user").head(length)
        assert recall(runs, best) == recall(runs, as_ranks(best)) == expected
    assert recall(runs, as_ranks(pairs).eval("rank = rank - 1")) == expected


@pytest.mark.parametrize("column", ["score", "rank"])
def test_ties_earn_chance_in_any_order_of_the_rows(runs, pairs, column):
    tied = pairs.drop(columns="score").assign(**{column: 1})
    first, last = (recall(runs, tied.sort_values("hit", ascending=order)) for order in (False, True))
    assert first == last < 0.15


def test_a_gap_in_the_ranks_moves_nothing_up(runs, pairs):
    perfect = as_ranks(pairs.eval("score = score + hit"))
    assert recall(runs, perfect.eval("rank = rank + 5")) == 0


def test_leaving_out_users_earns_nothing(runs, pairs, capsys):
    perfect = pairs.eval("score = score + hit")
    some = perfect[perfect["user"].isin(pairs["user"].unique()[:10])]
    assert 0 < recall(runs, some) <= 10 / pairs["user"].nunique()
    assert "has no list for" in capsys.readouterr().err


def test_ranks_that_contradict_the_scores_are_refused(runs, pairs):
    with pytest.raises(KithError, match="either the scores or the ranks"):
        recall(runs, as_ranks(pairs.eval("score = score + hit")).assign(score=pairs["score"]))
