"""Each container as a stream of raw blocks. A file's first bytes say which it is, as Hive's files have no suffix."""

import csv
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from features.core.errors import KithError
from features.reading import cells, text
from features.reading.cells import Raw
from features.reading.files import Part, opened
from features.reading.kinds import Kind
from features.reading.layout import find_layout
from features.reading.options import ReadOptions
from features.reading.places import is_parquet, locate

BATCH = 1 << 18  # rows
HEAD = 1 << 20  # characters that a text file's layout is worked out from
DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    RecursionError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    csv.Error,
)
SIGNATURES = {
    "Parquet": b"PAR1",
    "ORC": rb"ORC[^ -~]",
    "Arrow": b"ARROW1",
    "Matrix Market": b"%%MatrixMarket",
    "JSON lines": rb'(\xef\xbb\xbf)?([#/`][^\n]*\n)?\s*(\{[ \t]*"[^\n]*\}\s*\n\s*\{|\{[ \t]*"[^"]*": ?[^[{ ])',
    "JSON": rb'(\xef\xbb\xbf)?\s*(\[\s*[]{]|\{\s*")',
    "a workbook or an archive": rb"PK\x03|\xd0\xcf\x11|7z\xbc|Rar!|.{257}ustar",
    "a file of Avro, pickle, NumPy, HDF5 or MATLAB": rb"Obj\x01|\x80[\x02-\x05]|\x93NUMPY|\x89HDF|MATLAB \d",
    "a database or its SQL": rb"SQLite format|PGDMP|--.{0,40}(SQL|MariaDB).{0,12} dump|(INSERT INTO|CREATE TABLE) ",
    "compressed, but lacks a suffix such as .gz": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5",
    "compressed with Deflate, LZ4 or Snappy": rb"x\x9c|\x04\x22M|\0[\0-\4]..\0[\0-\4]",
}


def container(part: Part) -> str:
    with opened(part.path) as stream:
        start = stream.read(1 << 16)
    found = (name for name, signature in SIGNATURES.items() if re.match(signature, start, re.DOTALL))
    return "Parquet" if is_parquet(part.name) and start else next(found, "text")


def raw_blocks(part: Part, frame: pd.DataFrame | None, kind: Kind, options: ReadOptions) -> Iterator[Raw]:
    if frame is not None:
        yield from _typed(_batches(frame, options), part)
        return
    with opened(part.path) as stream:
        match form := container(part):
            case "text" | "JSON lines":
                yield from _text(stream, part, form, kind, options)
            case "Parquet":
                file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
                yield from _typed(file.iter_batches(BATCH, part.span and range(*part.span), use_threads=False), part)
            case "ORC":
                from pyarrow import orc

                file = orc.ORCFile(stream)
                yield from _typed(map(file.read_stripe, range(file.nstripes)), part)
            case "Arrow":
                file = pa.ipc.open_file(stream)
                yield from _typed(map(file.get_batch, range(file.num_record_batches)), part)
            case "Matrix Market":
                import scipy.io

                data = stream.read().replace(b"\0", b"?") + b"\n"  # SciPy crashes on a line that has no end
                matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(data)))
                arrays = [matrix.row + 1, matrix.col + 1, matrix.data][: len(kind.positions)]
                yield from _typed([pa.record_batch(arrays, names=kind.positions[: len(arrays)])], part)
            case "JSON":
                document = json.loads(stream.read().decode(options.encoding).removeprefix("\ufeff"))
                if isinstance(document, dict) and isinstance(document.get("data"), list):  # pandas' split and table
                    frame = pd.DataFrame(document["data"], columns=document.get("columns"), dtype=object)
                else:
                    frame = pd.DataFrame(document, dtype=object)
                yield from _typed(_batches(frame, options), part)
            case _:
                raise KithError(f"{part.name} is {form}; save the table as CSV or Parquet")


def _batches(frame: pd.DataFrame, options: ReadOptions) -> list[pa.RecordBatch]:
    """A named index counts as columns."""
    if not options.columns and any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    table = pa.table([_arrow(column) for _, column in frame.items()], names=list(map(str, frame.columns)))
    return table.to_batches(BATCH)


def _arrow(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # objects of several types, where 7.0 is still 7
        whole = [int(each) if isinstance(each, float) and each.is_integer() else each for each in column]
        return pa.array(pd.Series(whole, dtype=object).astype("string"), from_pandas=True)


def _typed(batches: Iterable[pa.RecordBatch], part: Part) -> Iterator[Raw]:
    row = part.lines_before
    for batch in batches:
        table = pa.table(batch).flatten()  # {"user": {"id": 1}} has the column user.id
        columns = [column.chunk(0) for column in table.columns] if len(table) else []
        columns = [
            cells.text(each.dictionary_decode()) if pa.types.is_dictionary(each.type) else each for each in columns
        ]
        yield Raw(table.column_names, columns, np.arange(row, row := row + len(table)) + 1, part.name, row)


def _text(stream: IO[bytes], part: Part, form: str, kind: Kind, options: ReadOptions) -> Iterator[Raw]:
    if part.span:
        stream.seek(part.span[0])
        stream = io.BytesIO(stream.read(part.span[1] - part.span[0]))
    source = text.Lines(stream, part.name, options.encoding, part.lines_before)
    while form == "JSON lines" and len(lines := source.take(text.CHUNK)):
        records: dict[int, Any] = {}
        for number, line in enumerate(lines.to_pylist(), source.count - len(lines) + 1):
            try:
                records |= {number: {**json.loads(line)}} if line.strip() else {}
            except (ValueError, TypeError) as error:
                raise KithError(f"{locate(part.name, number)}: not a JSON object ({error})") from None
        # The fullest record gives the order of the columns, so that it does not vary with the values left out.
        frame = pd.DataFrame([max(records.values(), key=len, default={}), *records.values()], dtype=object)[1:]
        numbers, done = np.array(list(records)), replace(part, lines_before=0)
        for raw in _typed(_batches(frame, options), done):
            yield replace(raw, lines=numbers[raw.lines - 1], end=source.count, sparse=True)
    if form == "text":
        with opened(part.path) as top:
            head = text.Lines(top, part.name, options.encoding).take(HEAD)[:5000].to_pylist()
        if layout := find_layout(part.name, head, kind, options):
            layout = layout if part.is_first else replace(layout, start=0)
            yield from text.delimited(source, layout, options.lists)
