"""The times of the day and the week at which an item is busy."""

from typing import Any, NamedTuple

import numpy as np

from features.core.dates import DAY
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


def clock_of(view: View, node: np.ndarray, time: np.ndarray, nodes: int) -> Clock:
    """From events on these nodes at these seconds since the view's end."""
    start, lifts = (view.end + 3 * DAY) % WEEK, []  # 1970 began on a Thursday
    for part, parts in zip(_parts(time + start), (PARTS, 2), strict=True):
        counts = np.bincount(node * np.int64(parts) + part.astype(np.int64), minlength=nodes * parts).reshape(-1, parts)
        usual = (counts.sum(0) + 1) / (len(node) + parts)
        lifts.append(np.log((counts + PRIOR * usual) / (counts.sum(1, keepdims=True) + PRIOR) / usual))
    return Clock(np.hstack(lifts).astype(np.float32), np.array([start], np.float32))


def busy_now(clock: Clock, context: Context, rows: tf.Tensor, items: tf.Tensor, name: str) -> dict[str, tf.Tensor]:
    """Each `[B, N]`: the items' lifts at their query's moment, or 0 if the query names none."""
    hour, weekend = (tf.cast(part, tf.int32) for part in _parts(tf.gather(context.query.now, rows) + clock.start))
    lifts, live = tf.reshape(clock.lifts, [-1]), tf.gather(context.live, rows)[:, None]
    columns = {f"{name}_hour": tf.minimum(hour, PARTS - 1), f"{name}_weekday": PARTS + weekend}
    return {name: tf.gather(lifts, items * (PARTS + 2) + column[:, None]) * live for name, column in columns.items()}


def _parts(seconds: Any) -> tuple[Any, Any]:
    """The part of the day, and whether it is a weekend, of arrays or tensors."""
    return seconds % DAY // (DAY // PARTS), seconds % WEEK >= 5 * DAY
