"""The baselines that need no other library, on planted data."""

import json

import pandas as pd
import pytest

from benchmarks.baselines.__main__ import main
from features.datasets.synthetic import generate
from tests import small


@pytest.fixture
def figures(tmp_path, capsys):
    def figures(rows, links, *methods):
        rows.to_csv(tmp_path / "interactions.csv", index=False)
        links.to_csv(tmp_path / "trust.csv", index=False)
        main([str(tmp_path), *methods])
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return figures


def test_the_biases_beat_the_mean_and_need_no_links(figures):
    rows, links = small.frames()
    [found] = figures(rows, links[:0], "biases")
    assert 0.5 < found["rmse"] < 0.95 * rows["rating"][rows["split"] == "test"].std()


def test_the_auto_encoder_beats_what_is_trending(figures):
    rows, links = generate(6000, users=400, items=400)
    rows = rows[["user", "item"]].assign(split=["train"] * 4800 + ["validation"] * 600 + ["test"] * 600)
    ours, trending = figures(rows, links, "auto-encoder", "trending")
    assert ours["recall@20"] > 1.5 * trending["recall@20"] > 0


def test_adamic_adar_finds_a_friends_friend(figures, tmp_path):
    rows, links = small.frames()
    pd.DataFrame({"user": ["a"], "friend": ["c"]}).to_csv(tmp_path / "later_links.csv", index=False)
    links = pd.concat([links, pd.DataFrame({"user": ["a", "b"], "friend": ["b", "c"], "weight": 1})])
    assert figures(rows, links, "adamic-adar")[0]["recall@20"] == 1
