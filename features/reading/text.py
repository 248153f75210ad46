"""Streaming delimited text as blocks of cells, each row with its true line number."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.core.errors import KithError
from features.core.limits import MAX_LINE_BYTES
from features.reading import cells
from features.reading.layout import SPACES, Layout, one_character
from features.reading.places import locate

CHUNK = 1 << 22  # characters split at a time
FOOTER = r"(\(\d+ rows?( affected)?\)|\\\.|\+-[-+]*)$"  # what databases print below a table

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))


class Lines:
    """A text stream that counts its lines, and refuses those that are too long or not in the encoding."""

    def __init__(self, stream: IO[bytes], path: str, encoding: str, count: int = 0) -> None:
        # Bytes that do not decode are kept as marks, so that the refusal can name their line.
        self._text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        self.path, self.count = path, count

    def __del__(self) -> None:
        self._text.close()

    def take(self, characters: int) -> pa.Array:
        """The whole lines that the next `characters` touch; the next line if that is 0."""
        try:
            text = self._text.read(characters) + self._text.readline(MAX_LINE_BYTES + 1)
            data = text.replace("\ufeff", "").encode()
            fault = data.count(b"\n", 0, data.index(b"\0")) if b"\0" in data else None
        except UnicodeError as error:
            fault = error.object.count("\n", 0, error.start) if isinstance(error, UnicodeEncodeError) else 0
        if fault is not None:
            raise KithError(
                f"{locate(self.path, self.count + fault + 1)}: not {self._text.encoding} text; "
                "name the file's encoding with --encoding, such as cp1252 or utf-16, or save it as CSV in UTF-8"
            )
        lines = pc.split_pattern(pa.array([data.removesuffix(b"\n")] if text else [], pa.string()), "\n").values
        if (long := pc.index(pc.greater(pc.binary_length(lines), MAX_LINE_BYTES), True).as_py()) >= 0:
            raise KithError(f"{locate(self.path, self.count + long + 1)}: longer than {MAX_LINE_BYTES:,} bytes")
        self.count += len(lines)
        return lines


def delimited(source: Lines, layout: Layout, lists: bool) -> Iterator[cells.Raw]:
    """With `lists`, a line is one id and then any number of others, and gives a row for each of those."""
    last = None
    while len(lines := source.take(CHUNK)):
        rows, numbers = _split(lines[max(0, layout.start - 1 - source.count + len(lines)) :], source, layout)
        values, offsets, width = pc.utf8_trim_whitespace(rows.values), rows.offsets.to_numpy(), len(layout.names)
        starts, ends, full = offsets[:-1], offsets[1:], pc.binary_length(values).to_numpy() > 0
        filled = np.concatenate([[0], np.cumsum(full, dtype=np.int32)])
        keep = filled[ends] > filled[starts]
        if lists:
            row = np.repeat(np.arange(len(rows)), ends - starts)
            listed = np.flatnonzero(full & keep[row] & (np.arange(len(row)) > starts[row]))
            pairs = [values.take(starts[row[listed]]), values.take(listed)]
            yield cells.Raw(["", ""], pairs, numbers[row[listed]], layout.where, source.count, declared=False)
            continue
        short, long = ends - starts < width, filled[ends] > filled[np.minimum(starts + width, ends)]
        for at in np.flatnonzero(keep & (short | long)):
            if not re.match(FOOTER, " ".join(rows[at].as_py()).strip()):
                advice = "put quotes around a cell that holds the separator" if long[at] else "the row is cut short"
                cause = f"{ends[at] - starts[at]} cell(s) where the file has {width} columns; {advice}"
                raise KithError(f"{locate(source.path, numbers[at])}: {cause}")
            keep[at] = False
        repeats = np.flatnonzero(keep & layout.has_header)  # shards joined end to end repeat the header
        for position, name in enumerate(layout.names):
            repeats = repeats[np.asarray(pc.equal(values.take(starts[repeats] + position), name))]
        keep[repeats] = False
        columns = [values.take(starts[keep] + position) for position in range(width)]
        yield cells.Raw(layout.names, columns, numbers[keep], layout.where, source.count, declared=False)
        last = (columns[0][-1].as_py(), numbers[keep][-1]) if keep.any() and width > 1 else last
    if last and last[0].casefold() in ("total", "totals", "grand total"):
        raise KithError(
            f"{locate(source.path, last[1])}: {last[0]!r} in the last row looks like a spreadsheet's totals; "
            "remove the row or, if it is data, move it up"
        )


def _split(lines: pa.Array, source: Lines, layout: Layout) -> tuple[pa.ListArray, np.ndarray]:
    """The cells of each row, and the line that it starts on. Arrow splits; `csv` does where quotes matter."""
    first, mark = source.count - len(lines) + 1, one_character(layout.delimiter)
    if mark == SPACES:
        lines = pc.utf8_trim_whitespace(pc.replace_substring(lines, "\t", " "))
    elif mark != layout.delimiter:
        lines = pc.replace_substring(lines, layout.delimiter, mark)
    if cells.some(lines, '"'):
        code = f"\\x{ord(mark):02x}"
        cell = f'(?:"[^"\\\\{code}]+"|[^"{code}]*)'
        if not cells.every(lines, f"^{cell}(?:{code}{cell})*$"):
            texts, rows, numbers, at = lines.to_pylist(), [], [], 0
            while at < len(texts):
                row, used = _quoted(texts, at, source, mark, len(layout.names))
                rows.append(tuple(row))  # the garbage collector would keep walking lists
                numbers.append(first + at)
                at += used
            return pa.array(rows, pa.list_(pa.string())), np.array(numbers)
        lines = pc.replace_substring(lines, '"', "")
    split = pc.ascii_split_whitespace(lines) if mark == SPACES else pc.split_pattern(lines, mark)
    return split, np.arange(first, first + len(lines))


def _quoted(texts: list[str], at: int, source: Lines, mark: str, width: int) -> tuple[list[str], int]:
    """The row that starts on a line, and how many lines it takes. A quote is doubled, escaped, or only a character."""

    try:  # nearly every row
        if len(row := next(csv.reader((texts[at],), delimiter=mark, skipinitialspace=True, strict=True))) == width:
            return row, 1
    except csv.Error:
        pass

    def onward() -> Iterator[str]:
        for index in itertools.count(at):
            if index == len(texts):  # the quotes may close in the next chunk
                texts.extend(source.take(0).to_pylist())
            if index == len(texts):
                return
            yield texts[index] + "\n"

    readings = []
    for escape in (None, "\\"):
        # Strict, because a stray quote would otherwise swallow the rows after it in silence.
        reader = csv.reader(onward(), delimiter=mark, escapechar=escape, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            readings.append((next(reader) or [""], reader.line_num))
    row, used = min(readings, key=lambda each: (len(each[0]) != width, each[1]), default=([], 0))
    # Databases write tabs and bars with no quoting, so lines that are rows as they stand are rows.
    unquoted = mark not in ",; " and all(text.count(mark) == width - 1 for text in texts[at : at + used])
    if unquoted and texts[at].count(mark) == width - 1 and (used != 1 or len(row) != width):
        return texts[at].split(mark), 1
    if not used:
        line = source.count - len(texts) + at + 1
        raise KithError(f"{locate(source.path, line)}: a quoted cell does not end properly; write a quote in it twice")
    return row, used
