"""`preprocess` as its users meet it: splits, repeats, links, the summary and the refusals."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from features.core import command, limits
from features.core.dataset import EVIDENCE, GOAL, NEGATIVE
from features.core.errors import KithError
from features.prepared import load, read_manifest
from models.tasks.default import default_task
from pipeline.preprocess import main, preprocess
from tests.reference.features import generate, link_ids, prepare, rows_of

ROWS, LINKS = generate()
DAY = 86400
START = 1.5e9


def frame(columns, *rows):
    return pd.DataFrame(rows, columns=columns.split())


def pair(data, user, item):
    (row,) = rows_of(data).query("user == @user and item == @item").itertuples()
    return row


def test_a_split_by_time_keeps_its_shares_through_tied_days(tmp_path):
    data = prepare(tmp_path, ROWS, LINKS)
    times = rows_of(data).groupby("split").timestamp
    assert times.max()["train"] <= times.min()["validation"] <= times.max()["validation"] <= times.min()["test"]
    assert np.bincount(data.rows.split) == pytest.approx(np.array([0.8, 0.1, 0.1]) * len(ROWS), abs=1)
    made = LINKS.set_index(["user", "friend"]).timestamp[link_ids(data)]
    np.testing.assert_array_equal(data.links.late, made > times.max()["train"])


def test_a_random_split_follows_its_shares_and_seed(tmp_path):
    untimed = ROWS[["user", "item"]]
    one, other = (prepare(tmp_path, untimed, LINKS, shares=(6, 2, 2), split_seed=seed) for seed in (0, 1))
    assert np.bincount(one.rows.split) / len(ROWS) == pytest.approx([0.6, 0.2, 0.2], abs=0.06)
    both = rows_of(one).merge(rows_of(other), on=["user", "item"])
    assert (both.split_x != both.split_y).mean() > 0.4
    assert (one.scale, one.links.late.any(), one.rows.user_bucket.any(), one.global_mean.any()) == (None, 0, 0, 0)


@pytest.mark.parametrize("names", [["train", "train", "test"], ["train"], ["train", "validation"]])
def test_a_split_column_is_obeyed_and_validation_carved_if_it_names_none(tmp_path, capsys, names):
    given = ROWS.assign(split=np.resize(names, len(ROWS)))
    rows = rows_of(prepare(tmp_path, given)).merge(given, on=["user", "item"], suffixes=("", "_given"))
    moved = rows[rows.split != rows.split_given]
    carved = "validation" not in names
    assert ("carved out of train by time" in capsys.readouterr().err) == carved
    assert len(moved) == carved * round((given.split == "train").sum() / 9)
    assert (moved.split_given + moved.split == "trainvalidation").all()


def test_a_column_that_splits_by_time_hides_later_links(tmp_path):
    cut = START + 15 * DAY
    given = ROWS.assign(split=np.where(ROWS.timestamp > cut, "test", np.resize(["train", "validation"], len(ROWS))))
    assert prepare(tmp_path, given, LINKS).links.late.sum() == (LINKS.timestamp > cut).sum() > 0


def test_three_users_with_one_constant_rating_each_fill_every_split(tmp_path):
    data = prepare(tmp_path, frame("user item rating", ("a", "x", 4), ("b", "x", 4), ("c", "y", 4)), scale=(1, 5))
    assert sorted(data.rows.split) == [0, 1, 2]
    assert (data.scale, data.global_mean[-1], data.rows.user_bucket.any()) == ((1, 5), 4, False)
    assert data.links.strength.shape == data.coclicks.count.shape == (0, 12)


def test_a_repeated_pair_has_its_first_time_and_latest_rating(tmp_path, capsys):
    early, late = START - 9 * DAY, START + 99 * DAY
    repeats = frame(
        "user item rating timestamp",
        ("a", "changed", 2, early + DAY),
        ("a", "changed", 5, early),
        ("a", "changed", None, late),
        ("a", "tied", 1, early),
        ("a", "tied", 3, early),
        ("a", "rated after the cut", 1, early),
        ("a", "rated after the cut", 4, late),
        ("a", "clicked", None, late),
        ("a", "clicked", None, early),
    )
    data = prepare(tmp_path, pd.concat([repeats, ROWS]))
    for item, rating, split in (("changed", 2, "train"), ("tied", 3, "train"), ("rated after the cut", 4, "test")):
        row = pair(data, "a", item)
        assert (row.rating, row.timestamp, row.split) == (rating, early, split)
    assert pair(data, "a", "clicked").split == "train"
    said = capsys.readouterr().err
    assert "the latest rating: 5\n" in said
    assert f"Unrated interactions: {ROWS.rating.isna().sum() + 1}\n" in said


def test_a_pair_named_in_two_splits_goes_with_its_rating(tmp_path):
    given = frame(
        "user item rating split",
        ("a", "x", 1, "train"),
        ("a", "x", 5, "test"),
        ("a", "y", 5, "test"),
        ("a", "y", 2, "train"),
        ("a", "z", None, "train"),
        ("a", "z", None, "test"),
        ("b", "x", 3, "validation"),
    )
    data = prepare(tmp_path, given)
    assert [pair(data, "a", item).split for item in "xyz"] == ["test", "train", "train"]
    assert (pair(data, "a", "x").rating, data.train_scale, data.scale) == (5, (2, 2), (2, 5))


@pytest.mark.parametrize("mutual", [False, True])
def test_links_that_are_no_trust_are_dropped_and_counted(tmp_path, capsys, mutual):
    links = frame(
        "user friend weight",
        *[("7", "7", 1), ("7", "new", 2), ("7", "new", 3), ("7", "Z", 1), ("Z", "7", -1), ("NA", "gone", 0)],
        *[("NA", "Z", 1), ("NA", "Z", -1), ("é", "007", 4), ("007", "é", 5)],
    )
    data = prepare(tmp_path, ROWS, links, mutual=mutual, block_rows=60, folds=2)
    expected = {("7", "new"): 2, ("7", "Z"): 1, ("é", "007"): 4, ("007", "é"): 5} | (
        {("new", "7"): 2} if mutual else {}
    )
    assert dict(zip(link_ids(data), data.links.weight, strict=True)) == expected
    assert "gone" not in data.users.ids
    said = capsys.readouterr().err
    for words in ("self-links: 1\n", "repeated links: 1\n", "not trust): 4\n", "no interactions: 1\n"):
        assert words in said


@pytest.mark.parametrize(
    ("rows", "links", "options", "message"),
    [
        (ROWS, frame("user friend", ("x7", "x8")), {}, "no id in the trust frame is a user"),
        (ROWS, LINKS.assign(weight=1e300), {}, "row 1: the number 1e.300 is too large"),
        (ROWS.assign(split="test"), None, {}, "names no train rows"),
        (ROWS[:1], None, {}, "at least two are needed"),
        (ROWS[:0], None, {}, "no rows"),
        (ROWS[["user", "item"]], None, {"split": "time"}, "needs timestamps"),
        (ROWS, None, {"scale": (1, 4)}, r"row \d+: the rating 5 is outside"),
        (ROWS, None, {"scale": (5, 1)}, "setting scale"),
        (ROWS, None, {"shares": (1, 0, 0)}, "setting shares"),
        (ROWS, None, {"dleta": 1}, "setting dleta"),
        (ROWS, None, {"edge_features": ["calls"]}, "--trust"),
        (ROWS, None, {"dataset": "ciao"}, "not both"),
        (None, LINKS, {}, "needs --interactions"),
        (ROWS, None, {"users": 9}, "--users sizes the synthetic dataset"),
        (None, None, {"dataset": "shop", "rows": 900}, "--rows sizes the synthetic dataset"),
        (None, None, {"items": -1, "users": -1}, "a synthetic dataset has"),
    ],
)
def test_refusals(tmp_path, rows, links, options, message):
    with pytest.raises(KithError, match=message):
        preprocess(rows, links, output=tmp_path, **options)


def test_a_vocabulary_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VOCABULARY", 5)
    with pytest.raises(KithError, match="users, and the limit is 5"):
        preprocess(ROWS, output=tmp_path)


@pytest.mark.parametrize(
    ("second_file", "flags", "message"),
    [
        ("user,item,rating\nc,x,3\nc,y,good\n", [], "part-2.csv, line 3: the rating"),
        ("user,item,rating\nc,x,3\nc,y,999\n", [], "part-2.csv, line 3: the rating 999"),
        ("user,item\nc,x\n", [], "part-2.csv has the columns item, user, but"),
        ("", ["--trsut", "t.csv"], "unrecognized arguments: --trsut t.csv"),
        ("", ["--direct_num", "2"], "unrecognized arguments"),
        ("", ["--direct_num_workers", "two"], "invalid int value"),
        ("", ["--temp_location", "nowhere://tmp"], "--temp_location: cannot reach nowhere://tmp"),
        ("", ["--runner", "Rapid"], "cannot use the runner Rapid"),
    ],
)
def test_a_fault_is_one_message_and_exit_2(tmp_path, capsys, second_file, flags, message):
    (tmp_path / "part-1.csv").write_text("user,item,rating\na,x,1\na,y,5\nb,x,4\n")
    (tmp_path / "part-2.csv").write_text(second_file)
    with pytest.raises(SystemExit, match="2"):
        command.run(main, ["--interactions", f"{tmp_path}/part-*", "--output", f"{tmp_path}/data", *flags])
    (said,) = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("[")]
    assert message in said


def test_the_command_takes_settings_and_beam_options(tmp_path, capsys):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    LINKS.to_csv(tmp_path / "links.csv", index=False)
    files = ["--interactions", f"{tmp_path}/rows.csv", "--trust", f"{tmp_path}/links.csv", "--output", f"{tmp_path}/d"]
    flags = "--scale -5 5 --shares 9 1 0 --edge-features calls --runner DirectRunner --direct_num_workers=2"
    main([*files, *flags.split()])
    manifest = read_manifest(tmp_path / "d")
    assert (manifest["train_scale"], manifest["delta"], manifest["counts"]["test"]) == ([-5, 5], 2.5, 0)
    assert (manifest["settings"]["edge_features"], manifest["source"]["synthetic"]) == (["calls"], False)
    assert capsys.readouterr().err.endswith(f"pipeline.train --model kith --data {tmp_path}/d\n")


def roles(data):
    return dict(zip(data.event_types.names, data.event_types.roles, strict=True))


def test_no_input_prepares_the_shop_for_the_rating_task(tmp_path, capsys):
    main(["--output", str(tmp_path)])
    data, said = load(str(tmp_path)), capsys.readouterr().err
    assert (default_task(data), data.scale) == ("rating", (1, 5))
    assert roles(data) == {"buy": GOAL, "cart": EVIDENCE, "hide": NEGATIVE, "view": EVIDENCE}
    bought = pd.read_parquet(tmp_path / "splits.parquet").query("event == 'buy' and split == 'train'")
    assert "1" in set(bought.user)
    assert {"7", "100"} <= set(bought.item)
    for words in ("The data is synthetic", "Split by time", "Items with no events yet", "Column 'tags': list"):
        assert words in said


def test_the_shop_takes_other_goals_and_another_item_table(tmp_path, capsys):
    preprocess(item_table=frame("item colour", ("100", "red"), ("7", "blue")), goal=["cart"], output=tmp_path)
    assert roles(load(str(tmp_path))) == {"cart": GOAL, "buy": EVIDENCE, "hide": EVIDENCE, "view": EVIDENCE}
    assert "the item frame, lists 2 items" in capsys.readouterr().err


def test_the_synthetic_dataset_is_labelled_so(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("features.datasets.load_frames", lambda *_: (ROWS, LINKS))
    assert preprocess(dataset="synthetic", output=tmp_path)["source"]["synthetic"]
    assert "The data is synthetic" in capsys.readouterr().err


@pytest.mark.parametrize("links", [0, 70])
def test_a_size_chooses_the_synthetic_dataset(tmp_path, links):
    main(f"--rows 500 --users 60 --items 40 --links {links} --output {tmp_path}".split())
    manifest = read_manifest(tmp_path)
    assert [manifest["counts"][name] for name in ("rows", "users", "items", "links")] == [500, 60, 40, links]
    assert manifest["source"]["synthetic"]


def test_the_summary_names_ignored_columns(tmp_path, capsys):
    preprocess(ROWS.assign(review="fine"), LINKS, output=tmp_path)
    said = capsys.readouterr().err
    assert "Ignored columns of the interactions: 'review'\n" in said
    assert "Ignored columns of the links: 'calls'" in said


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "pipeline.preprocess", "--help"]
    done = subprocess.run(arguments, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert "--edge-features" in done.stdout
    assert not [name for name in ("apache_beam", "pandas", "pyarrow", "tensorflow") if name in done.stderr]
