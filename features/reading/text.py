"""Streaming delimited text as blocks of cells, each row with its true line number."""

import csv
import io
import itertools
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.core.errors import KithError
from features.core.limits import MAX_LINE_BYTES
from features.reading import leftovers
from features.reading.kinds import Kind
from features.reading.layout import SPACES, Layout, find_layout
from features.reading.options import ReadOptions
from features.reading.places import locate

HEAD = 1 << 22  # characters that the layout is worked out from
CHUNK = 1 << 22  # characters split at a time
TOTALS = ("total", "totals", "grand total")

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))


class Lines:
    """A text stream that counts its lines, and refuses those that are too long or not in the encoding."""

    def __init__(self, stream: IO[bytes], path: str, encoding: str) -> None:
        # Bytes that do not decode are kept as marks, so that the refusal can name their line.
        self._text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        self.path, self.count = path, 0

    def take(self, characters: int) -> pa.Array:
        """The whole lines that the next `characters` touch; the next line if that is 0."""
        try:
            text = self._text.read(characters) + self._text.readline(MAX_LINE_BYTES + 1)
            data = text.replace("\ufeff", "").encode()
        except UnicodeEncodeError as error:
            raise self._not_text(error.object.count("\n", 0, error.start)) from None
        except UnicodeError:
            raise self._not_text(0) from None
        if b"\0" in data:
            raise self._not_text(data.count(b"\n", 0, data.index(b"\0")))
        if not text:
            return pa.array([], pa.string())
        lines = pc.split_pattern(pa.array([data.removesuffix(b"\n")], pa.string()), "\n").values
        if (long := pc.index(pc.greater(pc.binary_length(lines), MAX_LINE_BYTES), True).as_py()) >= 0:
            raise KithError(f"{locate(self.path, self.count + long + 1)}: longer than {MAX_LINE_BYTES:,} bytes")
        self.count += len(lines)
        return lines

    def _not_text(self, offset: int) -> KithError:
        return KithError(
            f"{locate(self.path, self.count + offset + 1)}: not {self._text.encoding} text; "
            "name the file's encoding with --encoding, such as cp1252 or utf-16, or save it as CSV in UTF-8"
        )


def text_blocks(stream: IO[bytes], path: str, kind: Kind, options: ReadOptions) -> Iterator[pa.Table]:
    """Tables of the kind's columns, still as text, and `line`."""
    source = Lines(stream, path, options.encoding)
    lines = source.take(HEAD)
    layout = find_layout(path, lines[:5000].to_pylist(), kind, options)
    positions = kind.find(layout.names, options.extra, layout.where, options.columns_option)
    lines = lines[layout.start - 1 :]
    notes, last = None, None
    while len(lines) or len(lines := source.take(CHUNK)):
        rows, numbers = _split(lines, source, layout.delimiter)
        column, numbers = _columns(rows, numbers, layout, path)
        if len(numbers):
            notes = notes or leftovers.unread(layout.names, positions, column, layout.where, kind, options)
            yield pa.table({**{name: column(at) for name, at in positions.items()}, "line": numbers}, metadata=notes)
            last = column(0)[-1].as_py(), numbers[-1]
        lines = lines[:0]
    if last and len(layout.names) > 1 and last[0].casefold() in TOTALS:
        raise KithError(
            f"{locate(path, last[1])}: {last[0]!r} in the last row looks like a spreadsheet's totals; "
            "remove the row or, if it is data, move it up"
        )


def _split(lines: pa.Array, source: Lines, delimiter: str) -> tuple[pa.ListArray, np.ndarray]:
    """The cells of each row, and the line that it starts on. Arrow splits; `csv` does where quotes matter."""
    first = source.count - len(lines) + 1
    if delimiter == SPACES:
        lines = pc.utf8_trim_whitespace(lines)
    if pc.any(pc.match_substring(lines, '"')).as_py():
        mark = r"\s" if delimiter == SPACES else f"\\x{ord(delimiter):02x}"
        cell = f'(?:"[^"{mark}]+"|[^"{mark}]*)'
        if not pc.all(pc.match_substring_regex(lines, f"^{cell}(?:{mark}{cell})*$")).as_py():
            return _split_quoted(lines, first, source, delimiter)
        lines = pc.replace_substring(lines, '"', "")
    rows = pc.ascii_split_whitespace(lines) if delimiter == SPACES else pc.split_pattern(lines, delimiter)
    return rows, np.arange(first, first + len(lines))


def _split_quoted(lines: pa.Array, first: int, source: Lines, delimiter: str) -> tuple[pa.ListArray, np.ndarray]:
    def beyond() -> Iterator[str]:
        """The last row's quotes may close in the next chunk."""
        while len(line := source.take(0)):
            yield line[0].as_py()

    texts = itertools.chain(lines.to_pylist(), beyond())
    if delimiter == SPACES:
        texts = (text.replace("\t", " ") for text in texts)  # type: ignore[assignment]
    # Strict, because a stray quote would otherwise swallow the rows after it in silence.
    reader = csv.reader((text + "\n" for text in texts), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, numbers, count = [], [], len(lines)
    try:
        while reader.line_num < count:
            numbers.append(first + reader.line_num)
            rows.append(next(reader) or [""])
    except csv.Error as error:
        raise KithError(
            f"{locate(source.path, numbers[-1])}: a quoted cell does not end properly ({error}); "
            "inside quotes, a quote is written twice"
        ) from None
    return pa.array(rows, pa.list_(pa.string())), np.array(numbers)


def _columns(
    rows: pa.ListArray, numbers: np.ndarray, layout: Layout, path: str
) -> tuple[Callable[[int], pa.Array], np.ndarray]:
    """Drop empty rows and repeats of the header, and refuse a wrong width. Returns columns by position, and lines."""
    cells, offsets, width = pc.utf8_trim_whitespace(rows.values), rows.offsets.to_numpy(), len(layout.names)
    starts, ends = offsets[:-1], offsets[1:]
    filled = np.concatenate([[0], np.cumsum(pc.binary_length(cells).to_numpy() > 0, dtype=np.int32)])
    keep = filled[ends] > filled[starts]
    wrong = keep & ((ends - starts < width) | (filled[ends] > filled[np.minimum(starts + width, ends)]))
    if wrong.any():
        row = int(wrong.argmax())
        count = ends[row] - starts[row]
        advice = "put quotes around a cell that holds the separator" if count > width else "the row is cut short"
        raise KithError(f"{locate(path, numbers[row])}: {count} cell(s) where the file has {width} columns; {advice}")
    if layout.header:  # shards joined end to end repeat it
        repeats = np.flatnonzero(keep)
        for position, name in enumerate(layout.header):
            repeats = repeats[np.asarray(pc.equal(cells.take(starts[repeats] + position), name))]
        keep[repeats] = False
    return lambda position: cells.take(starts[keep] + position), numbers[keep]
