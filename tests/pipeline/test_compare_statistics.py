"""The intervals, the paired test and the sentence about the graph, on made-up scores."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pipeline.comparison.statistics import Scores, graph_sentence, paired

USERS = np.linspace(0.2, 0.6, 50)


def scores(*shifts, metric="recall@20"):
    return Scores.of([pd.Series(USERS + shift, name=metric) for shift in shifts])


def assert_equals_t_test(found, expected):
    assert [found["low"], found["high"]] == pytest.approx(list(expected.confidence_interval()))
    assert found["p_value"] == pytest.approx(expected.pvalue)


def test_the_mean_of_rmse_is_over_each_seeds_root():
    found = Scores.of([pd.Series([value, value], name="rmse") for value in (1.0, 4.0, 9.0)])
    assert (found.mean, found.margin) == pytest.approx((2, 4.302653 / np.sqrt(3)))


def test_without_seed_noise_it_is_a_t_test_over_users():
    gains = np.random.default_rng(0).normal(0.01, 0.05, len(USERS))
    assert_equals_t_test(paired(scores(gains, gains), scores(0)), stats.ttest_1samp(gains, 0))


def test_without_user_noise_it_is_a_t_test_over_seeds():
    gains = [0.05, -0.02, 0.03]
    assert_equals_t_test(paired(scores(*gains), scores(0, 0, 0)), stats.ttest_1samp(gains, 0))


def test_equal_systems_are_rarely_told_apart():
    random = np.random.default_rng(0)

    def system():
        return scores(*random.normal(0, 0.02, (3, 1)) + random.normal(0, 0.05, (3, len(USERS))))

    assert np.mean([paired(system(), system())["p_value"] < 0.05 for _ in range(200)]) < 0.08


@pytest.mark.parametrize(
    ("metric", "controls", "start"),
    [
        ("recall@20", {"none": -0.1, "shuffled": -0.1}, "Yes"),
        ("rmse", {"none": 0.1, "shuffled": 0.1}, "Yes"),
        ("rmse", {"none": -0.1, "shuffled": 0.1}, "No, your social graph hurts"),
        ("recall@20", {"none": -0.1, "shuffled": 0.1}, "No, hosr does worse"),
        ("recall@20", {"none": -0.1, "shuffled": 0}, "Links help hosr, but"),
        ("recall@20", {"none": 0, "shuffled": -0.1}, "Your links suit"),
        ("recall@20", {"shuffled": -0.1}, "Your links suit"),
        ("recall@20", {"none": 0, "shuffled": 0}, "There is no clear sign"),
    ],
)
def test_the_sentence_follows_the_tests(metric, controls, start):
    others = {graph: scores(shift, shift, metric=metric) for graph, shift in controls.items()}
    assert graph_sentence("hosr", scores(0, 0, metric=metric), others).startswith(start)


def test_a_lucky_seed_is_no_answer():
    assert graph_sentence("hosr", scores(0.1, 0, 0), {"none": scores(0, 0, 0)}).startswith("There is no clear sign")
    assert graph_sentence("hosr", scores(0.1), {"none": scores(0)}).startswith("One seed cannot tell")
