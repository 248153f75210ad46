"""Each container as a stream of raw blocks. A file's first bytes say which it is, as Hive's files have no suffix."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

from features.core.errors import KithError
from features.reading import cells, text
from features.reading.files import Part, opened
from features.reading.kinds import Kind
from features.reading.layout import find_layout
from features.reading.options import ReadOptions
from features.reading.places import is_parquet

BATCH = 1 << 18  # rows
SIGNATURES = {
    "Parquet": b"PAR1",
    "ORC": rb"ORC[^ -~]",
    "Arrow": b"ARROW1",
    "Arrow stream": rb"\xff{4}",
    "Matrix Market": b"%%MatrixMarket",
    "JSON lines": rb'(\xef\xbb\xbf)?([#/`][^\n]*\n)?\s*(\{[ \t]*"[^\n]*\}\s*\n\s*\{|\{[ \t]*"[^"]*": ?[^[{ ])',
    "JSON": rb'(\xef\xbb\xbf)?\s*(\[\s*[][{]|\{\s*")',
    "a workbook or an archive": rb"PK\x03|\xd0\xcf\x11|7z\xbc|Rar!|.{257}ustar",
    "a file of Avro, pickle, NumPy, HDF5 or MATLAB": rb"Obj\x01|\x80[\x02-\x05]|\x93NUMPY|\x89HDF|MATLAB \d",
    "a database or its SQL": rb"SQLite format|PGDMP|--.{0,40}(SQL|MariaDB).{0,12} dump|INSERT INTO |CREATE TABLE "
    rb"|COPY [^\n]* FROM stdin",
    "compressed, but lacks a suffix such as .gz": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5",
    "compressed with Deflate, LZ4 or Snappy": rb"x\x9c|\x04\x22M|\0[\0-\4]..\0[\0-\4]",
}


def container(part: Part) -> str:
    with opened(part.path, part.name) as stream:
        start = stream.read(1 << 16)
    found = (name for name, signature in SIGNATURES.items() if re.match(signature, start, re.DOTALL))
    return "Parquet" if is_parquet(part.name) and start else next(found, "text")


def raw_blocks(part: Part, kind: Kind, options: ReadOptions) -> Iterator[cells.Raw]:
    if part.frame is not None:
        yield from _typed(_batches(part.frame, options), part.name)
        return
    with opened(part.path, part.name) as stream:
        if (form := container(part)) not in ("text", "JSON lines"):
            yield from _typed(_stored(form, stream, part, kind, options), part.name, part.lines_before)
            return
        if part.span:
            stream.seek(part.span[0])
            stream = io.BytesIO(stream.read(part.span[1] - part.span[0]))
        with text.Lines(stream, part.name, options.encoding, part.lines_before) as source:
            if form == "JSON lines":
                yield from _json_lines(source, options)
                return
            with opened(part.path, part.name) as top, text.Lines(top, part.name, options.encoding) as head:
                layout = find_layout(part.name, head.take(1 << 20).split("\n", 5000)[:-1], kind, options)
            if layout:
                yield from text.delimited(source, layout if part.is_first else layout._replace(start=0), options.lists)


def _stored(form: str, stream: IO[bytes], part: Part, kind: Kind, options: ReadOptions) -> Iterable[pa.RecordBatch]:
    if form == "Parquet":
        file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
        return file.iter_batches(BATCH, part.span and range(*part.span), use_threads=False)
    if form == "ORC":
        return map((file := orc.ORCFile(stream)).read_stripe, range(file.nstripes))
    if form == "Arrow":
        return map((file := pa.ipc.open_file(stream)).get_batch, range(file.num_record_batches))
    if form == "Arrow stream":
        return pa.ipc.open_stream(stream)
    if form == "Matrix Market":
        import scipy.io

        data = stream.read().replace(b"\0", b"?") + b"\n"  # SciPy crashes on a line that has no end
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(data), spmatrix=False))
        return [pa.record_batch(dict(zip(kind.positions, (matrix.row + 1, matrix.col + 1, matrix.data), strict=False)))]
    if form == "JSON":
        document, names = json.loads(stream.read().decode(options.encoding).removeprefix("\ufeff")), None
        if isinstance(document, dict) and isinstance(document.get("data"), list):  # pandas' split and table forms
            document, names = document["data"], document.get("columns")
        elif isinstance(document, dict) and all(map(str.isdigit, document)):  # and its index form
            document = list(document.values())
        return _batches(pd.DataFrame(document, columns=names, dtype=object), options)
    raise KithError(f"{part.name} is {form}; save the table as CSV or Parquet")


def _json_lines(source: text.Lines, options: ReadOptions) -> Iterator[cells.Raw]:
    for first, chunk in source.chunks():
        records = {}
        for number, line in enumerate(chunk.split("\n"), first):
            try:
                records.update({number: {**json.loads(line)}} if line.strip() else {})
            except (ValueError, TypeError) as error:
                raise source.fault(number, f"not a JSON object ({error})") from None
        # The fullest record gives the order of the columns, so that it does not vary with the values left out.
        frame = pd.DataFrame([max(records.values(), key=len, default={}), *records.values()], dtype=object)[1:]
        for raw in _typed(_batches(frame, options), source.path):
            yield raw._replace(lines=np.array(list(records))[raw.lines - 1], end=source.count, sparse=True)


def _batches(frame: pd.DataFrame, options: ReadOptions) -> list[pa.RecordBatch]:
    """A named index counts as columns."""
    if not options.columns and any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    return pa.table([_arrow(column) for _, column in frame.items()], list(map(str, frame.columns))).to_batches(BATCH)


def _arrow(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:  # objects of several types, where 7.0 is still 7
        whole = [int(each) if isinstance(each, float) and each.is_integer() else each for each in column]
        return pa.array(pd.Series(whole, dtype=object).astype("string"), from_pandas=True)


def _typed(batches: Iterable[pa.RecordBatch], name: str, row: int = 0) -> Iterator[cells.Raw]:
    for batch in filter(len, batches):
        table = pa.table(batch).flatten()  # {"user": {"id": 1}} has the column user.id
        columns = [column.chunk(0) for column in table.columns]
        columns = [cells.text(a.dictionary_decode()) if pa.types.is_dictionary(a.type) else a for a in columns]
        yield cells.Raw(table.column_names, columns, np.arange(row, row := row + len(table)) + 1, name, row)
