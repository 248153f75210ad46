"""A log of typed, repeated events: what is kept, what each pair becomes, and what no held-out event may change."""

import itertools
import shlex

import numpy as np
import pandas as pd
import pytest

from features.core.dataset import EVIDENCE, GOAL, NEGATIVE, ROLES, SPLITS
from features.core.errors import KithError
from features.prepared import chronology, load
from features.transforms import rebuild
from features.transforms.event_types import assign_roles
from pipeline.preprocess import main
from tests.reference.features import assert_same_data, events_of, expected_view, generate, prepare, rows_of, view_of

LINKS = generate()[1].drop(columns="timestamp")
TYPES = {"buy": "goal", "like": "goal", "view": "evidence", "hide": "negative"}
SETTINGS = {"goal": ["Like", "buy"], "negative": "HIDE", "folds": 2, "tau": 1}


def log(events=1200):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "user": random.choice(LINKS.user.unique()[:15], events),
            "item": random.integers(0, 30, events).astype(str),
            "event": random.choice(list(TYPES), events, p=[0.25, 0.15, 0.4, 0.2]),
            "count": random.integers(1, 4, events).astype(float),
            "rating": np.where(random.random(events) < 0.15, random.integers(1, 6, events), np.nan),
            "timestamp": np.where(random.random(events) < 0.02, np.nan, 1.5e9 + 86400 * random.integers(0, 30, events)),
        }
    )


LOG = log()
WITH_COLUMN = LOG.assign(split=np.random.default_rng(1).choice(SPLITS, len(LOG), p=[0.7, 0.15, 0.15]))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    prepare(folder, LOG, LINKS, **SETTINGS)
    return folder


def expected_row(events):
    """One pair's row, from its events in the input's order."""
    by_time = sorted(events, key=lambda event: np.nan_to_num(event.timestamp))
    in_order = sorted(by_time, key=lambda event: SPLITS.index(event.split))
    telling = [event for event in in_order if TYPES[event.event] != "evidence"]
    runs = [list(run) for _, run in itertools.groupby(telling, lambda event: TYPES[event.event])]
    rated = [event for event in by_time if not np.isnan(event.rating)]
    deciding = rated[-1] if rated else runs[-1][0] if runs else in_order[0]
    known = [event for event in in_order if SPLITS.index(event.split) <= SPLITS.index(deciding.split)]
    role = ["evidence", *(TYPES[event.event] for event in known if event in telling)][-1]
    return deciding.rating, pd.Series([e.timestamp for e in known]).min(), deciding.timestamp, deciding.split, role


def test_every_event_is_kept_by_user_time_split_and_then_input_order(tmp_path):
    data = prepare(tmp_path, WITH_COLUMN, block_rows=300, **SETTINGS)
    events, columns = events_of(data), list(WITH_COLUMN)
    given = WITH_COLUMN.assign(rank=WITH_COLUMN.split.map(SPLITS.index)).sort_values(["user", "timestamp", "rank"])
    for ours, theirs in [
        (events.dropna(subset="timestamp"), given.dropna(subset="timestamp")),
        (events.sort_values(columns), given.sort_values(columns)),
    ]:
        np.testing.assert_equal(ours[columns].to_numpy().tolist(), theirs[columns].to_numpy().tolist())
    assert (data.rows.user[data.events.row] == data.events.user).all()
    assert (data.rows.item[data.events.row] == data.events.item).all()
    assert data.event_types.names == ("like", "buy", "hide", "view")
    assert data.event_types.roles.tolist() == [GOAL, GOAL, NEGATIVE, EVIDENCE]
    assert not data.timed
    assert not data.ordered

    rows = rows_of(data).assign(rated_at=data.rows.rated_at, role=np.array(ROLES)[data.rows.role])
    found = rows.set_index(["user", "item"])[["rating", "timestamp", "rated_at", "split", "role"]]
    expected = {pair: expected_row(list(each.itertuples())) for pair, each in WITH_COLUMN.groupby(["user", "item"])}
    np.testing.assert_equal({pair: tuple(row) for pair, *row in found.itertuples()}, expected)


def test_events_are_split_by_their_own_time_and_at_random_by_pair(source, tmp_path):
    data = load(source)
    times = events_of(data).groupby("split").timestamp
    assert times.max()["train"] <= times.min()["validation"] <= times.max()["validation"] <= times.min()["test"]
    assert (data.events.split != data.rows.split[data.events.row]).any()
    assert (data.timed, data.ordered) == (True, True)
    rebuild(source, tmp_path, split="random")
    data = load(tmp_path)
    assert (data.events.split == data.rows.split[data.events.row]).all()
    assert (data.timed, data.ordered) == (False, False)


def test_only_goals_count_and_a_negative_agrees_only_with_a_negative(source):
    data = load(source)
    rows = rows_of(data)
    for view in range(data.folds, data.folds + 2):
        found, seen = view_of(data, view), data.rows_in(view)
        of_all, of_goals, of_negatives = (
            expected_view(rows[seen & np.isin(data.rows.role, roles)], LINKS, 1, 1, 1, 30, 500)
            for roles in ([GOAL, EVIDENCE, NEGATIVE], [GOAL], [NEGATIVE])
        )
        for name in ("user_count", "item_count", "coclicks"):
            assert found[name] == of_goals[name] != of_all[name]
        for name in ("global_mean", "user_mean", "item_mean", "user_bucket", "item_bucket"):
            assert found[name] == of_all[name]
        assert found["strength"] == {
            link: n + of_negatives["strength"][link] - 1 for link, n in of_goals["strength"].items()
        }


