"""Turning a column of times into seconds since 1970. Its form follows from the `traits` of the whole input."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from features.reading import cells
from features.reading.options import ReadOptions

SERIAL_1970, SERIAL_1990, SERIAL_2050 = 25_569, 32_874, 54_789  # a spreadsheet counts days
ERAS = np.outer(1000.0 ** np.arange(4), [1e8, 4.2e9]).ravel()  # 1973 to 2103, in s, ms, µs and ns
COUNT = r"^[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?$"
MM, DD = r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
PACKED = rf"^(19|20)\d\d{MM}{DD}(([01]\d|2[0-3])([0-5]\d([0-5]\d(\d{{3}})?)?)?)?(\.0)?$"
OTHER_PACKED = rf"^(\d\d{MM}{DD}(\d{{6}})?|[029]\d{MM}{DD}\d{{4}}|0?([1-9]|[12]\d|3[01]){DD}(19|20)\d\d|20\d\d{MM})$"
M, D, Y, GAP = MM.replace("0", "0?", 1), DD.replace("0", "0?", 1), r"(\d{4}|\d\d)", "[-/., ] ?"
UNORDERED = r"^(?P<first>\d\d?)(?P<mark>[-/. ]) ?\d\d?[-/.,] ?(?P<last>\d{4}|\d\d)\b"
ORDERS = {  # how each is written, and its year, month and day
    "day": (rf"^{D}{GAP}{M}{GAP}{Y}\b,?", r"\3-\2-\1"),
    "month": (rf"^{M}{GAP}{D}{GAP}{Y}\b,?", r"\3-\1-\2"),
    "year": (rf"^(\d\d){GAP}{M}{GAP}{D}\b,?", r"\1-\2-\3"),
}
REWRITES = {
    r"([^/])(?:GMT|UTC) ?([-+]\d)": r"\1\2",  # pandas would reverse the sign of GMT+2
    r"([-+]\d\d:?\d\d|Z) ?(\[.*\]|\(.*\)|[A-Z]{3,4})$": r"\1",  # the offset says all
    r"^\[?(\d\d)/?([A-Za-z]{3})/?(\d+)(?::([^\]]*))?\]?$": r"\1 \2 \3 \4",  # web servers and SAS
    r"[- ](\d\d?)\.(\d\d)\.(\d\d)\b": r" \1:\2:\3",  # Oracle and Db2
    # pandas would take the century of a short year from the clock.
    r"^(?:\w+, )?(\d\d?)[- /]([A-Za-z]{3,9})[- /](\d\d)\b": r"\3-\2-\1",
    r"^([A-Za-z]{3,9})\.?[- ](\d\d?),?[- ](\d\d)(,? .*|)$": r"\3-\1-\2\4",
    r"^((69|[7-9]\d)-\w+-\d\d?)\b": r"19\1",
    r"^(\d\d-\w+-\d\d?)\b": r"20\1",
}
# pandas would complete "10:30", "March" or "now" from the clock.
WHOLE_DATE = r"(?i)^\d{4}[-/.](0?\d|1[0-2]|[a-z]+)[-/.]\d|^\d{8}|(\d.*[a-z]{3}|[a-z]{3}.*\d).*\b\d{4}\b"
ZONE = r" \[?(?P<zone>[A-Z][A-Za-z]+/[-+\w/]+|[A-Z]{1,3}[DSE]T|MSK|HKT|SGT)\b\]?"
HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "WET": 0, "WEST": 1, "CET": 1}
HOURS |= {"CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}


def traits(values: pa.Array, options: ReadOptions) -> dict[str, bool]:
    """What these times show, such as "not serial". A trait holds for an input if it holds for any block."""
    if pa.types.is_temporal(values.type):
        return {}
    written, counted = _written(values)
    if (
        options.time_format not in (None, "count")
        and _parsed(written.drop_null()[:99], options.time_format).drop_null()
    ):
        return {"formatted": True}  # if none fits, it is the form of another file's times
    counts = cells.numbers(digits := written.filter(counted)).to_numpy()
    digits, counts = digits.filter(counts > 0), counts[counts > 0]  # 0 and -1 stand for no time
    found = {f"era {era}": bool(count) for era, count in enumerate(np.bincount(np.searchsorted(ERAS, counts, "right")))}
    found["not serial"] = not np.all((counts > SERIAL_1990) & (counts < SERIAL_2050))
    found |= {"not packed": not cells.every(digits, PACKED), "not other": not cells.every(digits, OTHER_PACKED)}
    dates = (dates := written.filter(pc.invert(counted))).filter(cells.matches(dates, UNORDERED))
    for name, field in zip(("first", "mark", "last"), pc.extract_regex(dates, UNORDERED).flatten(), strict=True):
        found |= {f"{name} {value}": True for value in pc.unique(field).to_pylist()}
    return found | {f"not {order}": not cells.every(dates, pattern) for order, (pattern, _) in ORDERS.items()}


def read(values: pa.Array, known: set[str], options: ReadOptions) -> pa.Array:
    if pa.types.is_temporal(values.type):
        return _seconds(values)
    (written, counted), stated = _written(values), options.time_format == "count"
    if "formatted" in known:
        result = _parsed(written, options.time_format)
    else:
        if counted.true_count and "not packed" not in known and not stated:
            padded = pc.utf8_rpad(pc.replace_substring(written, ".0", ""), 17, "0")
            dates = cells.rewrite(padded, r"^(\d{4})(..)(..)(..)(..)(..)", r"\1-\2-\3T\4:\5:\6.")
            written, counted = _written(pc.if_else(cells.matches(written, PACKED), dates, written))
        elif "not other" not in known and not stated:
            cause = "{} may be a date or a count; say which, as in --time-format %y%m%d, %d%m%Y or count"
            cells.refuse(pc.and_(counted, cells.matches(written, OTHER_PACKED)), values, cause)
        result = _counts(cells.numbers(pc.if_else(counted, written, None)), known, stated)
        if counted.false_count:
            result = pc.coalesce(result, _dates(_year_first(pc.if_else(counted, None, written), known, options)))
    cause = "{} is not a time; write it as 2024-01-31 18:30, or give its form, as in --time-format '%d.%m.%Y %H:%M'"
    cells.refuse(pc.and_(result.is_null(), written.is_valid()), values, cause)
    return result


def _written(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The times as text, and which of them are numbers."""
    if isinstance(values.type, pa.BaseExtensionType):  # a pandas period is stored as a count of its own unit
        raise ValueError("convert it to timestamps")
    if cells.only_digits(values := cells.present(values)):
        return values, values.is_valid()
    values = pc.if_else(pc.starts_with(values, "0000-00-00"), None, values)  # MySQL's "no date"
    return values, cells.matches(values, COUNT)


