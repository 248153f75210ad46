import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.core.graph import Graph
from models.framework import tf
from models.heads.negatives import proposal, sample_negatives
from models.layers import graphs, top_k
from models.layers.noise import Noise
from models.tracing import as_tensors

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def noise(seed):
    return Noise(tf.constant([seed, 0]))


def test_noise_depends_on_the_position_alone_and_stores_nothing_of_its_size():
    np.testing.assert_array_equal(noise(3).uniform([40, 5, 70]).numpy().ravel(), noise(3).uniform([14_000]))
    step = tf.function(lambda seeds: Noise(seeds).uniform([1000, 500]), jit_compile=True, autograph=False)
    assert len(step.experimental_get_compiler_ir(tf.constant([3, 0]))("hlo_serialized")) < 100_000


def graph_of(has):
    return as_tensors(Graph.of(len(has), *np.nonzero(has)).padded(has.size))


@quick
@given(st.integers(0, 999), st.integers(2, 80), st.floats(0, 1))
def test_no_negative_is_known_or_unseen(seed, items, density):
    random = np.random.default_rng(seed)
    has, popularity = random.random((6, items)) < density, random.integers(0, 9, items)
    has[0], has[1], has[:, 0], popularity[0], popularity[1] = False, True, False, 0, 1  # user 1 has every item
    pool = sample_negatives(as_tensors(proposal(popularity)), graph_of(has), 64, noise(seed)).pool(tf.range(6), 0)
    drawn, weights = (part.numpy() for part in pool.draw(0.0, 4, noise(seed + 1)))

    allowed = ~has & (popularity > 0)
    assert np.take_along_axis(allowed, drawn, 1)[weights > 0].all()
    assert allowed[:, pool.items][pool.log_weights > graphs.MASKED].all()
    assert not weights[1].any()
    assert weights[0].sum() == pytest.approx(1)


def test_a_pool_stands_for_the_whole_catalogue():
    popularity = np.r_[0, np.arange(1, 100) ** 2]
    nobody, total = graph_of(np.zeros((1, 100), bool)), np.zeros(100)
    for seed in range(200):
        pool = sample_negatives(as_tensors(proposal(popularity)), nobody, 64, noise(seed)).pool(tf.range(1), 0)
        np.add.at(total, pool.items, np.exp(pool.log_weights[0]))
    np.testing.assert_allclose(total[20:] / 200, 1, atol=0.3)


def test_neighbours_are_sampled_evenly_and_without_repeats():
    has = np.zeros((11, 11), bool)
    has[1, 1:], has[2, 3:5] = True, True
    found = graphs.neighbours(graph_of(has), tf.constant([1] * 3000 + [2, 3]), 4, noise(0)).nodes.numpy()
    assert all(len(set(row)) == 4 for row in found[:-2])
    np.testing.assert_allclose(np.bincount(found[:-2].ravel())[1:] / 3000, 0.4, atol=0.04)
    assert np.sort(found[-2:]).tolist() == [[0, 0, 3, 4], [0, 0, 0, 0]]


@quick
@given(st.integers(0, 999), st.sampled_from([3, 50, 2048, 2061]), st.integers(1, 200))
def test_best_items_are_those_of_a_full_sort(seed, items, k):
    random = np.random.default_rng(seed)
    scores, barred = random.normal(size=(3, items)).astype(np.float32), random.random((3, items)) < 0.3
    barred[:, 0], barred[2] = True, True
    allowed = top_k.without_cells(tf.constant(scores), tf.constant(np.argwhere(barred), tf.int32))
    found, _ = top_k.ordered(*top_k.best_items(allowed, k), k)
    for row in range(3):
        expected = [item for item in np.argsort(-scores[row]) if not barred[row, item]][:k]
        assert found[row].numpy().tolist() == expected + [0] * (k - len(expected))
