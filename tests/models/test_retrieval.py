"""The retrievers of a large catalogue, against the scan of a small one. Here any catalogue counts as large."""

import numpy as np
import pandas as pd
import pytest

from models.data import sizes
from models.data.requests import Request
from models.data.view import View
from models.framework import tf
from models.layers.reach import Reach
from models.retrieval import candidates, index
from models.scoring.scorer import Conditions
from models.tracing import as_tensors
from serving.signatures.related import Related
from serving.signatures.served import Served
from tests import small
from tests.models.test_catalogue import catalogue_of, conditions_of


@pytest.fixture
def make_large(monkeypatch):
    return lambda: monkeypatch.setattr(sizes, "SCANNED", 0)


def test_sums_over_the_reached_nodes_equal_those_over_all():
    random = np.random.default_rng(0)
    rows, nodes = tf.constant([0, 0, 0, 2, 2, 3]), tf.constant(random.integers(12, size=(6, 5)), tf.int32)
    weights, asked = tf.constant(random.random(6), tf.float32), tf.constant(random.integers(14, size=(7, 9)), tf.int32)
    found = []
    for whole in (True, False):
        with tf.GradientTape() as tape:
            tape.watch(weights)
            sums = Reach(tf.constant(5), rows, nodes, 14, whole).differentiable_sums(weights)
            sums = sums.times(tf.range(14.0) ** 0.3)
            values = sums.at(tf.constant([3, 0, 1, 2, 4, 0, 2]), asked)
        found.append([values, tape.gradient(values, weights), *sums.heaviest(3, but=tf.range(5) + 4), sums.peak()])
    assert np.count_nonzero(found[0][0]) > 10
    for whole, reached in zip(*found, strict=True):
        np.testing.assert_allclose(reached, whole, rtol=1e-6)


def test_the_index_finds_the_largest_products_among_a_tenth_of_the_keys(make_large, monkeypatch):
    make_large()
    monkeypatch.setattr(index, "HEAD", 200)
    random = np.random.default_rng(0)
    centres = random.normal(size=(40, 16)).astype(np.float32)
    keys = centres[random.integers(40, size=10_001)] + random.normal(0, 0.2, (10_001, 16)).astype(np.float32)
    built = index.build_index(keys, random.random(10_001))
    assert {*built.head, *built.members.ravel()} == set(range(1, 10_001))
    proposed = np.hstack(index.search(as_tensors(built), tf.constant(centres), tf.fill([40], 100)))
    exact = np.argsort(-centres @ keys.T, 1)[:, :20]
    assert proposed.shape[1] < 1000
    assert np.mean([np.isin(best, own).mean() for best, own in zip(exact, proposed, strict=True)]) > 0.95


def test_a_shelf_is_full_whenever_enough_qualify_and_does_not_follow_the_batch(monkeypatch):
    """Two wide tests have only the least popular items in common."""
    monkeypatch.setattr("models.catalogue.shelf.NARROW", 100)
    at = np.arange(30_000)
    frame = pd.DataFrame({"item": at.astype(str), "odd": at % 2 == 1, "brand": (at % 3000).astype(str) + "b"})
    frame["even_or_last"] = (at % 2 == 0) | (at > 29_990)
    catalogue = catalogue_of(frame)
    where = [["odd=true", "even_or_last=true"], [], ["brand=7b", "odd=true"], ["brand=7b", "odd=false"], ["odd!=true"]]

    def pools(rows):
        barred, size = tf.constant([[0, 29_992]]), len(rows)
        allowed = candidates.Allowed(
            30_001, catalogue.unlisted, tf.constant(catalogue.order), barred, conditions_of(catalogue, rows)
        )
        found = candidates.with_popular(tf.fill([size, 1], 20_001), allowed, tf.fill([size], 20), 30_001)
        return [sorted(row[row > 0] - 1) for row in found.numpy()]

    last, plain, brand, nothing, even = pools(where)
    assert last == [29_993, 29_995, 29_997, 29_999]
    assert plain == [*range(candidates.FIRST_DEPTH + 20), 20_000]
    assert (brand, nothing) == (list(range(7, 30_000, 3000)), [])
    assert len(even) < 2000 and not any(item % 2 for item in even)
    assert pools(where[4:]) == [even]


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    folder = tmp_path_factory.mktemp("described")
    return small.prepare(folder, *small.timed_frames(), item_table=small.item_table(), **small.TYPES)


@pytest.mark.parametrize(("name", "task"), [("kith", "ranking"), ("hosr", "ranking"), ("gdsrec", "rating")])
def test_lists_are_those_of_the_scan_where_the_pool_holds_every_item(
    described, small_data, make_large, monkeypatch, name, task
):
    monkeypatch.setattr("models.kith.ranking.filters.ACQUAINTANCES", 200)  # the two break ties for a place differently
    model = small.build(name, task, described if task == "ranking" else small_data)
    users, k = np.arange(40), tf.fill([40], 10)

    def lists():
        scorer, frozen = small.frozen(model, View(model.problem, model.problem.dataset.train_view))
        return scorer.candidates_for(frozen, Request.of(users), Conditions(k, k[:, None], k < 0)).best(10)

    scanned = lists()
    make_large()
    np.testing.assert_allclose(lists().scores, scanned.scores, atol=1e-3)
    if name == "kith":
        monkeypatch.setattr(sizes, "EXACT", 0)
        assert model.tables(View(model.problem, 0)).shared.item_axes.rows.dtype == tf.bfloat16
        np.testing.assert_allclose(lists().scores, scanned.scores, atol=0.05)


def test_so_are_similar_items_people_and_audiences(described, make_large, monkeypatch, tmp_path):
    model = small.build("hosr", "ranking", described)
    asked = tf.constant(["1", "7", "unsold 1", "nobody"]), tf.fill([4], 8), tf.fill([4, 1], "2")

    def scores():
        served = Served(model, View(model.problem, model.problem.dataset.served_view), None, tmp_path / "catalogue")
        served.loaded.loader._initialize()
        related = Related(served)
        return [each(*asked)["scores"] for each in (related.similar, related.people, related.audience)]

    scanned = scores()
    make_large()
    np.testing.assert_allclose(scores(), scanned, atol=1e-3)
    monkeypatch.setattr(sizes, "EXACT", 0)
    np.testing.assert_allclose(scores(), scanned, atol=0.02)
