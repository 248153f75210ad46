"""Turning a column, of text or of any Arrow type, into ids, numbers or splits."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.core.dataset import SPLITS, TEST, TRAIN, VALIDATION
from features.core.limits import MAX_ID_BYTES

MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n"])
NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}


class BadCell(Exception):
    """A fault at a position in a column. The caller knows the file, the line and the column's name."""

    def __init__(self, position: int, cause: str) -> None:
        self.position, self.cause = position, cause


def refuse(wrong: pa.Array | np.ndarray, values: pa.Array, cause: str) -> None:
    """Raise for the first wrong cell, whose value replaces the {} in `cause`."""
    if (position := pc.index(pa.array(wrong), True).as_py()) >= 0:
        raise BadCell(position, cause.format(repr(str(values[position].as_py())[:60])))


def is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def text(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        # pandas turns whole numbers into floats when one is missing: 7.0 is the id 7, unless digits were lost.
        exact = 2.0 ** (np.finfo(values.type.to_pandas_dtype()).nmant + 1)
        refuse(pc.greater(pc.abs(values), exact), values, "{} is a float too large to be exact; store it as text")
        if pc.all(pc.equal(values, pc.floor(values))).as_py():
            values = values.cast(pa.int64())
        else:
            values = pc.if_else(pc.is_nan(values), None, values)
    elif values.type == pa.uuid():
        values = pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    return pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")


def ids(values: pa.Array) -> pa.Array:
    values = text(values)
    sizes = pc.binary_length(values)
    refuse(pc.equal(sizes, 0), values, "is empty")
    refuse(pc.greater(sizes, MAX_ID_BYTES), values, f"{{}}... is longer than {MAX_ID_BYTES:,} bytes")
    return values


def present(values: pa.Array) -> pa.Array:
    """Text, with null for an empty cell and for the words that databases, R and pandas write in its place."""
    values = text(values)
    return pc.if_else(pc.is_in(pc.ascii_lower(values), MISSING), None, values)


def numbers(values: pa.Array) -> pa.Array:
    """Finite float64, and null where there is none."""
    try:
        result = values.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        result = _written_numbers(present(values))
    refuse(pc.is_inf(result), values, "{} is infinite")
    return pc.if_else(pc.is_nan(result), None, result)


def _written_numbers(values: pa.Array) -> pa.Array:
    # 4,5 has a decimal comma. 1,234 has one only if its neighbours do, and beside those 1.234 is in doubt.
    commas = pc.match_substring(values, ",")
    if pc.any(commas).as_py():
        grouped = pc.match_substring_regex(values, r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
        decimal = pc.any(pc.and_not(pc.match_substring_regex(values, r"^[-+]?\d*,\d+$"), grouped)).as_py()
        doubtful = pc.and_not(grouped, commas) if decimal else pc.and_(grouped, commas)
        refuse(doubtful, values, "{} may hold a decimal mark or a thousands mark; write numbers as 1234.5")
    pointed = pc.replace_substring(pc.replace_substring(values, ",", "."), "−", "-")
    refuse(pc.invert(pc.match_substring_regex(pointed, NUMBER)), values, "{} is not a number")
    return pointed.cast(pa.float64())


def given_numbers(values: pa.Array) -> pa.Array:
    result = numbers(values)
    refuse(result.is_null(), values, "is empty")
    return result


def counts(values: pa.Array) -> pa.Array:
    result = numbers(values)
    refuse(pc.less(result, 0), values, "{} is negative")
    return result


def flags(values: pa.Array) -> pa.Array:
    words = pc.ascii_lower(present(values))
    yes, no = (pc.is_in(words, pa.array(each.split())) for each in ("true t yes y 1 1.0", "false f no n 0 0.0"))
    refuse(pc.and_not(words.is_valid(), pc.or_(yes, no)), values, "{} is neither true nor false")
    return pc.if_else(words.is_valid(), yes, None)


def splits(values: pa.Array) -> pa.Array:
    values = text(values)
    found = pc.index_in(pc.ascii_lower(values), pa.array(list(SPLIT_NAMES)))
    refuse(found.is_null(), values, f"{{}} is not one of {', '.join(SPLITS)}")
    return pa.array(list(SPLIT_NAMES.values()), pa.int8()).take(found)
