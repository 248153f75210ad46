"""Prepared data in format 1, as the releases stored it, opens whole."""

import pandas as pd
import pytest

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
        assert len(pd.read_parquet(folder / "splits.parquet")) == len(load(folder).rows.user)


def test_it_can_be_rebuilt(stored, tmp_path):
    for folder, arrays in stored.items():
        rebuild(folder, tmp_path)
        assert make.arrays(tmp_path).items() >= arrays.items()
