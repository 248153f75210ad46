"""The gate's rules, on data that is changed in memory: `test_publishing.py` runs them through `train`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from features.core.dataset import EVIDENCE, GOAL, EventTypes
from features.core.item_table import ItemTable, NumberColumn
from features.datasets.synthetic import generate
from features.prepared import load
from models.tasks.default import default_task
from pipeline.runs.gate.data import counts, data_faults
from pipeline.runs.gate.quality import quality_faults
from pipeline.runs.gate.served import ServedVersion
from pipeline.runs.gate.sketch import Sketch, hash_ids, hash_pairs
from pipeline.runs.gate.summary import DataSummary, summarise
from tests import small

DAY = 86_400


def random(seed=0):
    return np.random.default_rng(seed)


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    rows, links = generate(rows=8000, users=600, items=500, links=1800, seed=2)
    rows["timestamp"] = 1.7e9 + random().integers(0, 100 * DAY, len(rows))
    return load(small.prepare(tmp_path_factory.mktemp("gate"), rows, links))


@pytest.fixture(params=["timed", "untimed"])
def data(request, timed):
    return timed if request.param == "timed" else with_rows(timed, timestamp=timed.rows.timestamp * np.nan)


def with_rows(data, **columns):
    return replace(data, rows=replace(data.rows, **columns))


def only(data, kept):
    return with_rows(data, **{name: getattr(data.rows, name)[kept] for name in ("user", "item", "rating", "timestamp")})


def rated(data, ratings):
    ratings = np.broadcast_to(ratings, data.rows.rating.shape).astype(np.float32)
    known = ratings[~np.isnan(ratings)]
    return replace(with_rows(data, rating=ratings), scale=(known.min(), known.max()) if len(known) else None)


def some_rated(data, count, rating):
    return rated(data, np.where(random().permutation(len(data.rows.user)) < count, rating, data.rows.rating))


def renamed(data, side, change):
    nodes = getattr(data, side)
    return replace(data, **{side: replace(nodes, ids=np.r_[nodes.ids[:1], change(nodes.ids[1:])])})


def linked(data, user, friend):
    return replace(data, links=replace(data.links, user=user, friend=friend))


def cause(before, after, task=None):
    summary = DataSummary.model_validate_json(summarise(before).model_dump_json())
    served = ServedVersion("version 1", {"task": task or default_task(before), "counts": counts(before)}, summary)
    return next(data_faults(served, after, task or default_task(after)), "")


BROKEN = {
    "users permuted": (lambda d: renamed(d, "users", random().permutation), "shuffled or renumbered"),
    "items permuted": (lambda d: renamed(d, "items", random().permutation), "shuffled or renumbered"),
    "users shifted by one": (lambda d: renamed(d, "users", lambda ids: np.roll(ids, 1)), "shuffled or renumbered"),
    "items respelled": (lambda d: renamed(d, "items", lambda ids: ids + ".0"), "item ids, which now look like"),
    "users respelled": (lambda d: renamed(d, "users", lambda ids: "u" + ids), "user ids, which now look like"),
    "trust cut": (lambda d: linked(d, d.links.user[:3], d.links.friend[:3]), "has 3 links where version 1 had"),
    "trust shuffled": (lambda d: linked(d, d.links.user, random().permutation(d.links.friend)), "of the links"),
    "half the rows": (lambda d: only(d, slice(None, None, 2)), "4,000 rows where version 1 had 8,000"),
    "ratings all 0": (lambda d: rated(d, 0), "every rating is 0"),
    "ratings lost": (lambda d: rated(d, np.nan), "0 of the 8,000 rows have a rating"),
    "ratings doubled": (lambda d: rated(d, d.rows.rating * 2), "run from 2 to 10"),
    "0 for unrated": (lambda d: some_rated(d, 500, 0), "run from 0 to 5"),
    "one rating of 55": (lambda d: some_rated(d, 1, 55), "run from 1 to 55"),
    "ratings reversed": (lambda d: rated(d, 6 - d.rows.rating), "shuffled or reversed"),
    "ratings shuffled": (lambda d: rated(d, random().permutation(d.rows.rating)), "shuffled or reversed"),
}


@pytest.mark.parametrize("fault", BROKEN)
@pytest.mark.parametrize("task", [None, "ranking"])
def test_broken_data_is_refused_with_its_cause(data, fault, task):
    change, words = BROKEN[fault]
    assert words in cause(data, change(data), task)


def test_old_rows_or_lost_times_are_refused(timed):
    times = timed.rows.timestamp
    assert "an old file" in cause(timed, only(timed, times < 1.7e9 + 85 * DAY))
    assert "been lost" in cause(timed, with_rows(timed, timestamp=times * np.nan))
    assert "been overwritten" in cause(timed, with_rows(timed, timestamp=times * 0 + 1.8e9))
    shuffled = np.where(times < 1.7e9 + 50 * DAY, random().permutation(timed.rows.user), timed.rows.user)
    assert "from 2023-11-14 to" in cause(timed, with_rows(timed, user=shuffled))


@pytest.mark.parametrize("seed", range(5))
def test_growth_and_noise_pass(data, seed):
    lots = random(seed).random((2, len(data.rows.user)))
    assert not cause(data, data)
    for share in (0.01, 0.1, 0.5, 0.95):
        assert not cause(only(data, lots[0] < share), data, "ranking")
    assert not cause(only(data, lots[0] < 0.85), only(data, lots[1] < 0.85))
    assert not cause(data, linked(data, data.links.user[200:], data.links.friend[200:]))


def test_a_few_odd_ratings_pass(data):
    for count, rating in ((1, np.nan), (400, np.nan), (1, 0.5), (1, 2.5), (400, 3)):
        assert not cause(data, some_rated(data, count, rating))


@pytest.mark.parametrize("days", [1, 7, 20, 30])
def test_a_sliding_window_passes(timed, days):
    day = (timed.rows.timestamp - 1.7e9) / DAY
    before, after = (only(timed, (day >= start) & (day < start + 50)) for start in (0, days))
    assert not cause(before, after)


def test_event_types_must_stay(timed):
    def typed(types, names=("buy", "view"), roles=(GOAL, EVIDENCE)):
        events = replace(timed.events, type=types.astype(np.int8))
        return replace(timed, events=events, event_types=EventTypes(names, np.array(roles, np.int8)))

    views = random().random(len(timed.events.user)) < 0.9
    assert not cause(typed(views), typed(views, ("buy", "view", "cart"), (GOAL, EVIDENCE, EVIDENCE)))
    assert "has 0 'buy' events" in cause(typed(views), typed(views | True))
    assert "has 0 'buy' events" in cause(typed(views), typed(views, ("purchase", "view")))
    assert "'view' events since" in cause(typed(views), typed(~views))
    assert "the role of 'view' events is goal" in cause(typed(views), typed(views, roles=(GOAL, GOAL)))


def test_the_item_table_must_stay(data):
    def described(items, *columns):
        listed = np.arange(len(data.items.ids)) < items
        return replace(data, item_table=ItemTable(listed, None, dict.fromkeys(columns, NumberColumn(listed * 1.0))))

    assert not cause(data, described(400, "price"))
    assert not cause(described(400, "price"), described(380, "price", "stock"))
    assert "is it cut" in cause(described(400, "price"), described(40, "price"))
    assert "no column 'price'" in cause(described(400, "price"), described(400, "cost"))


def test_the_default_task_is_rating_for_ratings_that_are_common_and_differ(timed):
    tasks = [default_task(some_rated(timed, count, np.nan)) for count in (0, 1, 800, 4000, 8000)]
    assert tasks == ["rating", "rating", "rating", "ranking", "ranking"]
    assert default_task(rated(timed, 1)) == "ranking"


def test_hashes_never_change_since_exports_keep_sums_of_them():
    ids = hash_ids(np.array(["7", "é"], object))
    assert [*ids, *hash_pairs(ids[:1], ids[1:])] == [639464881952108352, 16908809132758853863, 7134106492563603970]


@pytest.mark.parametrize(("size", "shared", "added"), [(100, 90, 10), (5000, 3500, 0), (5000, 5000, 50_000)])
def test_a_sketch_bounds_the_share_that_is_kept(size, shared, added):
    for seed in range(30):
        members = random(seed).integers(2**64, size=size + added, dtype=np.uint64)
        assert Sketch.of(members[:size]).found_in(members[size - shared :]).at_most >= shared / size


def test_a_summary_does_not_grow_with_the_data_or_single_out_a_link(timed):
    summary = summarise(linked(timed, timed.links.user[:3], timed.links.friend[:3]))
    assert summary.links == Sketch(size=3, sums=[])
    assert len(Sketch.of(pd.util.hash_array(np.arange(10**5))).sums) == 1024


def figures(name, ours, baseline, margin):
    test = {"difference": ours - baseline, "low": ours - baseline - margin, "high": ours - baseline + margin}
    return {
        "headline": name,
        "validation": {name: ours},
        "baseline": {"name": "the baseline", "validation": {name: baseline}},
        "against_baseline": {"validation": test | {"p_value": 0.01 if abs(ours - baseline) > margin else 0.5}},
    }


@pytest.mark.parametrize(
    ("name", "before", "after", "words"),
    [
        ("rmse", (0.90, 0.95, 0.005), (0.949, 0.95, 0.005), "its lead over the baseline"),
        ("recall@20", (0.2, 0.1, 0.01), (0.11, 0.1, 0.01), "is 0.0100, where version 1 had 0.1000"),
        ("rmse", (0.90, 0.95, 0.005), (0.96, 0.95, 0.005), "is worse than the 0.9500"),
        ("rmse", (0.90, 0.95, 0.005), (0.99, 1.03, 0.005), ""),  # harder rows
        ("rmse", (0.90, 0.95, 0.005), (0.949, 0.95, 0.03), ""),  # few rows tonight
        ("rmse", (0.90, 0.95, 0.06), (0.949, 0.95, 0.005), ""),  # a lucky night before
        ("recall@20", (0.2, 0.1, 0.01), (0.21, 0.2, 0.01), ""),  # a hit that popularity finds too
    ],
)
def test_a_model_must_keep_its_lead(name, before, after, words):
    served = ServedVersion("version 1", {"metrics": figures(name, *before)}, None)
    found = next(quality_faults(served, figures(name, *after)), "")
    assert words in found if words else not found
