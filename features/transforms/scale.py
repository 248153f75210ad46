"""Is this a bounded rating scale? Judged on all the ratings, from a small tally of each block."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from features.core.errors import KithError

SMALLEST_REACH = 5
PERCENT = 100
COMMON = 0.05  # a share of the ratings

Tally = dict[str, Any]


def tally(rating: np.ndarray, place: np.ndarray) -> Tally | None:
    """How often each value occurs, and where the extremes first stand."""
    if np.isnan(rating).all():
        return None
    # Twelve bits of each value keep the tally of a continuous scale short.
    fraction, exponent = np.frexp(rating[~np.isnan(rating)])
    values, counts = np.unique(np.ldexp(np.round(fraction * 4096) / 4096, exponent), return_counts=True)
    low, high = np.nanargmin(rating), np.nanargmax(rating)
    return {
        "counts": list(zip(values.tolist(), counts.tolist(), strict=True)),
        "low": [float(rating[low]), int(place[low])],
        "high": [float(rating[high]), int(place[high])],
    }


def check_scale(tallies: list[Tally], stated: tuple[float, float] | None, locate: Callable[[int], str]) -> None:
    """Refuse ratings outside the stated scale or, where none is stated, ratings that do not look like a scale."""
    if not tallies:
        return
    low = min(each["low"] for each in tallies)
    high = min((each["high"] for each in tallies), key=lambda extreme: (-extreme[0], extreme[1]))

    def refuse(extreme: list[Any], cause: str) -> KithError:
        return KithError(f"{locate(extreme[1])}: the rating {extreme[0]:g} {cause}")

    if stated:
        for extreme in (low, high):
            if not stated[0] <= extreme[0] <= stated[1]:
                raise refuse(extreme, f"is outside the scale {stated[0]:g} to {stated[1]:g}{_if_none(extreme)}")
        return

    total: Counter[float] = Counter()
    for each in tallies:
        total.update(dict(each["counts"]))
    values, counts = np.array(sorted(total.items())).T
    remedy = "state the scale with --scale MIN MAX"
    if _has_spike_at_zero(values, counts):
        raise refuse(
            low,
            f'is {counts[0] / counts.sum():.0%} of all the ratings, so it may stand for "not rated". '
            f"If it does, pass --unrated 0; if it is the lowest rating, pass --scale 0 {high[0]:g}",
        )
    if _has_long_tail(values, counts):
        raise refuse(
            high,
            f"is far above most (the median is {_median(values, counts):g}), like a play count or a stray value. "
            f"Correct it, skip the column with --columns to train on the interactions alone, or {remedy}",
        )
    for extreme, sign in ((high, 1), (low, -1)):
        if (edge := _last_before_strays(sign * values[::sign], counts[::sign])) is not None:
            first, last = sorted((values[::sign][0], sign * edge))
            raise refuse(
                extreme, f"is far from the others ({first:g} to {last:g}). Correct it, or {remedy}{_if_none(extreme)}"
            )


def _if_none(extreme: list[Any]) -> str:
    return f'; if it stands for "not rated", pass --unrated {extreme[0]:.12g}'


def _has_spike_at_zero(values: np.ndarray, counts: np.ndarray) -> bool:
    """People who use the bottom of a scale also use the step above it, while counts thin out from zero upwards."""
    if len(values) < 4 or values[0] != 0:
        return False
    return bool(
        counts[0] >= COMMON * counts.sum()
        and counts[0] > 3 * counts[1]
        and counts[1] < 2 * counts[2:].max()
        and _median(values[1:], counts[1:]) > values[-1] / 3
    )


def _median(values: np.ndarray, counts: np.ndarray) -> float:
    return values[np.searchsorted(counts.cumsum(), counts.sum() / 2)]


def _has_long_tail(values: np.ndarray, counts: np.ndarray) -> bool:
    """Counts crowd at the bottom and thin out upwards, while people do use the top of a scale."""
    low, high = values[0], values[-1]
    crowded = _median(values, counts) - low < (high - low) / 10
    rare_top = counts[-1] <= max(1, counts.sum() / 100)
    return bool(low >= 0 and high > 10 and high != PERCENT and len(values) > 6 and crowded and rare_top)


def _last_before_strays(values: np.ndarray, counts: np.ndarray) -> float | None:
    """The highest of the rising `values` that is not stray, if some above it are."""
    if len(values) == 2 and sorted(abs(values)) == [0, PERCENT]:
        return None
    inner = values[:-1]
    reach = np.maximum(np.maximum(inner - values[0], SMALLEST_REACH), np.maximum(abs(inner), abs(values[0])))
    outer_share = (counts.sum() - counts.cumsum()[:-1]) / counts.sum()
    outer_values = np.arange(len(inner), 0, -1)
    # The rarer the outer values, the smaller the gap that gives them away.
    gap = np.diff(values) / reach
    apart = (
        (gap >= 25) | ((gap >= 4) & (outer_share <= 0.25) & (outer_values <= 2)) | ((gap >= 1) & (outer_share <= 0.01))
    )
    return inner[apart][0] if apart.any() else None
