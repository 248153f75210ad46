"""Checking requests, and filling in the defaults of those for `feed`.

The client, the REST server, `Export` and the batch job all use this module, so they take and refuse the same requests.
"""

import base64
import difflib
import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from kith.errors import BadRequest
from kith.limits import MAX_ID_BYTES, MAX_K, MAX_LIST

FEED, REASONS = "feed", "reasons"
FEED_SIGNATURES = (FEED, REASONS)  # those that take a `FeedRequest`
FIRST_FORMAT_WITH_FEED = 2
FIRST_FORMAT_WITH_CATALOGUE = 3  # and with `where`, `diversity`, `reasons`, `people` and `audience`
DEFAULT_K = 20
NOT_GIVEN = -1.0  # for a time; any negative number means the same
MAX_SECONDS = 1e11  # the year 5138; as milliseconds it is 1973
EXACT_FLOATS = 2**53


class FeedRequest(NamedTuple):
    """One checked request, without padding. `times` and `events` are empty or as long as `history`."""

    user: bytes
    history: list[bytes]
    times: list[float]
    events: list[bytes]
    friends: list[bytes]
    exclude: list[bytes]
    where: list[bytes]
    now: float
    k: int
    repeats: bool
    diversity: float

    @property
    def size(self) -> int:
        """The entries of its lists, where an event counts once."""
        return len(self.history) + len(self.friends) + len(self.exclude) + len(self.where)


FIELDS = frozenset(FeedRequest._fields)


class FeedChecker:
    """Makes `FeedRequest`s for one export. A field that is left out, or is null, gets its default.

    Args:
        metadata: The export's `kith.json`, or None to leave the event types for a server to check.
        numbers: Whether a whole number may stand for an id. TF Serving's protocol does not allow that.
        k: For requests that have none.
    """

    def __init__(self, metadata: Mapping[str, Any] | None, numbers: bool, k: int = DEFAULT_K) -> None:
        if metadata and metadata["format"] < FIRST_FORMAT_WITH_FEED:
            raise too_old(f"'{FEED}' signature")
        self._types, self._numbers, self._k = (metadata or {}).get("event_types", []), numbers, k
        self._any_type = metadata is None
        self._has_catalogue = metadata is None or metadata["format"] >= FIRST_FORMAT_WITH_CATALOGUE
        self._exact_types = {name.encode() for name in ("", *self._types)}

    def rows(self, requests: Iterable[Any]) -> list[FeedRequest]:
        """Check requests that are each a mapping of fields."""
        checked: list[FeedRequest] = []
        try:
            for request in requests:
                checked.append(self.check(request))
        except BadRequest as error:
            raise BadRequest(error.cause, len(checked)) from None
        return checked

    def check(self, request: Any) -> FeedRequest:
        if not isinstance(request, Mapping):
            raise BadRequest(f"a request must be an object of fields; got {reprlib.repr(request)}")
        _check_names(request)
        given = {name: _plain(value) for name, value in request.items() if value is not None}
        history = self._texts("history", given)
        times = [_seconds("times", value) for value in _entries("times", given.get("times"))]
        events = [self._event_type(name) for name in self._texts("events", given)]
        for name, values in (("times", times), ("events", events)):
            if values and len(values) != len(history):
                raise BadRequest(f"'{name}' has {len(values):,} entries and 'history' has {len(history):,}")
        if b"" in history:
            times = [time for time, item in zip(times, history, strict=False) if item]
            events = [event for event, item in zip(events, history, strict=False) if item]
        checked = FeedRequest(
            user=checked_id("user", given.get("user", ""), self._numbers),
            history=_unpadded(history),
            times=times,
            events=events,
            friends=_unpadded(self._texts("friends", given)),
            exclude=_unpadded(self._texts("exclude", given)),
            where=_unpadded([_condition(value) for value in _entries("where", given.get("where"))]),
            now=_seconds("now", given.get("now")),
            k=checked_k(given.get("k", self._k), self._numbers),
            repeats=_repeats(given.get("repeats", False)),
            diversity=_diversity(given.get("diversity", 0.0)),
        )
        if (checked.where or checked.diversity) and not self._has_catalogue:
            raise too_old("`where` or `diversity`")
        return checked

    def _texts(self, name: str, given: dict[str, Any]) -> list[bytes]:
        return checked_ids(name, given.get(name), self._numbers)

    def _event_type(self, name: bytes) -> bytes:
        if self._any_type or name in self._exact_types:
            return name
        text = name.decode(errors="replace")
        if text.strip().lower() in self._types:
            return text.strip().lower().encode()
        known = f"the model knows {', '.join(self._types)}" if self._types else "the model's data has no event types"
        raise BadRequest(f"'events' has the unknown type {reprlib.repr(text)}; {known}")


def too_old(feature: str) -> BadRequest:
    return BadRequest(
        f"this export was written by an earlier Kith and has no {feature}; "
        "train again, or repeat the train command with --resume, to export it again"
    )


