"""The times of the day and the week at which an item is busy."""

from typing import Any, NamedTuple

import numpy as np

from features.core.dates import DAY
from models.data.caching import once_for_each
from models.data.log import EVENTS_AT_ONCE
from models.data.view import View
from models.framework import tf
from models.kith.ranking.context import Context

WEEK = 7 * DAY
PARTS = 12  # of a day
PRIOR = 10  # events at the usual times


class Clock(NamedTuple):
    # [N, PARTS + 2]: the logarithm of how much busier than others a node is in each part of the day, then on
    # weekdays and at weekends
    lifts: Any
    start: Any  # [1], the view's end in seconds since a Monday began


@once_for_each
def item_counts(view: View) -> np.ndarray:
    """`[I, PARTS + 2]`: each item's events in each part of the day, then on weekdays and at weekends."""
    log, counts = view.event_log, np.zeros((view.problem.items, PARTS + 2), np.float32)
    for first in range(0, len(log.item), EVENTS_AT_ONCE):
        some = slice(first, first + EVENTS_AT_ONCE)
        part, weekend = _parts(np.floor(log.time[some] + _start(view)).astype(np.int64))
        for column in (part, PARTS + weekend):
            np.add.at(counts.ravel(), log.item[some] * np.int64(PARTS + 2) + column, np.float32(1))
    return counts


def clock_of(view: View, counts: np.ndarray) -> Clock:
    """From any nodes' `counts`, in the form of `item_counts`."""
    lifts = []
    for each in np.split(counts, [PARTS], 1):
        usual = ((each.sum(0, np.float64) + 1) / (each.sum(dtype=np.float64) + each.shape[1])).astype(np.float32)
        lifts.append(np.log((each + PRIOR * usual) / (each.sum(1, keepdims=True) + PRIOR) / usual))
    return Clock(np.hstack(lifts).astype(np.float32), np.array([_start(view)], np.float32))


def _start(view: View) -> float:
    return (view.end + 3 * DAY) % WEEK  # 1970 began on a Thursday


def busy_now(clock: Clock, context: Context, rows: tf.Tensor, items: tf.Tensor, name: str) -> dict[str, tf.Tensor]:
    """Each `[B, N]`: the items' lifts at their query's moment, or 0 if the query names none."""
    hour, weekend = (tf.cast(part, tf.int32) for part in _parts(tf.gather(context.query.now, rows) + clock.start))
    lifts, live = tf.reshape(clock.lifts, [-1]), tf.gather(context.live, rows)[:, None]
    columns = {f"{name}_hour": tf.minimum(hour, PARTS - 1), f"{name}_weekday": PARTS + weekend}
    return {name: tf.gather(lifts, items * (PARTS + 2) + column[:, None]) * live for name, column in columns.items()}


def _parts(seconds: Any) -> tuple[Any, Any]:
    """The part of the day, and whether it is a weekend, of arrays or tensors."""
    return seconds % DAY // (DAY // PARTS), seconds % WEEK >= 5 * DAY
