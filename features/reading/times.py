"""Turning a column of times into seconds since 1970. A time with no zone is in UTC."""

import contextlib
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from features.reading import cells

SERIAL_1970, SERIAL_1990, SERIAL_2050 = 25_569, 32_874, 54_789  # a spreadsheet counts days
DAY_AND_MONTH = r"^(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)\b,?(?P<rest>.*)$"
COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])((?:[0-2]\d[0-5]\d[0-5]\d)?)$"
# pandas would complete "10:30", "March" or "now" from the clock.
WHOLE_DATE = r"(?i)^\d{4}[-/.]\d\d?[-/.]\d|^\d{8}|\d[-\w ]*[a-z]{3}\w*[-., ]+\d\d|[a-z]{3}\w*\.? +\d\w*,? .*\d\d"


class Times:
    """Reads one file's blocks in turn. What its first dates show about their form holds for the rest."""

    def __init__(self, day_first: bool | None) -> None:
        self.day_first = day_first
        # 20240131 is a date, and so is a spreadsheet's 45322, if all their neighbours are too.
        self.compact: bool | None = None
        self.serial: bool | None = None

    def __call__(self, values: pa.Array) -> pa.Array:
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            return _seconds(values)
        if self.compact is None:
            self.compact = pc.all(pc.match_substring_regex(cells.present(values.cast(pa.string())), COMPACT)).as_py()
        if self.compact:
            return self._dates(cells.present(values))
        try:
            return self._counted(cells.numbers(values))
        except cells.BadCell:
            if not cells.is_text(values):
                raise
        values = cells.present(values)
        counted = pc.match_substring_regex(values, r"^[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?$")
        numbers, dates = pc.if_else(counted, values, None), pc.if_else(counted, None, values)
        return pc.coalesce(self._counted(cells.numbers(numbers)), self._dates(dates))

    def _counted(self, numbers: pa.Array) -> pa.Array:
        if self.serial is None:
            self.serial = pc.all(pc.and_(pc.greater(numbers, SERIAL_1990), pc.less(numbers, SERIAL_2050))).as_py()
        if self.serial:
            return pc.round(pc.multiply(pc.subtract(numbers, SERIAL_1970), 86_400))
        # Of seconds, milliseconds, microseconds and nanoseconds, only one puts a number between 1973 and 5138.
        sizes = np.abs(numbers.fill_null(0).to_numpy())
        return pc.divide(numbers, 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], sizes, side="right"))

    def _dates(self, values: pa.Array) -> pa.Array:
        for zone in (None, "UTC"):
            with contextlib.suppress(pa.ArrowInvalid):  # Arrow reads ISO 8601, far faster than pandas
                return _seconds(values.cast(pa.timestamp("us", zone)))
        ordered = self._year_first(values)
        whole = pc.if_else(pc.match_substring_regex(ordered, WHOLE_DATE), ordered, None).dictionary_encode()
        written = whole.dictionary.to_pandas()
        with warnings.catch_warnings(action="ignore"):
            # The first value's format fits most of a file; "mixed" works out each of the others, slowly.
            parsed = pd.to_datetime(written, utc=True, errors="coerce").dt.as_unit("us")
            rest = pd.to_datetime(written[parsed.isna()], utc=True, errors="coerce", format="mixed")
        result = _seconds(pa.array(parsed.fillna(rest.dt.as_unit("us")))).take(whole.indices)
        cause = "{} is not a time; write seconds or milliseconds since 1970, or a date such as 2024-01-31 18:30"
        cells.refuse(pc.and_(result.is_null(), values.is_valid()), values, cause)
        return result

    def _year_first(self, values: pa.Array) -> pa.Array:
        """Rewrite 31/01/2024 as 2024-01-31, so that no library guesses at the order."""
        parts = pc.extract_regex(values, DAY_AND_MONTH)
        if parts.null_count == len(parts):
            return values
        first, mark, second, year, rest = parts.flatten()
        past_twelve = [pc.greater(part.cast(pa.int8()), 12) for part in (first, second)]
        if self.day_first is None:
            day_first, month_first = (pc.any(flags).as_py() for flags in past_twelve)
            if not (day_first or month_first or pc.all(pc.equal(mark, ".")).as_py()):
                cause = "{} may have the day or the month first; say which with --day-first or --month-first"
                cells.refuse(parts.is_valid(), values, cause)
            self.day_first = day_first or not month_first
        order = "day" if self.day_first else "month"
        cause = f"{{}} does not have the {order} first, as the other dates or --{order}-first say"
        cells.refuse(past_twelve[self.day_first], values, cause)
        year = pc.replace_substring_regex(
            pc.replace_substring_regex(year, r"^([7-9]\d)$", r"19\1"), r"^(\d\d)$", r"20\1"
        )
        day, month = (pc.utf8_lpad(part, 2, "0") for part in ((first, second) if self.day_first else (second, first)))
        date = pc.binary_join_element_wise(year, month, day, "-")
        return pc.coalesce(pc.binary_join_element_wise(date, rest, ""), values)


def _seconds(moments: pa.Array) -> pa.Array:
    microseconds = moments.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return pc.divide(microseconds.cast(pa.float64(), safe=False), 1e6)
