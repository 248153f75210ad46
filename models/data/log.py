"""A view's events as arrays, and which items follow each other in them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

FADING = 0.75  # of a link between two events, with each event between them


class Log(NamedTuple):
    """The events but the negatives, by user and then oldest first. Each is `[E]`."""

    position: np.ndarray  # in `Events`
    user: np.ndarray
    item: np.ndarray
    time: np.ndarray  # seconds since the view's end
    age: np.ndarray  # the share of these events that came later
    first: np.ndarray  # whether it is the user's first on this item


def transitions(log: Log, items: int, ends: np.ndarray, window: int) -> sp.csr_array:
    """`[I, I]`: how often an item came shortly before one of the events `ends`. Close and recent pairs weigh most."""
    gaps = np.diff(log.time)[log.user[1:] == log.user[:-1]]
    usual = np.median(gaps[gaps > 0]) if (gaps > 0).any() else 1.0
    ends, found = np.flatnonzero(ends), []
    for step in range(1, window + 1):
        end = ends[ends >= step]
        end = end[(log.user[end] == log.user[end - step]) & (log.item[end] != log.item[end - step])]
        closeness = 0.4 + np.exp((log.time[end - step] - log.time[end]) / usual)
        found.append(
            (FADING**step * closeness * (0.5 + np.exp(-log.age[end] / 0.2)), log.item[end - step], log.item[end])
        )
    weights, before, after = map(np.concatenate, zip(*found, strict=True))
    return sp.csr_array((weights.astype(np.float32), (before, after)), (items, items))
