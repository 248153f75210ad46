"""The Beam features equal their plain definitions, leak nothing, and do not depend on how work is divided."""

import threading

import numpy as np
import pandas as pd
import pytest

from features.prepared import load
from features.transforms.stages import coclicks, cuts, trust
from tests.reference.features import assert_same_data, expected_view, generate, link_ids, prepare, rows_of, view_of

ROWS, LINKS = generate()
SETTINGS = {"folds": 3, "tau": 2, "coclick_neighbours": 4, "coclick_history": 12, "edge_features": ["calls"]}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return prepare(tmp_path_factory.mktemp("data"), ROWS, LINKS, **SETTINGS)


def assert_views_as_defined(data, links, step, delta):
    rows, settings = rows_of(data), data.manifest["settings"]
    rows["rating"] = rows.rating.round(5)
    cut = data.manifest["split"]["cut"] or np.inf
    per_fold = -(-settings["coclick_history"] // data.folds)
    for view in range(data.folds + 2):
        served = view == data.folds + 1
        seen = rows if served else rows[(rows.split == "train") & (rows.fold != view)]
        held = links if served else links[links.timestamp <= cut]
        if data.timed and view < data.folds:
            start = data.fold_starts[max(view - 1, 0)]
            seen, held = seen[(seen.timestamp < start) & (view > 0)], held[held.timestamp < start]
        expected = expected_view(seen, held, step, delta, settings["tau"], settings["coclick_neighbours"], per_fold)
        assert expected["coclicks"] or (data.timed and view < 2)
        for name, value in view_of(data, view).items():
            assert value == expected[name], (view, name)


def test_every_view_equals_the_pandas_version(data):
    assert data.links.late.any()
    assert_views_as_defined(data, LINKS, step=1, delta=1)


def test_the_same_holds_for_tenths_in_small_blocks_and_batches(tmp_path, monkeypatch):
    """Tenths are not exact in binary, so deviations and differences that should be whole are not."""
    monkeypatch.setattr(coclicks, "PAIRS_AT_ONCE", 150)
    monkeypatch.setattr(coclicks, "SHARDS_AT_ONCE", 3)
    monkeypatch.setattr(trust, "LOOKUPS_AT_ONCE", 40)
    rows, links = generate(seed=1)
    rows["rating"] = (np.ceil(rows.rating) / 10).round(1)
    data = prepare(tmp_path, rows, links, split="random", folds=2, tau=1, block_rows=60)
    assert len(data.manifest["files"]["coclicks"]) > coclicks.SHARDS_AT_ONCE
    assert_views_as_defined(data, links, step=0.1, delta=0.1)


def test_rows_and_links_are_the_ones_given(data):
    columns = ["user", "item", "rating", "timestamp"]
    assert sorted(map(repr, rows_of(data)[columns].to_numpy().tolist())) == sorted(map(repr, ROWS.to_numpy().tolist()))
    given = LINKS.set_index(["user", "friend"]).loc[link_ids(data)]
    assert len(given) == len(LINKS)
    np.testing.assert_array_equal(data.links.weight, given.weight)
    np.testing.assert_array_equal(data.links.extra, given[["calls"]])
    assert list(data.users.ids) == ["", *sorted({*ROWS.user, *LINKS.user, *LINKS.friend})]
    assert list(data.items.ids) == ["", *sorted(set(ROWS.item))]


def test_tables_are_in_their_stated_order(data):
    rows = data.rows
    for node, order in ((rows.user, np.arange(len(ROWS))), (rows.item, rows.by_item)):
        assert sorted(order) == list(range(len(ROWS)))
        keys = list(zip(node[order], -rows.timestamp[order], strict=True))
        assert keys == sorted(keys)
    assert (np.diff(data.links.user) >= 0).all()
    pairs = list(zip(data.coclicks.item, data.coclicks.other, strict=True))
    assert pairs == sorted(set(pairs))


def test_block_size_and_row_order_change_nothing(data, tmp_path):
    rows = ROWS.sort_values("timestamp", ascending=False, kind="stable")  # only the order of equal times counts
    assert_same_data(data, prepare(tmp_path, rows, LINKS[::-1], block_rows=45, **SETTINGS))


def test_threads_share_the_last_stages_of_large_data_and_change_nothing(data, tmp_path, monkeypatch):
    threads, take = set(), coclicks.blocks.batches
    monkeypatch.setattr("features.transforms.job.THREADED_ROWS", 1)
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 2)
    monkeypatch.setattr(coclicks.blocks, "batches", lambda *given: threads.add(threading.get_ident()) or take(*given))
    assert_same_data(data, prepare(tmp_path, ROWS, LINKS, block_rows=200, **SETTINGS))
    assert len(threads - {threading.get_ident()}) > 1


def test_a_sampled_time_cut_does_not_depend_on_the_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(cuts, "SAMPLE_ROWS", 100)
    whole, sharded = (prepare(tmp_path / str(size), ROWS, block_rows=size, folds=2) for size in (1000, 150))
    assert_same_data(whole, sharded)
    assert (whole.rows.split == 0).mean() == pytest.approx(0.8, abs=0.1)


def test_file_shards_and_dask_workers_give_the_same_bytes(data, tmp_path):
    distributed = pytest.importorskip("distributed")
    for part in range(3):
        ROWS[part * 200 : (part + 1) * 200].to_csv(tmp_path / f"rows-{part}.csv", index=False)
    ROWS[:0].to_csv(tmp_path / "rows-empty.csv", index=False)
    options = SETTINGS | {"block_rows": 200}
    prepare(tmp_path / "local", ROWS, LINKS, **options)
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, dashboard_address=None) as cluster:
        flags = ["--runner=DaskRunner", f"--dask_client_address={cluster.scheduler_address}"]
        flags.append(f"--temp_location={tmp_path / 'shared'}")
        assert_same_data(data, prepare(tmp_path / "dask", tmp_path / "rows-*", LINKS, beam_options=flags, **options))
    assert load(tmp_path / "dask").manifest["files"] == load(tmp_path / "local").manifest["files"]
    assert not list((tmp_path / "shared").iterdir())


def test_held_out_rows_reach_no_view_but_the_last(data, tmp_path):
    rows = rows_of(data).drop(columns="fold")
    rows.loc[rows.split != "train", "rating"] = 9
    rows = rows.drop(rows.index[rows.split == "test"][::2])
    rows.loc[len(ROWS)] = ["0 sorts first", "0 sorts first", 0.0, 2e9, "test"]
    changed = prepare(tmp_path, rows, LINKS, **SETTINGS)
    assert (changed.train_scale, changed.scale) == ((1, 5), (0, 9))
    for view in range(data.folds + 1):
        assert view_of(changed, view) == view_of(data, view)
    assert view_of(changed, data.served_view) != view_of(data, data.served_view)


def test_a_fold_reaches_no_part_of_its_own_view(tmp_path):
    options = SETTINGS | {"split": "random"}
    before = prepare(tmp_path / "before", ROWS, LINKS, **options)
    rows = rows_of(before)
    rows = rows.drop(rows.index[rows.fold == 1][::2])
    rows.loc[rows.fold == 1, "rating"] = 1.1
    after = prepare(tmp_path / "after", rows.drop(columns=["split", "fold"]), LINKS, **options)
    assert view_of(after, 1) == view_of(before, 1)
    assert view_of(after, 0) != view_of(before, 0)
    # No other row's split, fold or place in a history has moved.
    kept = ["user", "item", "split", "fold"]
    pd.testing.assert_frame_equal(rows_of(after)[kept], rows[kept].reset_index(drop=True))
