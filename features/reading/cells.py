"""Turning a column, of text or of any Arrow type, into text, numbers, flags or splits."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.core.dataset import SPLITS, TEST, TRAIN, VALIDATION

MISSING = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "(null)", "none", "<na>", "\\n", "__hive_default_partition__"]
NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
YES = "true t yes y 1 1.0 like liked up trust trusted friend friends follow following accepted confirmed active"
NO = (
    "false f no n 0 0.0 -1 -1.0 dislike disliked down distrust distrusted foe enemy block blocked mute muted"
    " unfollow unfollowed unfriend pending requested rejected declined removed deleted inactive"
)
SPLIT_NAMES = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST}
SPLIT_NAMES |= dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION)
matches, rewrite = pc.match_substring_regex, pc.replace_substring_regex


class Raw(NamedTuple):
    """Some rows of a file or frame, with all its columns as they are stored."""

    names: list[str]  # none if there is no header
    columns: list[pa.Array]
    lines: np.ndarray
    where: str  # the place of the names
    end: int  # the lines or rows so far, empty ones included
    declared: bool = True  # the container has types, so its text was meant as text
    sparse: bool = False  # it leaves out a column that has no values, as JSON does


class BadCell(Exception):
    """Holds a position in a column, and the fault there. The caller knows the file, the line and the column's name."""


def refuse(wrong: pa.Array, values: pa.Array, cause: str) -> None:
    """Raise for the first wrong cell, whose value replaces the {} in `cause`."""
    if wrong.true_count:
        position = pc.index(wrong, True).as_py()
        raise BadCell(position, cause.replace("{}", repr(str(values[position].as_py())[:60])))


def some(values: pa.Array, pattern: str) -> bool:
    return matches(values, pattern).true_count > 0


def every(values: pa.Array, pattern: str) -> bool:
    return not any(matches(part, pattern).false_count for part in (values[:50], values))  # the first few often tell


def only_digits(values: pa.Array) -> bool:
    """Most columns of most logs are, and need no patterns."""
    return values.type == pa.string() and pc.ascii_is_decimal(values).true_count == len(values)


def text(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):  # pandas turns whole numbers into floats when one is missing
        values = pc.if_else(pc.is_nan(values), None, values)
        whole = pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), 2.0**63))
        values = pc.if_else(whole, values.cast(pa.int64(), safe=False).cast(pa.string()), values.cast(pa.string()))
    elif values.type == pa.uuid():
        values = pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    return values if only_digits(values := values.cast(pa.string())) else pc.utf8_trim_whitespace(values).fill_null("")


def present(values: pa.Array) -> pa.Array:
    """Text, with null for an empty cell and for the words that databases, R and pandas write in its place."""
    if only_digits(values := text(values)):
        return values
    return pc.if_else(pc.is_in(pc.ascii_lower(values), pa.array(MISSING)), None, values)


def distinct(values: pa.Array) -> pa.Array:
    """The different values that are present, to judge a column by. There are none in lists, or in bytes."""
    try:
        return present(pc.unique(values)).drop_null()
    except pa.ArrowException:
        return pa.array([], pa.string())


def numbers(values: pa.Array, large: bool = False) -> pa.Array:
    """Finite float64, and null where there is none. If they may be `large`, 1.250 beside 12 and 950 is in doubt."""
    doubt, grouped = "{} may hold a decimal mark or a thousands mark; write numbers as 1234.5", r"^[-+]?[1-9]\d{0,2}"
    large = large and values.type == pa.string() and some(values, r"^\d+$")
    if large and every(present(values), rf"^\d{{1,3}}$|{grouped}\.\d{{3}}$"):
        refuse(pc.match_substring(values, "."), values, doubt)
    try:
        result = values.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        written = present(values)
        # 4,5 has a decimal comma. 1,234 has one only if its neighbours do, and beside those 1.234 is in doubt.
        decimal = pc.and_not(matches(written, r"^[-+]?\d*,\d+$"), matches(written, grouped + r",\d{3}$")).true_count
        refuse(matches(written, grouped + (r"\.\d{3}$" if decimal else r",\d{3}$")), values, doubt)
        written = pc.replace_substring(pc.replace_substring(written, ",", "."), "−", "-")
        refuse(pc.invert(matches(written, NUMBER)), values, "{} is not a number")
        result = written.cast(pa.float64())
    refuse(pc.is_inf(result), values, "{} is infinite")
    return pc.if_else(pc.is_nan(result), None, result)


def flags(values: pa.Array) -> pa.Array:
    found = pc.index_in(words := pc.ascii_lower(present(values)), pa.array(f"{YES} {NO}".split()))
    refuse(pc.and_(found.is_null(), words.is_valid()), values, "{} is neither true nor false")
    return pc.less(found, len(YES.split()))


def splits(values: pa.Array) -> pa.Array:
    found = pc.index_in(pc.ascii_lower(values := text(values)), pa.array(list(SPLIT_NAMES)))
    refuse(found.is_null(), values, f"{{}} is not one of {', '.join(SPLITS)}")
    return pa.array(list(SPLIT_NAMES.values()), pa.int8()).take(found)
