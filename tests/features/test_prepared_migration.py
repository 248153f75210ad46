"""Prepared data in format 1, as the releases stored it, opens whole."""

import numpy as np
import pandas as pd
import pytest

from features.core.dataset import GOAL
from features.prepared import load
from features.transforms import rebuild
from tests.stored import make


@pytest.fixture(scope="module", params=make.RELEASES)
def stored(request, tmp_path_factory):
    """A release's folders of prepared data, each with the digests of the arrays that the release loaded."""
    root = tmp_path_factory.mktemp("stored")
    return {root / name: arrays for name, arrays in make.unpack(request.param, root)["data"].items()}


def test_it_loads_as_it_did(stored):
    for folder, arrays in stored.items():
        assert make.arrays(folder).items() >= arrays.items()
        assert len(pd.read_parquet(folder / "splits.parquet")) == len(load(folder).events.user)


def test_it_can_be_rebuilt(stored, tmp_path):
    for folder, arrays in stored.items():
        rebuild(folder, tmp_path)
        assert make.arrays(tmp_path).items() >= arrays.items()


@pytest.mark.parametrize("stored", make.RELEASES[:2], indirect=True)  # those of format 1
def test_each_row_becomes_one_event_at_the_time_of_its_rating(stored):
    for folder in stored:
        data = load(folder)
        events, rows = data.events, data.rows
        assert sorted(events.row) == list(range(len(rows.user)))
        for ours, theirs in [
            ("timestamp", "rated_at"),
            *((name, name) for name in ("user", "item", "rating", "split")),
        ]:
            np.testing.assert_array_equal(getattr(events, ours), getattr(rows, theirs)[events.row], strict=True)
        keys = list(zip(events.user, np.nan_to_num(events.timestamp), strict=True))
        assert keys == sorted(keys)
        assert (data.event_types.names, set(events.type), set(events.count), set(rows.role)) == (
            ("",),
            {0},
            {1},
            {GOAL},
        )
        assert data.timed == data.ordered == (folder.name == "timed")
        assert (data.item_table.listed.tolist(), data.item_table.columns) == ([False] * len(data.items.ids), {})
