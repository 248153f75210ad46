"""A view's events as arrays, and which items follow each other in them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from models.data.neighbours import Workers, strongest_products
from models.data.sizes import is_large, list_width

FADING = 0.75  # of a link between two events, with each event between them
LARGE_WINDOW, LARGE_WIDTH = 2, 128  # in large data: the most events that one is linked to, and links of an item
EVENTS_AT_ONCE = 1 << 20


class Log(NamedTuple):
    """The events but the negatives, by user and then oldest first. Each is `[E]`."""

    position: np.ndarray  # in `Events`
    user: np.ndarray
    item: np.ndarray
    time: np.ndarray  # seconds since the view's end
    age: np.ndarray  # the share of these events that came later
    first: np.ndarray  # whether it is the user's first on this item


def events_by_item(log: Log, items: int, values: np.ndarray) -> sp.csr_array:
    """`[I, E]`: each event's entry in `values`, in the row of its item."""
    return sp.csc_array((values, log.item, np.arange(len(values) + 1, dtype=np.int32)), (items, len(values))).tocsr()


def transitions(log: Log, items: int, ends: np.ndarray, window: int, workers: Workers) -> sp.csr_array:
    """`[I, I]`: how often an item came shortly before one of the events `ends`. Close and recent pairs weigh most."""
    events, large = len(log.item), is_large(len(log.item))
    of_item = events_by_item(log, items, np.ones(events, np.float32))
    following = _following(log, items, ends, min(window, LARGE_WINDOW) if large else window)
    if large:
        return strongest_products(of_item, following, list_width(items, LARGE_WIDTH), workers).matrix()
    return of_item @ following


def _following(log: Log, items: int, ends: np.ndarray, window: int) -> sp.csr_array:
    """`[E, I]`: the weights of the items that came within `window` events of each one."""
    events = len(log.item)
    some = np.arange(0, events - 1, events // (4 * EVENTS_AT_ONCE) + 1)
    gaps = (log.time[some + 1] - log.time[some])[log.user[some + 1] == log.user[some]]
    usual = np.median(gaps[gaps > 0]) if (gaps > 0).any() else 1.0
    weights, after = np.zeros((events, window), np.float32), np.zeros((events, window), np.int32)
    for first in range(0, events, EVENTS_AT_ONCE):
        for step in range(1, window + 1):
            start = slice(first, max(min(first + EVENTS_AT_ONCE, events - step), first))
            end = slice(start.start + step, start.stop + step)
            linked = ends[end] & (log.user[end] == log.user[start]) & (log.item[end] != log.item[start])
            closeness = 0.4 + np.exp((linked * (log.time[start] - log.time[end]) / usual).astype(np.float32))
            weights[start, step - 1] = FADING**step * closeness * (0.5 + np.exp(-log.age[end] / 0.2)) * linked
            after[start, step - 1] = log.item[end]
    rows = np.arange(0, weights.size + 1, window, dtype=sp.get_index_dtype(maxval=weights.size))
    found = sp.csr_array((weights.ravel(), after.ravel(), rows), (events, items))
    found.eliminate_zeros()
    return found
