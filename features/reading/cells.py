"""Turning a column, of text or of any Arrow type, into text, numbers, flags or splits."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.core.dataset import SPLITS, TEST, TRAIN, VALIDATION

MISSING = r"(?i)^(|na|#?n/a|nan|nat|null|\(null\)|none|<na>|\\n|__hive_default_partition__)$"
DECLARED_TEXT = pa.large_string()  # marks an item table's text that its container, and not inference, called text
NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
DOUBTFUL_MARK = "{} may hold a decimal mark or a thousands mark; write numbers as 1234.5"
YES = "true t yes y 1 1.0 like liked up trust trusted friend friends follow following accepted confirmed active"
NO = (
    "false f no n 0 0.0 -1 -1.0 dislike disliked down distrust distrusted foe enemy block blocked mute muted"
    " unfollow unfollowed unfriend pending requested rejected declined removed deleted inactive"
)
SPLIT_NAMES = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST}
SPLIT_NAMES |= dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION)


@dataclass(frozen=True)
class Raw:
    """Some rows of a part, with all its columns as they are stored."""

    names: list[str]
    columns: list[pa.Array]
    lines: np.ndarray
    where: str  # the place of the names
    end: int  # the lines or rows of the part so far, empty ones included
    declared: bool = True  # the container has types, so its text was meant as text
    sparse: bool = False  # it leaves out a column that has no values, as JSON does


class BadCell(Exception):
    """A fault at a position in a column. The caller knows the file, the line and the column's name."""

    def __init__(self, position: int, cause: str) -> None:
        self.position, self.cause = position, cause


def refuse(wrong: pa.Array | np.ndarray, values: pa.Array, cause: str) -> None:
    """Raise for the first wrong cell, whose value replaces the {} in `cause`."""
    if (position := pc.index(pa.array(wrong), True).as_py()) >= 0:
        raise BadCell(position, cause.replace("{}", repr(str(values[position].as_py())[:60])))


def some(values: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(values, pattern).true_count > 0


def every(values: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(values, pattern).false_count == 0


def text(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        # pandas turns whole numbers into floats when one is missing: 7.0 is the id 7, unless digits were lost.
        values = pc.if_else(pc.is_nan(values), None, values)
        whole = pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), 2.0**63))
        integers = pc.if_else(whole, values, None).cast(pa.int64())
        values = pc.coalesce(integers.cast(pa.string()), values.cast(pa.string()))
    elif values.type == pa.uuid():
        values = pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    return pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")


def present(values: pa.Array) -> pa.Array:
    """Text, with null for an empty cell and for the words that databases, R and pandas write in its place."""
    values = text(values)
    return pc.if_else(pc.match_substring_regex(values, MISSING), None, values)


def distinct(values: pa.Array) -> pa.Array:
    """The different values that are present, to judge a column by. There are none in lists, or in bytes."""
    try:
        return present(pc.unique(values)).drop_null()
    except pa.ArrowException:
        return pa.array([], pa.string())


def numbers(values: pa.Array) -> pa.Array:
    """Finite float64, and null where there is none."""
    try:
        result = values.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        written = present(values)
        # 4,5 has a decimal comma. 1,234 has one only if its neighbours do, and beside those 1.234 is in doubt.
        if (commas := pc.match_substring(written, ",")).true_count:
            grouped = pc.match_substring_regex(written, r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
            decimal = pc.and_not(pc.match_substring_regex(written, r"^[-+]?\d*,\d+$"), grouped).true_count
            doubtful = pc.and_not(grouped, commas) if decimal else pc.and_(grouped, commas)
            refuse(doubtful, values, DOUBTFUL_MARK)
        pointed = pc.replace_substring(pc.replace_substring(written, ",", "."), "−", "-")
        refuse(pc.invert(pc.match_substring_regex(pointed, NUMBER)), values, "{} is not a number")
        result = pointed.cast(pa.float64())
    refuse(pc.is_inf(result), values, "{} is infinite")
    return pc.if_else(pc.is_nan(result), None, result)


def amounts(values: pa.Array) -> pa.Array:
    """Numbers that may well pass a thousand. Beside 12 and 950, 1.250 is in doubt."""
    grouped = r"^[1-9]\d{0,2}\.\d{3}$"
    if values.type == pa.string() and some(values, r"^\d+$") and every(present(values), rf"^\d{{1,3}}$|{grouped}"):
        refuse(pc.match_substring_regex(values, grouped), values, DOUBTFUL_MARK)
    return numbers(values)


def flags(values: pa.Array) -> pa.Array:
    words = pc.ascii_lower(present(values))
    yes, no = (pc.is_in(words, pa.array(each.split())) for each in (YES, NO))
    refuse(pc.and_not(words.is_valid(), pc.or_(yes, no)), values, "{} is neither true nor false")
    return pc.if_else(words.is_valid(), yes, None)


def splits(values: pa.Array) -> pa.Array:
    found = pc.index_in(pc.ascii_lower(values := text(values)), pa.array(list(SPLIT_NAMES)))
    refuse(found.is_null(), values, f"{{}} is not one of {', '.join(SPLITS)}")
    return pa.array(list(SPLIT_NAMES.values()), pa.int8()).take(found)
