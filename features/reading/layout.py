"""Working out from a text file's first lines where its rows start, and what separates their cells."""

import csv
import re
from dataclasses import dataclass, replace

import pyarrow as pa

from features.core.errors import KithError
from features.core.limits import MAX_COLUMNS
from features.reading import columns
from features.reading.kinds import Kind
from features.reading.options import ReadOptions
from features.reading.places import locate

SPACES = " "  # stands for any run of white space
DELIMITERS = ("\x01", "\t", "::", ";", "|", ",", SPACES)  # the rarer a mark is inside a cell, the earlier it is tried
SAMPLE = 200  # lines that are looked at, not counting comments
NUMERIC = re.compile(r"[-+]?[.,]?\d[-+/:.,\deE ]*+(T.*)?")  # a number or a date
Lines = list[tuple[int, str]]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    start: int  # the line after the header, or that of the first row
    names: list[str]
    where: str  # the place of the header or first row
    has_header: bool = True


def find_layout(path: str, head: list[str], kind: Kind, options: ReadOptions) -> Layout | None:
    """None for an empty file."""
    filled = [(number, line) for number, line in enumerate(head, 1) if re.search(r'[^-+\s,;|"]', line)]
    lines = [(number, line) for number, line in filled if not re.match(r'\s*"?[#%]', line)][:SAMPLE]
    # Ids such as #42 or %41 are not comments: a file of nothing else is read whole.
    if not (lines := lines or [(number, line) for number, line in filled if re.match(r'\s*"?[#%]\w', line)][:SAMPLE]):
        return None
    # NumPy and SNAP write the header as the last comment. So does any table whose first column is called "#".
    comment = [(number, line) for number, line in filled if number < lines[0][0]][-1:]
    uncommented = [(number, re.sub(r"^\s*[#%]+ *", "", line)) for number, line in comment]
    layout = _named(path, lines, kind) or _named(path, uncommented + lines[:1], kind, strict=True)
    layout = layout or _unnamed(path, lines, comment, kind, options)
    ruled = re.fullmatch(
        r"[+|:\s]*+--[-+|:,;\s]*", "".join(head[layout.start - 1 : layout.start])
    )  # psql underlines a header
    return replace(layout, start=layout.start + bool(ruled))


def one_character(delimiter: str) -> str:
    """What stands in for `::`, which `csv` cannot split at."""
    return "\x1f" if delimiter == "::" else delimiter


def _cells(line: str, delimiter: str) -> list[str]:
    mark = one_character(delimiter)
    line = " ".join(line.split()) if mark == SPACES else line.replace(delimiter, mark)
    found = next(csv.reader([line.replace('\\"', "")], delimiter=mark, skipinitialspace=True), [])
    return [cell.strip() for cell in found[: MAX_COLUMNS + 1]]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((position + 1 for position, cell in enumerate(cells) if cell), default=0)]


def _headed(path: str, number: int, names: list[str], delimiter: str, below: Lines) -> Layout:
    rows = [_cells(line, delimiter) for _, line in below[:3]]
    # R writes each row's name first, in quotes or counting from 1, and no name for that column.
    counted = [row[0] for row in rows] == list("123") or all(re.match(r'"\d+"', line) for _, line in below[:3])
    if rows and counted and len(_trimmed(rows[0])) == len(names) + 1:
        names = ["", *names]
    return Layout(delimiter, number + 1, names, locate(path, number))


def _named(path: str, lines: Lines, kind: Kind, strict: bool = False) -> Layout | None:
    """Find a header by its names. A title may hold those too, so one as wide as the next line is preferred."""
    candidates = []
    for index, (number, line) in enumerate(lines[:30]):
        one_name = kind.knows(line)  # "User ID" is not two columns
        for delimiter in [mark for mark in DELIMITERS if mark in line and not (one_name and mark == SPACES)] + [","]:
            if kind.is_header(cells := _cells(line, delimiter)):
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
        if len(cells) == len(names) and re.fullmatch(r"(?!\d++[-/.]\d++[-/.])[^\s\d]*+\d\S*+", cells[0]):
            raise KithError(f"{locate(path, above)}: this looks like a row, but the header is below, on line {number}")
    shapes = {re.sub(r"\d+", "0", line) for _, line in lines[index : index + 2]}
    if len(shapes) == 1 and len(lines) > index + 1 and all(map(_has_digit, names)):  # user1,user2 over user2,user3
        header = ",".join(kind.required)
        raise KithError(f"{locate(path, number)}: this may be a header or a row; start the file with {header}")
    return _headed(path, number, names, delimiter, lines[index + 1 :])


