"""Working out from a text file's first lines where its rows start, what separates cells, and what they mean."""

import csv
import re
from dataclasses import dataclass

from features.core.errors import KithError
from features.reading.kinds import PAIRS, USERS, Kind
from features.reading.options import ReadOptions
from features.reading.places import NoRows, locate

SPACES = " "  # stands for any run of white space
DELIMITERS = ("\t", ";", "|", ",", SPACES)  # the rarer a mark is inside a cell, the earlier it is tried
SAMPLE = 200  # lines that are looked at, not counting comments
LARGEST_PLAIN_RATING = 100
SMALLEST_PLAIN_TIME = 1e8  # seconds: 1973

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
Lines = list[tuple[int, str]]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    start: int  # the line after the header, or that of the first row
    names: list[str]
    header: list[str] | None
    where: str  # the place of the header or first row


def find_layout(path: str, head: list[str], kind: Kind, options: ReadOptions) -> Layout:
    filled = [(number, line) for number, line in enumerate(head, 1) if re.search(r'[^\s,;|"]', line)]
    lines = [(number, line) for number, line in filled if not re.match(r'\s*"?[#%]', line)][:SAMPLE]
    # Ids such as #42 or %41 are not comments: a file of nothing else is read whole.
    lines = lines or [(number, line) for number, line in filled if re.match(r'\s*"?[#%]\w', line)][:SAMPLE]
    if not lines:
        raise NoRows(f"{path} is empty")
    # NumPy and SNAP write the header as the last comment. So does any table whose first column is called "#".
    comment = [(number, line) for number, line in filled if number < lines[0][0]][-1:]
    uncommented = [(number, re.sub(r"^\s*[#%]+ *", "", line)) for number, line in comment]
    layout = _named(path, lines, kind) or _named(path, uncommented + lines[:1], kind, strict=True)
    if layout is None:
        return _unnamed(path, lines, comment, kind, options)
    if options.columns:
        return _renamed(layout, options)
    return layout


def _cells(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == SPACES else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((position + 1 for position, cell in enumerate(cells) if cell), default=0)]


def _named(path: str, lines: Lines, kind: Kind, strict: bool = False) -> Layout | None:
    """Find a header by its names. A title may hold those too, so one as wide as the next line is preferred."""
    candidates = []
    for index, (number, line) in enumerate(lines[:30]):
        one_name = kind.knows(line)  # "User ID" is not two columns
        for delimiter in [mark for mark in DELIMITERS if mark in line and not (one_name and mark == SPACES)] + [","]:
            cells = _cells(line, delimiter)
            if kind.is_header(cells):
                below = [_cells(following, delimiter) for _, following in lines[index + 1 : index + 2]]
                fits = all(len(_trimmed(row)) <= len(cells) and len(row) >= len(_trimmed(cells)) for row in below)
                # Words that are split at spaces are more often a sentence than a header.
                if fits or not (strict or (delimiter == SPACES and not kind.knows(cells[0]))):
                    candidates.append((not fits, index, number, delimiter, _trimmed(cells)))
    if not candidates:
        return None
    # A short first row must not promote a later row, or a repeat of the header, to header.
    _, index, number, delimiter, names = min(candidates, key=lambda c: (c[0] and c[3] == SPACES, c[1], c[0]))
    for above, line in lines[:index]:
        cells = _trimmed(_cells(line, delimiter))
        if len(cells) == len(names) and re.fullmatch(r"\S*\d\S*", cells[0]) and not DATE.match(cells[0]):
            raise KithError(
                f"{locate(path, above)}: this looks like a row, but the header is below it, on line {number}"
            )
    shapes = {re.sub(r"\d+", "0", line) for _, line in lines[index : index + 2]}
    if len(shapes) == 1 and len(lines) > index + 1 and all(map(_has_digit, names)):  # user1,user2 over user2,user3
        raise KithError(
            f"{locate(path, number)}: this may be a header or a row; start the file with {','.join(kind.required)}"
        )
    return Layout(delimiter, number + 1, names, names, locate(path, number))


def _renamed(layout: Layout, options: ReadOptions) -> Layout:
    names = list(options.columns or ())
    if len(names) != len(layout.names):
        raise KithError(f"{layout.where}: {len(layout.names)} columns, but {options.columns_option} names {len(names)}")
    return Layout(layout.delimiter, layout.start, names, layout.header, layout.where)