def test_a_held_out_purchase_of_a_viewed_item_changes_no_train_view(tmp_path):
    events = WITH_COLUMN.assign(rating=np.nan).query("event != 'hide'")
    settings = SETTINGS | {"negative": []}
    whole, blind = (prepare(tmp_path, each, LINKS, **settings) for each in (events, events.query("split != 'test'")))
    for view, name in itertools.product(range(3), ("user_count", "item_count", "strength", "coclicks")):
        assert view_of(whole, view)[name] == view_of(blind, view)[name]


@pytest.mark.parametrize("changes", [{}, {"goal": ["view"], "shares": (6, 2, 2)}])
def test_a_rebuild_keeps_the_events_and_block_size_changes_nothing(source, tmp_path, changes):
    rebuild(source, tmp_path / "rebuilt", **changes)
    direct = prepare(tmp_path / "direct", LOG, LINKS, block_rows=500, **SETTINGS | changes)
    assert_same_data(load(tmp_path / "rebuilt"), direct)
    assert (direct.fingerprint == load(source).fingerprint) == (not changes)


def test_splits_parquet_gives_the_same_events_back(source, tmp_path):
    again = prepare(tmp_path, source / "splits.parquet", LINKS, **SETTINGS)
    assert_same_data(again, load(source))


@pytest.mark.parametrize(
    ("types", "goal", "negative", "roles"),
    [
        (["play"], [], [], {"play": GOAL}),
        (["dislike", "like"], [], [], {"like": GOAL, "dislike": NEGATIVE}),
        (["dislike", "like"], ["like"], [], {"like": GOAL, "dislike": NEGATIVE}),
        (["play", "skip"], [], ["skip"], {"play": GOAL, "skip": NEGATIVE}),
    ],
)
def test_roles_that_need_not_be_named(types, goal, negative, roles):
    assert assign_roles(dict.fromkeys(types, 1), goal, negative, "log.csv") == roles


@pytest.mark.parametrize(
    ("types", "goal", "negative", "message"),
    [
        (["buy", "view"], ["bye"], [], r"--goal names 'bye', but log.csv has only the event types 'buy' \(1\), 'view'"),
        ([""], ["buy"], [], "log.csv has no event column"),
        (["buy", "view"], ["buy"], ["buy"], "both name 'buy'"),
        (["skip"], [], ["skip"], "leaves no goal"),
        (["dislike", "like", "view"], [], [], "--goal like --negative dislike$"),
    ],
)
def test_roles_that_are_refused(types, goal, negative, message):
    with pytest.raises(KithError, match=message):
        assign_roles(dict.fromkeys(types, 1), goal, negative, "log.csv")


def test_the_command_in_the_refusal_works_as_a_shell_reads_it(tmp_path, capsys):
    odd = "-it's $(bought)"
    LOG.assign(event=np.resize(["view", "view", odd], len(LOG))).to_csv(tmp_path / "my log.csv", index=False)
    with pytest.raises(KithError, match=r"'view' \(800\)") as refusal:
        main(["--interactions", str(tmp_path / "my log.csv"), "--output", str(tmp_path / "data")])
    main(shlex.split(str(refusal.value).splitlines()[-1])[3:])
    assert load(tmp_path / "data").event_types.names == (odd, "view")
    assert "Events of the type 'view' (evidence): 800\n" in capsys.readouterr().err


def test_a_few_untimed_rows_and_new_ratings_leave_a_split_column_timed(tmp_path):
    rows = generate()[0].sort_values("timestamp", ignore_index=True)
    rows["split"] = np.array(SPLITS)[np.digitize(rows.index / len(rows), [0.8, 0.9])]
    again = rows[:30].assign(
        rating=2.0, timestamp=rows.query("split == 'validation'").timestamp.max(), split="validation"
    )
    rows.loc[[40, len(rows) * 85 // 100], "timestamp"] = np.nan
    data = prepare(tmp_path, pd.concat([rows, again]))
    assert data.timed is data.manifest["timed"] is True
    assert data.events.type.strides == data.events.count.strides == (0,)


def test_holding_out_each_users_last_event_is_ordered_and_not_timed(tmp_path):
    user, step = np.divmod(np.arange(120), 6)
    split = np.array(SPLITS)[(step - 3).clip(0)]
    rows = pd.DataFrame({"user": user, "item": step, "timestamp": 1.5e9 + 600 * user + step, "split": split})
    data = prepare(tmp_path, rows)
    assert (data.timed, data.ordered) == (False, True)


@pytest.mark.parametrize("time", [np.nan, 1.5e9])
def test_times_that_say_nothing_are_neither_timed_nor_ordered(time):
    times, split = np.full(30, time), np.arange(30) % 3
    assert not chronology.is_timed(times, split)
    assert not chronology.is_ordered(*chronology.count_order(np.arange(30) // 6, times, split))
