"""Turning a column of times into seconds since 1970. Its form follows from `traits` of the whole input."""

import contextlib
import datetime
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from features.reading import cells
from features.reading.options import ReadOptions

SERIAL_1970, SERIAL_1990, SERIAL_2050 = 25_569, 32_874, 54_789  # a spreadsheet counts days
LAST_YEAR = datetime.date.today().year + 1  # that a short year may stand for, as a log is of the past
RECENT = "|".join(f"{year % 100:02}" for year in range(2000, LAST_YEAR + 1))
ERAS = np.outer(1000.0 ** np.arange(4), [1e8, 4.2e9]).ravel()  # 1973 to 2103, in s, ms, µs and ns
COUNT = r"^[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?$"
M, D, CLOCK = r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])", r"([01]\d|2[0-3])(?:([0-5]\d)(?:([0-5]\d)(\d{3})?)?)?"
PACKED = rf"^((?:19|20)\d\d){M}{D}(?:{CLOCK})?(?:\.0)?$"
OTHER_PACKED = rf"^(\d\d{M}{D}(\d{{6}})?|0?([1-9]|[12]\d|3[01]){D}(19|20)\d\d)$"
THREE = r"^(?P<a>\d\d?)(?P<mark>[-/. ]) ?(?P<b>\d\d?)[-/.,] ?(?P<c>\d{4}|\d\d)(?:,|\b)(?P<rest>.*)$"
ORDERS = {"day": (2, 1, 0), "month": (2, 0, 1), "year": (0, 1, 2)}  # where the year, month and day stand
# pandas would complete "10:30", "March" or "now" from the clock.
WHOLE_DATE = (
    r"(?i)^\d{4}[-/.](0?\d|1[0-2])[-/.]\d|^\d{8}|\d[-\w ]*[a-z]{3}\w*[-., ]+\d{4}|[a-z]{3}\w*\.? +\d\w*,? .*\d\d"
)
REWRITES = {
    r"(?:GMT|UTC) ?([-+]\d)": r"\1",  # pandas would reverse the sign of GMT+2
    r"([-+]\d\d:?\d\d|Z) ?(\[.*\]|\(.*\)|[A-Z]{3,4})$": r"\1",  # the offset says all
    r"^\[?(\d\d)/(\w{3})/(\d{4}):([^\]]*)\]?$": r"\1 \2 \3 \4",  # web servers
    r" (\d\d?)\.(\d\d)\.(\d\d)\b": r" \1:\2:\3",  # Oracle
    r"^(?:\w+, )?(\d\d?)[- ]([A-Za-z]{3,9})[- ](69|[7-9]\d)\b": r"\1 \2 19\3",
    rf"^(?:\w+, )?(\d\d?)[- ]([A-Za-z]{{3,9}})[- ]({RECENT})\b": r"\1 \2 20\3",
}
ZONE = r" \[?(?P<zone>[A-Z][A-Za-z]+/[-+\w/]+|[A-Z]{1,3}[DSE]T|MSK|HKT|SGT)\b\]?"
HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "WET": 0, "WEST": 1, "CET": 1}
HOURS |= {"CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}


def traits(values: pa.Array, options: ReadOptions) -> set[str]:
    if pa.types.is_temporal(values.type):
        return set()
    written = _written(cells.distinct(values))
    digits = written.filter(pc.match_substring_regex(written, COUNT))
    counts = cells.numbers(digits).to_numpy()
    found = {f"era {era}": True for era in np.unique(np.searchsorted(ERAS, counts[counts > 0], side="right"))}
    found |= {"not serial": not np.all((counts > SERIAL_1990) & (counts < SERIAL_2050))}
    digits = digits.filter(counts > 0)  # 0 and -1 stand for no time
    found |= {"not packed": not cells.every(digits, PACKED), "not other": not cells.every(digits, OTHER_PACKED)}
    if options.time_format not in (None, "count"):  # the other file's times may have a form of their own
        found["formatted"] = _parsed(written[:1000], options.time_format).is_valid().true_count > 0
    if len(three := pc.extract_regex(written, THREE).drop_null()):
        found |= {f"not {order}": _year_first(three, order).null_count > 0 for order in ORDERS}
        found |= {"not dotted": not cells.every(three.field("mark"), r"\.")}
    return {trait for trait, holds in found.items() if holds}


def read(values: pa.Array, known: set[str], options: ReadOptions) -> pa.Array:
    if pa.types.is_temporal(values.type):
        return _seconds(values)
    values = _written(values)
    stated = options.time_format == "count"
    if "formatted" in known:
        result = _parsed(values, options.time_format)
    else:
        counted, dated = pc.match_substring_regex(values, COUNT), values
        if counted.true_count and "not packed" not in known and not stated:
            dated = pc.replace_substring_regex(values, PACKED, r"\1-\2-\3T\4:\5:\6.\7")
            for pattern, filled in ((r"T:", "T00:"), ("::", ":00:"), (r":\.", ":00."), (r"\.$", "")):
                dated = pc.replace_substring_regex(dated, pattern, filled)
            dated = pc.if_else(counted, dated, values)
            counted = pc.match_substring_regex(dated, COUNT)
        elif "not other" not in known and not stated:
            cause = "{} may be a date or a count; say which, as in --time-format %y%m%d, %d%m%Y or count"
            cells.refuse(counted, values, cause)
        result = _counts(cells.numbers(pc.if_else(counted, dated, None)), known, stated)
        result = pc.coalesce(result, _dates(pc.if_else(counted, None, dated), known, options.day_first))
    cause = "{} is not a time; write it as 2024-01-31 18:30, or give its form, as in --time-format '%d.%m.%Y %H:%M'"
    cells.refuse(pc.and_(result.is_null(), values.is_valid()), values, cause)
    return result


def _written(values: pa.Array) -> pa.Array:
    if isinstance(values.type, pa.BaseExtensionType):  # a pandas period is stored as a count of its own unit
        raise ValueError("convert it to timestamps")
    values = cells.present(values)
    return pc.if_else(pc.starts_with(values, "0000-00-00"), None, values)  # MySQL's "no date"


def _counts(counts: pa.Array, known: set[str], stated: bool) -> pa.Array:
    if "not serial" not in known and not stated:
        return pc.round(pc.multiply(pc.subtract(counts, SERIAL_1970), 86_400))
    eras = [era for era in range(len(ERAS) + 1) if f"era {era}" in known]
    if all(era % 2 for era in eras):  # every count is a recent time in one unit or another
        return pc.divide(counts, 1000.0 ** np.searchsorted(ERAS[2::2], counts.fill_null(0).to_numpy(), side="right"))
    # One unit for all keeps a counter in order.
    return pc.divide(counts, 1000.0 ** (max([era for era in eras if era % 2] or [max(*eras, 1) - 1]) // 2))


def _dates(values: pa.Array, known: set[str], day_first: bool | None) -> pa.Array:
    if (three := pc.extract_regex(values, THREE)).null_count < len(values):
        orders = [order for order in ORDERS if f"not {order}" not in known]
        if day_first is not None or ("day" in orders and "not dotted" not in known):
            orders = ["month" if day_first is False else "day"]
        if len(orders) > 1:
            cause = f"{{}} may have the {' or the '.join(orders)} first; say which with --day-first, --month-first or"
            cells.refuse(three.is_valid(), values, f"{cause}, as in --time-format %y/%m/%d")
        ordered = _year_first(three, order := (*orders, "day")[0])
        cause = f"{{}} does not fit the order of the other dates or the options ({order} first); try --time-format"
        cells.refuse(pc.and_(ordered.is_null(), three.is_valid()), values, cause)
        values = pc.coalesce(ordered, values)
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):  # Arrow reads ISO 8601, far faster than pandas
            return _seconds(pc.replace_substring(values, " UTC", "Z").cast(pa.timestamp("us", zone)))
    for pattern, replacement in REWRITES.items():
        values = pc.replace_substring_regex(values, pattern, replacement)
    zones, clocks = pc.extract_regex(values, ZONE).flatten()[0], pc.replace_substring_regex(values, ZONE, "")
    clocks = pc.if_else(pc.match_substring_regex(clocks, WHOLE_DATE), clocks, None)
    # The first value's form fits most of a file; "mixed" works out each of the others, slowly.
    forms = (
        pd.tseries.api.guess_datetime_format(each.replace("PM", "AM")) for each in clocks.drop_null()[:20].to_pylist()
    )
    result = _parsed(clocks, next((form for form in forms if form and not re.search("%d.%m", form)), "ISO8601"))
    result = pc.coalesce(result, _parsed(pc.if_else(result.is_null(), clocks, None), "mixed"))
    for name in pc.unique(zones.drop_null()).to_pylist():
        there, zone = pc.equal(zones, name).fill_null(False), f"{HOURS[name]:+03}:00" if name in HOURS else name
        clock = pc.multiply(result, 1e6).cast(pa.int64(), safe=False).cast(pa.timestamp("us"))
        try:
            moments = pc.assume_timezone(clock, zone, ambiguous="earliest", nonexistent="latest")
        except pa.ArrowInvalid:
            cause = f"{{}} has the unknown or ambiguous zone {name}; write an offset such as -06:00"
            cells.refuse(there, values, cause)
        result = pc.if_else(there, _seconds(moments), result)
    return result


def _year_first(three: pa.StructArray, order: str) -> pa.Array:
    """31/01/24 as 2024-01-31, so that no library guesses at the order. Null where the order does not fit."""
    a, _, b, c, rest = three.flatten()
    year, month, day = ((a, b, c)[at] for at in ORDERS[order])
    years = year.cast(pa.int16())
    years = pc.add(years, pc.if_else(pc.less(years, 69), 2000, pc.if_else(pc.less(years, 100), 1900, 0)))
    date = pc.binary_join_element_wise(years.cast(pa.string()), *(pc.utf8_lpad(n, 2, "0") for n in (month, day)), "-")
    size = pc.binary_length(year)
    past = pc.or_(pc.equal(size, 4), pc.and_(pc.equal(size, 2), pc.less_equal(years, LAST_YEAR)))
    fits = pc.and_(past, pc.match_substring_regex(date, f"-{M}-{D}$"))
    return pc.if_else(fits, pc.binary_join_element_wise(date, rest, ""), None)


def _parsed(values: pa.Array, form: str | None) -> pa.Array:
    distinct = values.dictionary_encode()
    parsed = pd.to_datetime(distinct.dictionary.to_pandas(), utc=True, errors="coerce", format=form)
    return _seconds(pa.array(parsed)).take(distinct.indices)


def _seconds(moments: pa.Array) -> pa.Array:
    microseconds = moments.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return pc.divide(microseconds.cast(pa.float64(), safe=False), 1e6)
