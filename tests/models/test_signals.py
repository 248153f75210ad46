"""Each group of `kith`'s signals switches on from the data's shape, and finds what was planted for it."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.ablation import group_signals
from models.data.requests import Request
from models.data.view import View
from models.framework import tf
from models.query import build_query
from pipeline.recommend import recommend
from pipeline.train import train
from tests import small

DAY = 86_400
ITEMS = pd.DataFrame({"item": np.arange(120).astype(str)}).assign(
    kind=lambda table: "kind " + (table.index % 6).astype(str),
    price=lambda table: table.index + 1.0,
    latitude=lambda table: 50 + table.index // 6 * 0.01,  # 1.1 km between rows of six
    longitude=8.0,
)


def walks(users=150, steps=16):
    """Each day a user moves on to the next item, and at 8 o'clock comes back to the item that they began with."""
    random, events = np.random.default_rng(0), []
    for user, start in enumerate(random.integers(100, size=users)):
        for day in range(steps):
            events.append((user, start, day * DAY + 8 * 3600 + user))
            events.append((user, (start + day + 1) % 100, day * DAY + 20 * 3600 + user))
    log = pd.DataFrame(events, columns=["user", "item", "timestamp"])
    return log.assign(timestamp=log["timestamp"] + 19_000 * DAY).astype({"user": str, "item": str})


def signals(model, user, now=0.0):
    """A frame of one stored user's signals, by item id."""
    dataset = model.problem.dataset
    _, frozen = small.frozen(model, View(model.problem, dataset.served_view))
    request = Request(np.flatnonzero(dataset.users.ids == user).astype(np.int32), np.float32([now]))
    nodes, items = frozen.encoding.nodes, tf.range(model.problem.items)[None]
    encoding = frozen.encoding._replace(queries=model.encode_query(nodes, build_query(frozen.users.profiles, request)))
    found = model.signals(encoding, tf.zeros([1], tf.int32), items).numpy()[0]
    return pd.DataFrame(found, dataset.items.ids, list(model.signal_names))


def groups(model):
    return {group.name for group in model.groups} - {"item_neighbours"}  # which needs nothing


def test_groups_switch_on_from_the_shape_of_the_data(small_data, timed_data, tmp_path):
    assert groups(small.build("kith", "ranking", small_data)) == set()
    assert groups(small.build("kith", "ranking", timed_data)) == {"sequence", "recency", "habits", "event_types"}
    assert "habits" not in groups(small.build("kith", "ranking", timed_data, variant="no_habits"))
    rows = (
        walks(20)
        .drop_duplicates(["user", "item"])
        .drop(columns="timestamp")
        .assign(count=lambda log: log.index % 3 + 1)
    )
    described = small.prepare(tmp_path, rows, item_table=ITEMS)
    assert groups(small.build("kith", "ranking", described)) == {"counts", "tags", "numbers", "places"}


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    return small.prepare(tmp_path_factory.mktemp("walks"), walks(), item_table=ITEMS)


def test_signals_have_the_values_that_they_are_named_for(walked):
    own = walks().query("user == '149'")  # the last user, whose last event ends the data
    home, last = own["item"].iloc[0], own["item"].iloc[-1]
    model = small.build("kith", "ranking", walked)
    morning, evening = (signals(model, "149", hours * 3600) for hours in (12, 24))
    assert np.isfinite(morning).all().all()
    named = group_signals(model, View(model.problem, model.problem.dataset.train_view))
    assert {"own_count", "own_hour"} <= named["habits"]
    assert sum(map(len, named.values())) == len(set().union(*named.values()) & set(morning))
    assert morning.loc[home, "own_count"] == pytest.approx(np.log1p(5 * 16))
    assert morning["own_last"].idxmax() == last
    assert morning["own_hour"].idxmax() == home != evening["own_hour"].idxmax()
    assert morning.loc[morning["own"] == 0, "leads_to_latest"].idxmax() == str((int(last) + 1) % 100)
    assert morning["age_of_event_1"].iloc[0] == pytest.approx(np.log1p(12 * 60))
    assert (morning["live"].iloc[0], signals(model, "0")["live"].iloc[0]) == (1, 0)

    table = ITEMS.set_index("item")
    apart = 111.195 * (table["latitude"] - table.loc[last, "latitude"]).abs()
    np.testing.assert_allclose(
        np.exp(morning.loc[table.index, "distance_to_place_1"] / 2), np.sqrt(apart**2 + 1e-3), atol=0.02
    )
    assert ((morning.loc[table.index, "tags_last"] > 0) == (table["kind"] == table.loc[last, "kind"])).all()
    assert morning.loc[table.index, "number_price"].is_monotonic_increasing


def test_the_feed_follows_the_order_and_the_hour(walked, tmp_path):
    train("kith", walked, tmp_path, settings={"lists": 3000, "epochs": 6, "candidates": 40})
    log = walks()
    end, homes = int(log["timestamp"].max()), log.groupby("user")["item"].first()
    strangers = [
        {"history": [str(n - 2), str(n - 1)], "now": end + DAY, "times": [end, end + 60]} for n in range(10, 90)
    ]
    following = recommend(tmp_path, requests=strangers, k=3)
    assert (following["item"].astype(int) == following["request"] + 9).sum() > 0.8 * len(strangers)
    mornings = [{"user": user, "now": end + 12 * 3600, "repeats": True} for user in homes.index]
    assert (recommend(tmp_path, requests=mornings, k=1)["item"].to_numpy() == homes.to_numpy()).mean() > 0.9


def test_items_with_no_events_are_found_by_their_attributes(tmp_path):
    random = np.random.default_rng(0)
    user = np.repeat(np.arange(300), 8)
    rows = pd.DataFrame({"user": user, "item": 6 * random.integers(16, size=len(user)) + user % 6}).astype(str)
    data = small.prepare(tmp_path / "data", rows, item_table=ITEMS[["item", "kind"]])
    train("kith", data, tmp_path / "run", settings={"epochs": 3, "lists": 4000}, catalogue=ITEMS[["item"]][96:])
    lists = recommend(tmp_path / "run", k=4).astype({"user": int, "item": int})
    assert len(lists) == 4 * 300
    assert (lists["user"] % 6 == lists["item"] % 6).mean() > 0.95
