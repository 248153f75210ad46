"""A view's events as arrays, for the signals that build their tables from single events."""

from typing import NamedTuple

import numpy as np

from features.core.dataset import NEGATIVE
from models.data.view import View


class Log(NamedTuple):
    """The events but the negatives, by user and then oldest first. Each is `[E]`."""

    position: np.ndarray  # in `Events`
    user: np.ndarray
    item: np.ndarray
    time: np.ndarray  # seconds since the view's end
    age: np.ndarray  # the share of these events that came later
    first: np.ndarray  # whether it is the user's first on this item


def log_of(view: View) -> Log:
    events = view.dataset.events
    chosen = np.flatnonzero(view.events & (view.problem.event_roles != NEGATIVE))
    time, first = view.times(chosen), np.zeros(len(chosen), bool)
    first[np.unique(events.row[chosen], return_index=True)[1]] = True
    age = 1 - np.searchsorted(np.sort(time), time, "right") / max(len(time), 1)
    return Log(chosen, events.user[chosen], events.item[chosen], time, age, first)


def single(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: np.asarray(column, np.float32) for name, column in columns.items()}
