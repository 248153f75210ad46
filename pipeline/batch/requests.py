"""Reading `feed` requests from a JSON Lines file, a frame or a list, as blocks of checked requests."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from features.core.errors import KithError
from features.reading import locate, match
from features.reading.files import opened
from features.reading.text import Lines
from kith.errors import BadRequest
from kith.requests import FIELDS, FeedChecker, FeedRequest

type Requests = str | os.PathLike[str] | pd.DataFrame | Iterable[Mapping[str, Any]]

BLOCK_REQUESTS = 8192
BLOCK_ENTRIES = 1 << 20  # of the requests' lists and their answers
IDS = pa.list_(pa.binary())
COLUMNS = {
    **dict.fromkeys(("history", "events", "friends", "exclude", "where"), IDS),
    "user": pa.binary(),
    "times": pa.list_(pa.float64()),
    "now": pa.float64(),
    "k": pa.int32(),
    "repeats": pa.bool_(),
    "diversity": pa.float64(),
}


@dataclass(frozen=True)
class Origin:
    """Where requests come from: the path of a file, or None for a frame or a list."""

    path: str | None

    @classmethod
    def of(cls, requests: Requests) -> Origin:
        if isinstance(requests, Mapping) or not isinstance(requests, Iterable | os.PathLike):
            raise KithError("`requests` must be a file, a frame or a list of dictionaries")
        if not isinstance(requests, str | os.PathLike):
            return cls(None)
        path, *others = match(requests)
        if others:
            raise KithError(f"--requests {requests} names {len(others) + 1} files; name one, as its lines are numbered")
        return cls(path)

    def refusal(self, number: int, cause: str) -> KithError:
        return KithError(f"{locate(self.path, number) if self.path else f'request {number}'}: {cause}")


def request_blocks(requests: Requests, origin: Origin, encoding: str, checker: FeedChecker) -> Iterator[pa.Table]:
    """Tables of the fields of `FeedRequest` and `request`, which counts lines or rows from 1."""
    if origin.path:
        numbered = _lines(origin.path, origin, encoding)
    else:
        numbered = enumerate(_rows(requests) if isinstance(requests, pd.DataFrame) else requests, 1)  # type: ignore[arg-type]
    block: dict[int, FeedRequest] = {}
    entries = 0
    for number, fields in numbered:
        if len(block) == BLOCK_REQUESTS or entries >= BLOCK_ENTRIES:
            yield _to_table(block)
            block, entries = {}, 0
        try:
            block[number] = request = checker.check(fields)
        except BadRequest as error:
            raise origin.refusal(number, error.cause) from None
        entries += request.size + request.k
    if not block:
        raise KithError(f"{origin.path or '`requests`'} holds no requests")
    yield _to_table(block)


def from_table(block: pa.Table) -> list[FeedRequest]:
    return list(map(FeedRequest, *(block[name].to_pylist() for name in FeedRequest._fields), strict=True))


def _to_table(block: dict[int, FeedRequest]) -> pa.Table:
    columns = zip(FeedRequest._fields, zip(*block.values(), strict=True), strict=True)
    return pa.table({"request": list(block)} | {name: pa.array(values, COLUMNS[name]) for name, values in columns})


def _lines(path: str, origin: Origin, encoding: str) -> Iterator[tuple[int, Any]]:
    """A blank line is counted, and asks nothing."""
    with opened(path, path) as stream, Lines(stream, path, encoding) as text:
        for first, chunk in text.chunks():
            for number, line in enumerate(chunk.split("\n"), first):
                if line.strip():
                    yield number, _parsed(line, number, origin)


def _parsed(line: str, number: int, origin: Origin) -> Any:
    """Unlike orjson, this parser keeps every digit of a long id, and lets NaN through to be refused by its field."""
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg}, at column {error.colno}" if isinstance(error, json.JSONDecodeError) else str(error)
        raise origin.refusal(number, f"not valid JSON ({cause}); write one JSON object on each line") from None


def _rows(frame: pd.DataFrame) -> Iterator[dict[Any, Any]]:
    """An empty cell leaves its field out. An index that is named for a field counts as a column."""
    if levels := [name for name in frame.index.names if name in FIELDS and name not in frame.columns]:
        frame = frame.reset_index(levels)
    for (_, *cells), empty in zip(frame.itertuples(name=None), frame.isna().to_numpy(), strict=True):
        yield {name: None if missing else cell for name, cell, missing in zip(frame.columns, cells, empty, strict=True)}