def by_row(columns: Any) -> list[dict[str, Any]]:
    """Fields that each have one entry a row, as one mapping a row."""
    if not isinstance(columns, Mapping) or not columns:
        raise BadRequest(f"the inputs must name at least one field; got {reprlib.repr(columns)}")
    _check_names(columns)
    columns = {name: _plain(column) for name, column in columns.items()}
    for name, column in columns.items():
        if not isinstance(column, list | tuple):
            raise BadRequest(f"'{name}' must be a list with one entry a row; got {reprlib.repr(column)}")
    if len(set(map(len, columns.values()))) > 1:
        lengths = ", ".join(f"'{name}' has {len(column):,}" for name, column in columns.items())
        raise BadRequest(f"every input must have the same number of rows, but {lengths}")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def checked_id(field: str, value: Any, numbers: bool = False) -> bytes:
    """An id, from text, bytes or TF Serving's `{"b64": ...}`, and with `numbers` from a whole number too."""
    if isinstance(value, str):
        try:
            raw = value.encode()
        except UnicodeEncodeError:
            raise BadRequest(f"'{field}' is not valid Unicode: {reprlib.repr(value)}") from None
    elif isinstance(value, bytes):
        raw = value
    elif isinstance(value, dict) and value.keys() == {"b64"}:
        try:
            raw = base64.b64decode(value["b64"], validate=True)
        except TypeError, ValueError:
            raise BadRequest(f"'{field}' is not valid base64: {reprlib.repr(value)}") from None
    elif numbers and (number := _whole(value)) is not None:
        raw = b"%d" % number
    else:
        kinds = "strings or whole numbers" if numbers else "strings"
        raise BadRequest(f"values of '{field}' must be {kinds}; got {reprlib.repr(value)}")
    if len(raw) > MAX_ID_BYTES:
        raise BadRequest(f"a value of '{field}' has {len(raw):,} bytes, over the limit of {MAX_ID_BYTES:,}")
    return raw


def checked_ids(field: str, values: Any, numbers: bool) -> list[bytes]:
    return [checked_id(field, value, numbers) for value in _entries(field, values)]


def checked_k(value: Any, floats: bool = False) -> int:
    """`floats` allows 5.0, as pandas writes a column of whole numbers that has gaps."""
    k = _whole(value) if floats else value
    if type(k) is not int or not 0 <= k <= MAX_K:
        raise BadRequest(f"'k' must be a whole number from 0 to {MAX_K:,}; got {reprlib.repr(value)}")
    return k


def _check_names(fields: Mapping[Any, Any]) -> None:
    for name in fields:
        if name not in FIELDS:
            close = difflib.get_close_matches(str(name)[:40].lower(), FIELDS, 1)
            advice = f"did you mean '{close[0]}'?" if close else f"the fields are {', '.join(FeedRequest._fields)}"
            raise BadRequest(f"unknown field {reprlib.repr(name)}; {advice}")


def _plain(value: Any) -> Any:
    """NumPy's and pandas's arrays and numbers as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def _whole(value: Any) -> int | None:
    """A float counts only while it is too small to have lost digits."""
    value = _plain(value)
    if type(value) is float and value.is_integer() and abs(value) < EXACT_FLOATS:
        return int(value)
    return value if type(value) is int else None


def _entries(name: str, values: Any) -> Sequence[Any]:
    if values is None:
        return ()
    if not isinstance(values, list | tuple):
        raise BadRequest(f"'{name}' must be a list; got {reprlib.repr(values)}")
    if len(values) > MAX_LIST:
        raise BadRequest(f"'{name}' has {len(values):,} entries, over the limit of {MAX_LIST:,}")
    return values


def _seconds(name: str, value: Any) -> float:
    if type(value) not in (int, float):
        if value is None:
            return NOT_GIVEN
        if type(value := _plain(value)) not in (int, float):
            raise BadRequest(f"'{name}' takes numbers of seconds since 1970; got {reprlib.repr(value)}")
    if not -math.inf < value < math.inf:
        raise BadRequest(f"'{name}' has {value}, which is not a finite number")
    if value >= MAX_SECONDS:
        raise BadRequest(f"'{name}' has {reprlib.repr(value)}, which looks like milliseconds; give seconds since 1970")
    return float(value) if value >= 0 else NOT_GIVEN


def _condition(value: Any) -> bytes:
    if not isinstance(value, str | bytes | dict):
        raise BadRequest(f"'where' takes conditions such as \"category=shoes\"; got {reprlib.repr(value)}")
    return checked_id("where", value)


def _repeats(value: Any) -> bool:
    if type(value) is not bool:
        raise BadRequest(f"'repeats' must be true or false; got {reprlib.repr(value)}")
    return value


def _diversity(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise BadRequest(f"'diversity' must be a number from 0 to 1; got {reprlib.repr(value)}")
    return float(value)


def _unpadded(values: list[bytes]) -> list[bytes]:
    return [value for value in values if value] if b"" in values else values
