"""Rerunning the transforms from stored rows, and the shuffled graph."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from features.core.errors import KithError
from features.prepared import load
from features.transforms import rebuild
from features.transforms.rewiring import rewire
from tests.reference.features import assert_same_data, generate, link_ids, prepare, rows_of

ROWS, LINKS = generate()
ROWS = pd.concat([ROWS, ROWS[:20].assign(rating=2.0, timestamp=1.6e9)])  # rated again, after any cut
SETTINGS = {"folds": 2, "edge_features": ["calls"]}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    prepare(folder, ROWS, LINKS, **SETTINGS)
    return folder


@pytest.mark.parametrize("changes", [{}, {"delta": 0, "tau": 1, "shares": (60, 20, 20)}])
def test_rebuilding_equals_preprocessing_with_those_settings(source, tmp_path, changes):
    rebuild(source, tmp_path / "rebuilt", **changes)
    assert_same_data(load(tmp_path / "rebuilt"), prepare(tmp_path / "direct", ROWS, LINKS, **SETTINGS, **changes))


@pytest.mark.parametrize("graph", ["none", "shuffled"])
def test_another_graph_keeps_users_rows_and_splits(source, tmp_path, graph):
    assert rebuild(source, tmp_path, graph)["source"]["graph"] == graph
    before, after = load(source), load(tmp_path)
    assert list(after.users.ids) == list(before.users.ids)
    pd.testing.assert_frame_equal(rows_of(after), rows_of(before))
    assert after.fingerprint != before.fingerprint
    assert len(after.links.user) == (len(LINKS) if graph == "shuffled" else 0)
    assert after.links.late.sum() == (before.links.late.sum() if graph == "shuffled" else 0)
    assert len(set(link_ids(after)) & set(link_ids(before))) < len(LINKS) / 2


@pytest.mark.parametrize("changes", [{"graph": "random"}, {"dleta": 1}, {"edge_features": ["age"]}])
def test_what_cannot_be_rebuilt_is_refused(source, tmp_path, changes):
    with pytest.raises(KithError):
        rebuild(source, tmp_path, **changes)


@pytest.mark.parametrize("mutual_share", [0, 0.4, 1])
def test_the_shuffle_keeps_every_degree(mutual_share):
    random = np.random.default_rng(0)
    pairs = {(a, b) for a, b in (random.random((600, 2)) ** 2 * 200).astype(int).tolist() if a != b}
    pairs |= {(b, a) for a, b in sorted(pairs) if random.random() < mutual_share}
    user, friend = np.array(sorted(pairs)).T
    late = random.random(len(user)) < 0.2
    shuffled = rewire(user, friend, late, seed=1)

    links = set(zip(user.tolist(), shuffled.tolist(), strict=True))
    assert len(links) == len(pairs)
    assert (user != shuffled).all()
    assert len(links & pairs) < len(pairs) / 5
    for held in (late, ~late):
        assert Counter(shuffled[held]) == Counter(friend[held])
    assert Counter(a for a, b in links if (b, a) in links) == Counter(a for a, b in pairs if (b, a) in pairs)
    assert (rewire(user, friend, late, seed=1) == shuffled).all()
    assert (rewire(user, friend, late, seed=2) != shuffled).any()