def _unnamed(path: str, lines: Lines, comment: Lines, kind: Kind, options: ReadOptions) -> Layout:
    """The file has no header, or one whose names are not the usual ones."""
    # The first mark that splits most lines: into as many cells as were named, if any does.
    marks = [mark for mark in DELIMITERS if 2 * sum(len(_cells(line, mark)) > 1 for _, line in lines) > len(lines)]
    fitting = [mark for mark in (*marks, ",") if len(_cells(lines[0][1], mark)) == len(options.columns or ())]
    delimiter = SPACES if options.lists and "\t" in marks else (*fitting, *marks, ",")[0]
    rows = [_cells(line, delimiter) for _, line in lines]
    width = max(len(_trimmed(row)) for row in rows if len(row) == len(rows[0]))
    number, first, where = lines[0][0], rows[0][:width], locate(path, lines[0][0])
    cells = [[row[position] for row in rows if position < len(row) and row[position]] for position in range(width)]
    # A header holds no number, and has a usual name or stands over a column unlike itself.
    unlike = any(
        all(map(NUMERIC.fullmatch, below)) or (not _has_digit(top) and all(map(_has_digit, below)))
        for top, *below in filter(None, cells)
        if below and top in first
    )
    if not any(map(NUMERIC.fullmatch, first)) and (unlike or any(kind.knows(cell) and cell[1:] for cell in first)):
        return _headed(path, number, first, delimiter, lines[1:])
    for above, line in comment:
        if re.match(r'\s*"?[#%]\w', line) and len(_cells(line, delimiter)) == len(rows[0]):
            raise KithError(f"{locate(path, above)}: this may be a comment or a row; add a header line above the rows")
    if options.columns:
        return Layout(delimiter, number, rows[0][: max(width, len(options.columns))], where, has_header=False)
    if len(set(map(len, rows))) > 2 and len(kind.required) == 2:
        advice = f"if each is one id and then a list of ids, pass {options.columns_option} {','.join(kind.required)}..."
        raise KithError(f"{where}: there is no header, and the lines differ in length; {advice}")
    arrays = [pa.array(column, pa.string()) for column in cells]
    if doubt := _doubt(first, arrays, kind):
        advice = columns.suggest(kind, arrays, options, {})
        raise KithError(f"{where}: {doubt}; add a header, or name the columns in order, such as {advice}")
    return Layout(delimiter, number, list(kind.positions[:width]), where, has_header=False)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _doubt(first: list[str], arrays: list[pa.Array], kind: Kind) -> str | None:
    """Why the columns cannot be read by position, if they cannot."""
    if not len(kind.required) <= len(arrays) <= len(kind.positions):
        return f"no header names the {' and '.join(kind.required)}, and the file has {len(arrays)} column(s)"
    numbered = first[:3] == ["0", "1", "2"]  # what pandas writes for columns with no names
    if (numbered or not any(map(_has_digit, first))) and kind.learned:
        return f"{', '.join(first)[:80]!r} may be a header or a row"
    for position, (name, values) in enumerate(zip(kind.positions, arrays, strict=False), 1):
        cells, looks = values.to_pylist(), columns.shape(values)
        small = sum(bool(re.fullmatch(r"[-+]?(\d?\d?|100)([.,]\d*|e-\d+)*|\\N|NA", cell[:40])) for cell in cells)
        if name in kind.required and 2 * sum(" " in cell for cell in cells) > len(cells):
            return f"there is no header, and column {position} may be one id or several cells"
        if name in kind.required and looks in ("dates", "fractions"):
            return f"there is no header, and column {position} holds {looks} where the {name} should be"
        if name in ("rating", "weight") and kind.learned and 2 * small <= len(cells) > 0:
            return f"there is no header, and column {position} may be a {name}, a timestamp or something else"
        if name == "timestamp" and looks not in ("dates", "epochs") and any(len(cell) < 9 for cell in cells):
            return f"there is no header, and column {position} may be a timestamp or something else"
        if name == "score":
            return "there is no header, and the columns may be user,item,score or user,rank,item"
    return None
