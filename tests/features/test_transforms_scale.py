"""Which ratings pass for a scale."""

import numpy as np
import pytest

from features.core.errors import KithError
from features.transforms.scale import check_scale, tally

STARS = [1, 2, 3, 4, 5] * 200
RANDOM = np.random.default_rng(0)


def check(ratings, stated=None):
    ratings = np.array(ratings, float)
    halves = np.array_split(np.arange(len(ratings)), 2)
    tallies = [tally(ratings[half], half + 1) for half in halves if len(half)]
    check_scale(tallies, stated, lambda line: f"line {line}")


@pytest.mark.parametrize(
    "ratings",
    [
        STARS,
        np.arange(1, 11) / 2,
        [*range(101)] * 5,
        [-2, -1, 0, 1, 2],
        RANDOM.uniform(-10, 10, 5000),
        RANDOM.beta(8, 1, 5000),
        [5] * 5000 + [1],
        [1] * 5000 + [5],
        [1] * 900 + [*range(2, 11)],
        [*range(90, 101)] * 100 + [0],
        [0] * 90 + [100] * 10,
        [0, 20, 40, 60, 80, 100] * 3 + [0] * 5,
        [0] * 900 + [1] * 70 + [2] * 20 + [3] * 10,
        [10, 90, 55],
        [0, 5, 40, 80],
        [1, 5],
        [3],
        [4] * 10,
        [1, 1, 1, 10],
        RANDOM.integers(0, 1001, 500),
    ],
)
def test_a_scale_is_accepted(ratings):
    check(ratings)


@pytest.mark.parametrize(
    ("ratings", "line"),
    [
        ([*STARS, 999, 3], 1001),
        ([3, -999, *STARS], 2),
        ([*STARS, 10], 1001),
        ([*STARS, 100], 1001),
        ([*STARS[:19], 55], 20),
        ([4, 999, 5], 2),
        ([5, 5, 5, 999], 4),
        ([*STARS, *[999] * 2000], 1001),
        ([*range(101), 9999], 102),
        ([*STARS, 1.6e9], 1001),
    ],
)
def test_a_stray_value_is_refused_by_line(ratings, line):
    with pytest.raises(KithError, match=f"^line {line}: the rating .*--scale"):
        check(ratings)


@pytest.mark.parametrize(
    "counts", [RANDOM.geometric(0.3, 5000), RANDOM.zipf(2, 5000), RANDOM.lognormal(5, 1.5, 5000).round()]
)
def test_play_counts_are_refused(counts):
    with pytest.raises(KithError, match="play count"):
        check(counts)


def test_a_stated_scale_replaces_the_rule():
    check([*STARS, 999], (0, 1000))
    with pytest.raises(KithError, match="line 5: the rating 5 is outside the scale 1 to 4"):
        check(STARS, (1, 4))
