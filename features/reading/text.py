"""Streaming delimited text as blocks of cells, each row with its true line number."""

import copy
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
from pyarrow import csv as arrow_csv

from features.core.errors import KithError
from features.core.limits import MAX_LINE_BYTES
from features.reading import cells
from features.reading.layout import Layout

CHUNK = 1 << 22  # characters split at a time
FOOTER = re.compile(r"(?m)^(\(\d+ rows?( affected)?\)|\d+ rows? selected\.|\\\.|\+-[-+]*)$")  # as databases print

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))


class Lines(io.TextIOWrapper):
    """A text stream that counts its lines, and refuses those that are too long or not in the encoding."""

    def __init__(self, stream: IO[bytes], path: str, encoding: str, count: int = 0) -> None:
        super().__init__(stream, encoding, errors="surrogateescape")  # marks the bytes, so that their line is known
        self.path, self.count = path, count

    def take(self, characters: int = 0) -> str:
        """The whole lines that the next `characters` touch, or else the next line, each with its line break."""
        text = (self.read(characters) + self.readline(MAX_LINE_BYTES + 1)).replace("\ufeff", "")
        text += "\n" if text and text[-1] != "\n" else ""
        if ("\0" in text or not text.isascii()) and (bad := re.search("[\0\udc80-\udcff]", text)):
            cause = f"not {self.encoding} text; name the file's encoding with --encoding, such as cp1252 or utf-16"
            raise self.fault(self.count + text.count("\n", 0, bad.start()) + 1, cause)
        sizes = np.diff(np.flatnonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")), prepend=-1) - 1
        if sizes.max(initial=0) > MAX_LINE_BYTES:
            raise self.fault(self.count + int(sizes.argmax()) + 1, f"longer than {MAX_LINE_BYTES:,} bytes")
        self.count += len(sizes)
        return text

    def chunks(self) -> Iterator[tuple[int, str]]:
        """Many lines at a time, after the number of the first."""
        first = self.count + 1
        while text := self.take(CHUNK):
            if '"' in text and text.count('"') % 2:  # try not to end inside a quoted cell
                for line in itertools.islice(iter(self.take, ""), 100):
                    text += line
                    if line.count('"') % 2:
                        break
            yield first, text
            first = self.count + 1

    def fault(self, line: int, cause: str) -> KithError:
        return KithError(f"{self.path}, line {line}: {cause}")


def delimited(source: Lines, layout: Layout, lists: bool) -> Iterator[cells.Raw]:
    """With `lists`, a line is one id and then any number of others, and gives a row for each of those."""
    last, (mark, width) = ("", 0), (layout.mark.replace("::", "\x1f"), 2 if lists else layout.width)
    while source.count < layout.start - 1 and source.take():
        pass
    for first, text in source.chunks():
        text = text.replace("\t", " ") if mark == " " else text.replace(layout.mark, mark)
        if not lists and not FOOTER.search(text[-99:]) and (columns := _regular(text, mark, width)):
            numbers = np.arange(first, first + len(columns[0]))
            if numbers[-1] < source.count:  # some cells hold line breaks
                numbers[1:] += np.sum([pc.count_substring(column, "\n") for column in columns], axis=0).cumsum()[:-1]
        else:
            rows = list(_irregular(text, first, source, mark, None if lists else width))
            numbers = np.array([row[0] for row in rows], np.int64)
            columns = [pa.array([row[at + 1] for row in rows], pa.string()) for at in range(width)]
        for filler in ([""] * width, layout.names):  # shards joined end to end repeat the header
            if filler and pc.equal(cells.text(columns[0]), filler[0]).true_count:
                keep = np.any([pc.not_equal(cells.text(a), b) for a, b in zip(columns, filler, strict=False)], axis=0)
                columns, numbers = [column.filter(keep) for column in columns], numbers[keep]
        yield cells.Raw(layout.names, columns, numbers, layout.where, source.count, declared=False)
        last = (columns[0][-1].as_py().strip(), numbers[-1]) if len(numbers) and width > 1 else last
    if last[0].casefold() in ("total", "totals", "grand total"):
        advice = "remove the row or, if it is data, move it up"
        raise source.fault(last[1], f"{last[0]!r} in the last row looks like a spreadsheet's totals; {advice}")


def _regular(text: str, mark: str, width: int) -> list[pa.Array]:
    """The columns, unless a row is irregular. Arrow would let a stray quote swallow rows, so quotes are checked."""
    breaks = "" if mark in ",; " else r"\n"  # between other marks, quotes on two lines may both be stray
    cell = rf'("([^"\\{breaks}]|\\[^"\n]|"")*"|[^"\n\x{ord(mark):02x}]{"+" if mark == " " else "*"})'
    if ('"' not in text and mark != " ") or cells.every(pa.array([text]), rf"^({cell}[\n\x{ord(mark):02x}])*$"):
        names, data = list(map(str, range(width))), text.encode()
        read = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1)
        parse = arrow_csv.ParseOptions(delimiter=mark, ignore_empty_lines=False, newlines_in_values=True)
        convert = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False)
        with suppress(pa.ArrowInvalid):
            return arrow_csv.read_csv(pa.py_buffer(data), read, parse, convert).to_batches()[0].columns
    return []


def _irregular(text: str, number: int, source: Lines, mark: str, width: int | None) -> Iterator[tuple]:
    """Each row as its line's number and then its cells. The last row's quotes may close in the next chunk."""
    (lines,) = itertools.tee(itertools.chain(io.StringIO(text), iter(source.take, "")), 1)
    while number <= source.count:
        onward, line = copy.copy(lines), next(lines)[:-1]
        row, used = line.split(None if mark == " " else mark), 1
        if '"' in line:
            row, used = _quoted(onward, row, mark, width)
        if not used:
            raise source.fault(number, "a quoted cell does not end properly; write a quote in it twice")
        if width is None:
            yield from ((number, row[0], other) for other in " ".join(row[1:]).split())
        elif FOOTER.match(line) or not "".join(row).strip():
            pass
        elif len(row) < width or "".join(row[width:]).strip():
            advice = "quote a cell that holds the separator, or name each column" if row[width:] else "it is cut short"
            raise source.fault(number, f"{len(row)} cell(s) where the file has {width} columns; {advice}")
        else:
            yield number, *row
        number += 1 + len(list(itertools.islice(lines, used - 1)))


def _quoted(lines: Iterator[str], plain: list[str], mark: str, width: int | None) -> tuple[list[str], int]:
    """The next row, and how many lines it takes. A quote is doubled, escaped, or only a character, as in `plain`."""
    readings: list[tuple[list[str], int]] = []
    for escape in (None, "\\"):
        reader = csv.reader(copy.copy(lines), delimiter=mark, escapechar=escape, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            readings.append((row := next(reader), reader.line_num))
            if (len(row), reader.line_num) == (width, 1):
                return row, 1
    row, used = min(readings, key=lambda each: (len(each[0]) != width, each[1]), default=([], 0))
    # Databases write tabs and bars with no quoting, so lines that are rows as they stand are rows.
    whole = len(plain) == width and all(line.count(mark) + 1 == width for line in itertools.islice(lines, used))
    return (plain, 1) if whole and mark not in ",; " else (row, used)