def _unnamed(path: str, lines: Lines, comment: Lines, kind: Kind, options: ReadOptions) -> Layout:
    """The file has no header, or one whose names are not the usual ones."""
    delimiter = _delimiter([line for _, line in lines], kind, options)
    rows = [_cells(line, delimiter) for _, line in lines]
    width = max(len(_trimmed(row)) for row in rows if len(row) == len(rows[0]))
    number, first, where = lines[0][0], rows[0][:width], locate(path, lines[0][0])
    columns = [[row[position] for row in rows if position < len(row) and row[position]] for position in range(width)]

    if _is_header(first, columns, kind):
        layout = Layout(delimiter, number + 1, first, first, where)
        return _renamed(layout, options) if options.columns else layout
    for above, line in comment:
        if re.match(r'\s*"?[#%]\w', line) and len(_cells(line, delimiter)) == len(rows[0]):
            raise KithError(f"{locate(path, above)}: this may be a comment or a row; add a header line above the rows")
    if options.columns:
        width = max(width, min(len(options.columns), len(rows[0])))
        return _renamed(Layout(delimiter, number, rows[0][:width], None, where), options)
    if doubt := _doubt(first, columns, kind):
        option, example = (
            options.columns_option,
            ",".join((*kind.positions, *"_" * width)[: max(width, len(kind.required))]),
        )
        raise KithError(f"{where}: {doubt}; add a header, or name the columns in order, such as {option} {example}")
    return Layout(delimiter, number, list(kind.positions[:width]), None, where)


def _delimiter(lines: list[str], kind: Kind, options: ReadOptions) -> str:
    """The first mark that splits the first line and most others: into as many cells as were named, if any does."""
    marks = [mark for mark in DELIMITERS if 2 * sum(len(_cells(line, mark)) > 1 for line in lines) > len(lines)]
    if options.columns:
        marks = [mark for mark in (*marks, ",") if len(_cells(lines[0], mark)) == len(options.columns)] or marks
    return marks[0] if marks else ","


def _is_header(first: list[str], columns: list[list[str]], kind: Kind) -> bool:
    """It holds no number, and has a usual name or stands over a column unlike itself."""
    if any(NUMBER.fullmatch(cell) or DATE.match(cell) for cell in first):
        return False
    return any(kind.knows(cell) and len(cell) > 1 for cell in first) or any(
        all(map(NUMBER.fullmatch, below)) or (not _has_digit(top) and all(map(_has_digit, below)))
        for top, *below in filter(None, columns)
        if below and top in first
    )


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _doubt(first: list[str], columns: list[list[str]], kind: Kind) -> str | None:
    """Why the columns cannot be read by position, if they cannot."""
    if not len(kind.required) <= len(columns) <= len(kind.positions):
        return f"no header names the {' and '.join(kind.required)}, and the file has {len(columns)} column(s)"
    # In a batch job a header taken for a row comes back as one unknown id; in training it would pass unseen.
    numbered = first[:3] == ["0", "1", "2"]  # what pandas writes for columns with no names
    if (numbered or not any(map(_has_digit, first))) and kind not in (PAIRS, USERS):
        return f"{', '.join(first)[:80]!r} may be a header or a row"
    for position, (name, cells) in enumerate(zip(kind.positions, columns, strict=False), 1):
        sizes = [abs(float(cell.replace(",", "."))) for cell in cells if NUMBER.fullmatch(cell)]
        if name in kind.required and 2 * sum(" " in cell for cell in cells) > len(cells):
            return f"there is no header, and column {position} may be one id or several cells"
        if name in kind.required and cells and all(map(DATE.match, cells)):
            return f"there is no header, and column {position} holds dates where the {name} should be"
        if (
            name in ("rating", "weight")
            and kind != PAIRS
            and 2 * sum(size <= LARGEST_PLAIN_RATING for size in sizes) <= len(cells) > 0
        ):
            return f"there is no header, and column {position} may be a {name}, a timestamp or something else"
        if name == "timestamp" and not all(map(DATE.match, cells)) and min(sizes, default=0) < SMALLEST_PLAIN_TIME:
            return f"there is no header, and column {position} may be a timestamp or something else"
        if name == "score":
            return "there is no header, and the columns may be user,item,score or user,rank,item"
    return None