def _counts(counts: pa.Array, known: set[str], stated: bool) -> pa.Array:
    if "not serial" not in known and not stated:
        days = pc.round(pc.multiply(pc.subtract(counts, SERIAL_1970), 86_400))
        return pc.if_else(pc.greater(counts, 0), days, counts)
    eras = [era for era in range(len(ERAS) + 1) if f"era {era}" in known]
    if len(eras) > 1 and all(era % 2 for era in eras):  # every count is a recent time, in one unit or another
        return pc.divide(counts, 1000.0 ** np.searchsorted(ERAS[2::2], counts.fill_null(0).to_numpy(), side="right"))
    # One unit for all keeps a counter in order.
    return pc.divide(counts, 1000.0 ** (max([era for era in eras if era % 2] or [max([*eras, 1]) - 1]) // 2))


def _year_first(values: pa.Array, known: set[str], options: ReadOptions) -> pa.Array:
    """31/01/24 as 24-01-31, so that no library guesses at the order."""
    firsts, marks, lasts = (sum(each.startswith(name) for each in known) for name in ("first", "mark", "last"))
    if not marks:
        return values
    orders = [order for order in ORDERS if f"not {order}" not in known]
    if orders[1:] and firsts >= lasts + ("mark -" in known):  # a log has fewer years than days
        orders = [order for order in orders if order != "year"]
    if options.day_first is not None or (orders == ["day", "month"] and marks == 1 and "mark ." in known):
        orders = ["month" if options.day_first is False else "day"]
    unordered, order = cells.matches(values, UNORDERED), (*orders, "day")[0]
    if orders[1:]:
        advice = "say which with --day-first, --month-first or, as in --time-format %y/%m/%d"
        cells.refuse(unordered, values, f"{{}} may have the {' or the '.join(orders)} first; {advice}")
    cause = f"{{}} does not fit the order of the other dates or the options ({order} first); try --time-format"
    cells.refuse(pc.and_not(unordered, cells.matches(values, ORDERS[order][0])), values, cause)
    return cells.rewrite(values, *ORDERS[order])


def _dates(values: pa.Array) -> pa.Array:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):  # Arrow reads ISO 8601, far faster than pandas
            return _seconds(pc.replace_substring(values, " UTC", "Z").cast(pa.timestamp("us", zone)))
    clocks = values
    for pattern, replacement in REWRITES.items():
        clocks = cells.rewrite(clocks, pattern, replacement)
    (zones,), clocks = pc.extract_regex(clocks, ZONE).flatten(), cells.rewrite(clocks, ZONE, "")
    clocks = pc.if_else(cells.matches(clocks, WHOLE_DATE), clocks, None)
    # The first values' form fits most of a file; "mixed" works out each of the others, slowly.
    forms = (pd.tseries.api.guess_datetime_format(str(each).replace("PM", "AM")) for each in clocks.drop_null()[:20])
    result = _parsed(clocks, next((form for form in forms if form and not re.search("%d.%m", form)), "ISO8601"))
    result = pc.coalesce(result, _parsed(pc.if_else(result.is_null(), clocks, None), "mixed"))
    local = pc.multiply(result, 1e6).cast(pa.int64(), safe=False).cast(pa.timestamp("us"))
    for name in pc.unique(zones.drop_null()).to_pylist():
        there, zone = pc.equal(zones, name).fill_null(False), f"{HOURS[name]:+03}:00" if name in HOURS else name
        try:
            moments = pc.assume_timezone(local, zone, ambiguous="earliest", nonexistent="latest")
        except pa.ArrowInvalid:
            cells.refuse(there, values, f"{{}} has the unknown or ambiguous zone {name}; write an offset, as in -06:00")
        result = pc.if_else(there, _seconds(moments), result)
    return result


def _parsed(values: pa.Array, form: str | None) -> pa.Array:
    return _seconds(pa.array(pd.to_datetime(values.to_pandas(), utc=True, errors="coerce", format=form)))


def _seconds(moments: pa.Array) -> pa.Array:
    return pc.divide(moments.cast(pa.timestamp("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
