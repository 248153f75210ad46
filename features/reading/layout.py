"""Working out from a text file's first lines where its rows start, and what separates their cells."""

import csv
import re
from typing import NamedTuple

from features.core.errors import KithError
from features.core.limits import MAX_COLUMNS
from features.reading.kinds import Kind
from features.reading.options import ReadOptions

# The rarer a mark is inside a cell, the earlier it is tried. A space stands for any run of white space.
MARKS = ("\x01", "\t", "::", ";", "|", ",", " ")
NUMERIC = re.compile(r"[-+]?[.,]?\d[-+/:.,\deE ]*+(T.*)?")  # a number or a date
DIGIT = re.compile(r"\d")
Lines = list[tuple[int, str]]


class Layout(NamedTuple):
    mark: str  # between cells
    start: int  # the line after the header, or that of the first row
    width: int
    names: list[str]  # none if there is no header
    where: str  # the place of the header or first row


def find_layout(path: str, head: list[str], kind: Kind, options: ReadOptions) -> Layout | None:
    """None for a file with nothing but comments. Ids such as #42 are no comments in a file that has no other lines."""
    filled = [(number, line) for number, line in enumerate(head, 1) if re.search(r'[^-+:\s,;|"]', line)]
    lines = [(number, line) for number, line in filled if not re.match(r'\s*"?[#%]', line)][:200]
    if not (lines := lines or [(number, line) for number, line in filled if re.match(r'\s*"?[#%]\w', line)][:200]):
        return None
    comment = [(number, line) for number, line in filled if number < lines[0][0]][-1:]
    number, mark, names = _header(path, lines, comment, kind) or _first_row(path, lines, comment, kind, options)
    rows, where = [(line, _cells(line, mark)) for at, line in lines if at > number], f"{path}, line {number}"
    if not names:
        rows = [(line, _cells(line, mark)) for _, line in lines]
        if len({len(row) for _, row in rows}) > 2 and len(kind.required) == 2 and not options.columns:
            advice = f"if each is an id and a list of ids, pass {options.columns_option} {','.join(kind.required)}..."
            raise KithError(f"{where}: there is no header, and the lines differ in length; {advice}")
        width = max(len(_trimmed(row)) for _, row in rows if len(row) == len(rows[0][1]))
        return Layout(mark, number, max(width, min(len(rows[0][1]), len(options.columns or ()))), [], where)
    # R and pandas write each row's name first, in quotes or counting up, and no name for that column.
    labels = [row[0] for _, row in rows]
    quoted = all(line.startswith('"') for line, _ in rows) and len(set(labels)) == len(labels)
    if (quoted or labels[:3] in (list("012"), list("123"))) and rows and len(_trimmed(rows[0][1])) == len(names) + 1:
        names = ["", *names]
    ruled = re.fullmatch(r"[+|:\s]*+--[-+|:,;\s]*", "".join(head[number : number + 1]))  # psql underlines a header
    return Layout(mark, number + 1 + bool(ruled), len(names), names, where)


def _cells(line: str, mark: str) -> list[str]:
    line = (" ".join(line.split()) if mark == " " else line).replace('\\"', "").replace(mark, "\x1f")
    row = next(csv.reader([line], delimiter="\x1f", skipinitialspace=True), [])[: MAX_COLUMNS + 1]
    return [cell.strip().replace("\x1f", mark) for cell in row]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((position + 1 for position, cell in enumerate(cells) if cell), default=0)]


def _header(path: str, lines: Lines, comment: Lines, kind: Kind) -> tuple[int, str, list[str]] | None:
    """The line, mark and names of a header that has the usual names. NumPy and SNAP write it as the last comment."""
    for number, line in [*lines[:30], *((at, re.sub(r"^\s*[#%]+ *", "", line)) for at, line in comment)]:
        below = next((following for at, following in lines if at > number), line)
        for mark in [mark for mark in MARKS if mark in line and not (mark == " " and kind.knows(line))] or [","]:
            names, row = _trimmed(_cells(line, mark)), _cells(below, mark)
            # A comment, or words that are split at spaces, may be a title that happens to hold the names.
            fits = len(row) >= len(names) >= len(_trimmed(row)) - kind.knows("".join(names[:1]))
            if not kind.is_header(names) or not (fits or (mark != " " and number >= lines[0][0])):
                continue
            for above, cells in ((at, _trimmed(_cells(other, mark))) for at, other in lines if at < number):
                if len(cells) == len(names) and re.fullmatch(r"(?!\d++[-/.]\d++[-/.])[^\s\d]*+\d\S*+", cells[0]):
                    raise KithError(f"{path}, line {above}: this looks like a row, but the header is on line {number}")
            if below is not line and all(map(DIGIT.search, names)) and DIGIT.sub("", line) == DIGIT.sub("", below):
                advice = f"start the file with {','.join(kind.required)}"  # user1,user2 over user2,user3
                raise KithError(f"{path}, line {number}: this may be a header or a row; {advice}")
            return number, mark, names
    return None


def _first_row(path: str, lines: Lines, comment: Lines, kind: Kind, options: ReadOptions) -> tuple[int, str, list[str]]:
    """The same for a header with other names, and no names if the first line is a row."""
    # The first mark that splits most lines: into as many cells as were named, if any does.
    marks = [mark for mark in MARKS if 2 * sum(len(_cells(line, mark)) > 1 for _, line in lines) > len(lines)]
    fitting = [mark for mark in (*marks, ",") if len(_cells(lines[0][1], mark)) == len(options.columns or ())]
    mark = (*([] if options.lists else fitting), *marks, " " if options.lists else ",")[0]
    first, *rows = (_cells(line, mark) for _, line in lines)
    # A header holds no number, and has a usual name or stands over a column unlike itself.
    for at, top in enumerate([] if any(map(NUMERIC.fullmatch, first)) else first):
        below = [row[at] for row in rows if at < len(row) and row[at]]
        unlike = top and below and all(map(NUMERIC.fullmatch if DIGIT.search(top) else DIGIT.search, below))
        if unlike or (kind.knows(top) and top[1:]):
            return lines[0][0], mark, _trimmed(first)
    for above, line in comment:
        if re.match(r'\s*"?[#%]\w', line) and len(_cells(line, mark)) == len(first):
            raise KithError(f"{path}, line {above}: this may be a comment or a row; add a header line above the rows")
    if kind.learned and not options.columns and (first[:3] == list("012") or not any(map(DIGIT.search, first))):
        advice = f"start the file with a header such as {','.join(kind.required)}"  # pandas numbers unnamed columns
        raise KithError(f"{path}, line {lines[0][0]}: {', '.join(first)[:80]!r} may be a header or a row; {advice}")
    return lines[0][0], mark, []
