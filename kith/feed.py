"""Answering any number of `feed` requests in a few calls of the signature, with little padding."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kith.errors import BadRequest
from kith.requests import FIELDS, NOT_GIVEN, FeedRequest

MAX_ROWS = 1024  # in one call
MAX_CELLS = 1 << 17  # rows × the size of the largest request, in one call
FREE_CELLS = 1 << 13  # so many cost less than another call would, however many of them are padding
PADDING_SCORE = -1e30  # as in the graph

Arrays = dict[str, np.ndarray]
Run = Callable[[Arrays], Arrays]


def answer(run: Run, requests: Sequence[FeedRequest]) -> Arrays:
    """The signature's outputs, in the order of `requests` and as wide as their largest `k`.

    Args:
        run: Calls the signature, and raises `BadRequest` if the graph refuses its inputs.
        requests: Checked requests.

    Raises:
        BadRequest: With the row that the graph refused.
    """
    calls = list(_calls(requests))
    if len(calls) == 1:
        return _call(run, requests, calls[0])
    width = max(request.k for request in requests)
    outputs: Arrays = {}
    for rows in calls:
        for name, part in _call(run, requests, rows).items():
            if part.ndim == 1:
                if name not in outputs:
                    outputs[name] = np.empty(len(requests), part.dtype)
                outputs[name][rows] = part
            else:
                if name not in outputs:
                    padding = b"" if part.dtype == object else PADDING_SCORE
                    outputs[name] = np.full((len(requests), width, *part.shape[2:]), padding, part.dtype)
                outputs[name][rows, : part.shape[1]] = part
    return outputs


def to_arrays(requests: Sequence[FeedRequest]) -> Arrays:
    """The signature's inputs. Each list is padded to the longest of its kind."""
    columns = {name: [getattr(request, name) for request in requests] for name in FIELDS}
    arrays = {name: _padded(columns[name], b"", object) for name in ("history", "friends", "exclude", "where")}
    for name, padding, dtype in (("times", NOT_GIVEN, np.float64), ("events", b"", object)):
        width = arrays["history"].shape[1] if any(columns[name]) else 0
        arrays[name] = _padded(columns[name], padding, dtype, width)
    scalars = {"user": object, "now": np.float64, "k": np.int32, "repeats": np.bool_, "diversity": np.float32}
    return arrays | {name: np.array(columns[name], dtype) for name, dtype in scalars.items()}


def _calls(requests: Sequence[FeedRequest]) -> Iterator[list[int]]:
    """The rows of each call, in order. They have one `k`, and sizes so alike that at most half of a call is padding."""
    rows: list[int] = []
    filled = 0
    for k, size, row in sorted((request.k, request.size, row) for row, request in enumerate(requests)):
        room = min(MAX_CELLS, max(FREE_CELLS, 2 * (filled + size)))
        if rows and (k != requests[rows[0]].k or len(rows) == MAX_ROWS or (len(rows) + 1) * size > room):
            yield sorted(rows)
            rows, filled = [], 0
        rows.append(row)
        filled += size
    yield sorted(rows)


def _call(run: Run, requests: Sequence[FeedRequest], rows: list[int]) -> Arrays:
    try:
        return run(to_arrays([requests[row] for row in rows]))
    except BadRequest as error:
        if len(rows) == 1:
            raise BadRequest(error.cause, rows[0]) from None
        for row in rows:  # the graph does not say which row it refused
            _call(run, requests, [row])
        raise


def _padded(rows: list[list[Any]], padding: Any, dtype: Any, width: int | None = None) -> np.ndarray:
    array = np.full((len(rows), max(map(len, rows), default=0) if width is None else width), padding, dtype)
    for place, row in enumerate(rows):
        if row:
            array[place, : len(row)] = row
    return array
