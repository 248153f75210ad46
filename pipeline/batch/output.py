"""Writing a stream of tables as one Parquet or text file, which appears only when it is whole."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from features import storage
from features.core.command import say
from features.core.errors import KithError
from features.reading.places import is_parquet

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# Apostrophes before the sign count too, so that two ids are never written alike.
FORMULA = r"^'*[-+=@－＋＝＠]"
SIGNED_NUMBER = r"^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def check_output(output: storage.Place, inputs: list[str]) -> str:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    remote = storage.is_address(output)
    place = os.fspath(output) if remote else os.path.expanduser(output)
    if remote:
        is_folder, is_input = place.endswith("/") or place.count("/") == 2, place in inputs
    else:
        exists = os.path.exists(place)
        is_folder = exists and not os.path.isfile(place)
        is_input = exists and any(os.path.exists(name) and os.path.samefile(place, name) for name in inputs)
    if is_folder:
        raise KithError(f"--output {output} is not a file; name one such as scores.csv or scores.parquet")
    if is_input:
        raise KithError(f"--output {output} is also an input; name another file")
    if Path(place).suffix.lower() in (".xz", ".zip", ".xlsx", ".json", ".jsonl"):
        raise KithError(f"--output {output}: the formats are .csv, .tsv (also with {', '.join(CODECS)}) and .parquet")
    storage.check_writable(storage.parent(place))
    return place


def write(tables: Iterator[pa.Table], place: storage.Place) -> int:
    """Write the tables, of which there is at least one, and return the number of rows."""
    first, rows, guarded = next(tables), 0, 0
    tables = itertools.chain([first], tables)
    path = Path(place)  # for its name only
    with storage.staged(place if storage.is_address(place) else path.resolve()) as draft:
        if is_parquet(path.name):
            with pq.ParquetWriter(draft, first.schema) as writer:
                for table in tables:
                    writer.write_table(table)
                    rows += len(table)
            return rows
        delimiter = "\t" if ".tsv" in path.name.lower() else ","
        with pa.output_stream(draft, compression=CODECS.get(path.suffix.lower())) as stream:
            stream.write(f"{delimiter.join(first.column_names)}\n".encode())
            for table in tables:
                columns, counts = zip(*(_cells(column.combine_chunks()) for column in table.columns), strict=True)
                # Arrow's own CSV writer quotes every id or none.
                lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*columns, delimiter), "\n", "")
                stream.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer())
                rows, guarded = rows + len(table), guarded + sum(counts)
    if guarded:
        say(f"{guarded:,} id cell(s) got a leading ' so that no spreadsheet runs them; Parquet keeps ids exact")
    return rows


def _cells(values: pa.Array) -> tuple[pa.Array, int]:
    """A column as CSV cells, and how many were guarded against being run as formulas."""
    if values.type != pa.string():
        return values.cast(pa.string()), 0
    formula = pc.match_substring_regex(values, FORMULA)
    if formula.true_count:
        formula = pc.and_not(formula, pc.match_substring_regex(values, SIGNED_NUMBER))
        values = pc.if_else(formula, pc.binary_join_element_wise("'", values, ""), values)
    # Semicolons and tabs are quoted too: a spreadsheet may split there, and what follows may be a formula.
    special = pc.match_substring_regex(values, '[",;\t\r\n]')
    if special.true_count:
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(values, '"', '""'), '"', "")
        values = pc.if_else(special, quoted, values)
    return values, formula.true_count
