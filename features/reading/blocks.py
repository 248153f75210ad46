"""Files, globs and frames as a stream of canonical tables.

A table has the kind's id columns as text, then whichever of these its source has: `rating` (null where
unrated), `timestamp` (seconds; null where absent), `weight`, `score`, `rank` and the
extra columns, all float64; `split`, an int8 index into SPLITS; and `name`. `line` is always there.
`leftovers.ignored` names the source's other columns.
"""

import lzma
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from features.core.errors import KithError
from features.reading import cells, leftovers
from features.reading.files import match, opened
from features.reading.kinds import OTHER, Kind
from features.reading.options import ReadOptions
from features.reading.places import NoRows, is_parquet, locate
from features.reading.text import text_blocks
from features.reading.times import Times

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

DEFAULTS = ReadOptions()


def read_blocks(path: str, kind: Kind, options: ReadOptions, block_rows: int) -> Iterator[pa.Table]:
    """Stream one file in bounded memory, as tables of at most `block_rows` rows."""
    try:
        with opened(path) as stream:
            raw = (_parquet_blocks if is_parquet(path) else text_blocks)(stream, path, kind, options)
            yield from _canonical(raw, path, options, block_rows)
    except FileNotFoundError:
        raise KithError(f"{path}: no such file") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowInvalid) as error:
        raise KithError(f"{path} cannot be read: {error}") from error


def frame_blocks(frame: pd.DataFrame, kind: Kind, options: ReadOptions, block_rows: int) -> Iterator[pa.Table]:
    """The same for a frame, whose named index counts as columns. Messages call it `kind.frame`."""
    if not options.columns and any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    positions, notes = _find(
        [str(name) for name in frame.columns],
        lambda position: _arrow(frame.iloc[: leftovers.SAMPLE_ROWS, position]),
        kind.frame,
        kind,
        options,
    )
    columns = {column: _arrow(frame.iloc[:, position]) for column, position in positions.items()}
    table = pa.table({**columns, "line": np.arange(1, len(frame) + 1)}, metadata=notes)
    step = 1 << 20
    return _canonical((table[row : row + step] for row in range(0, len(table), step)), kind.frame, options, block_rows)


def source_blocks(source: Source, kind: Kind, options: ReadOptions, block_rows: int) -> Iterator[pa.Table]:
    """Stream a frame, or every file of a glob in turn. Some shards may be empty, but not all."""
    if isinstance(source, pd.DataFrame):
        yield from frame_blocks(source, kind, options, block_rows)
        return
    paths, empty = match(source), []
    for path in paths:
        try:
            yield from read_blocks(path, kind, options, block_rows)
        except NoRows as error:
            empty.append(error)
    if len(empty) == len(paths):
        raise empty[0]


def read_frame(source: Source, kind: Kind, options: ReadOptions = DEFAULTS) -> pd.DataFrame:
    """Read all of a file, glob or frame."""
    return read_table(source, kind, options).to_pandas()


def read_table(source: Source, kind: Kind, options: ReadOptions) -> pa.Table:
    tables = list(source_blocks(source, kind, options, 1 << 20))
    if len(shapes := {", ".join(table.column_names[:-1]) for table in tables}) > 1:
        raise KithError(f"the files of {source} have different columns: {' and '.join(sorted(map(repr, shapes)))}")
    return pa.concat_tables(tables)


def _arrow(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of several types
        return pa.array(column.astype("string"), from_pandas=True)


def _find(
    names: list[str], sample: Callable[[int], pa.Array], path: str, kind: Kind, options: ReadOptions
) -> tuple[dict[str, int], dict[str, str]]:
    """The positions of the columns to read, and a note of the others."""
    if options.columns and len(options.columns) != len(names):
        raise KithError(f"{path}: {len(names)} columns, but {options.columns_option} names {len(options.columns)}")
    names = list(options.columns or names)
    positions = kind.find(names, options.extra, path, options.columns_option)
    return positions, leftovers.unread(names, positions, lambda at: _plain(sample(at)), path, kind, options)


def _plain(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _parquet_blocks(stream: IO[bytes], path: str, kind: Kind, options: ReadOptions) -> Iterator[pa.Table]:
    file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
    names = file.schema_arrow.names

    def sample(position: int) -> pa.Array:
        batches = file.iter_batches(leftovers.SAMPLE_ROWS, columns=[names[position]], use_threads=False)
        return next((batch[0] for batch in batches), pa.nulls(0))

    positions, notes = _find(names, sample, path, kind, options)
    wanted = {column: names[position] for column, position in positions.items()}
    row = 1
    for batch in file.iter_batches(1 << 18, columns=list(dict.fromkeys(wanted.values())), use_threads=False):
        lines = np.arange(row, row := row + len(batch))
        yield pa.table({**{column: batch[name] for column, name in wanted.items()}, "line": lines}, metadata=notes)


def _canonical(raw: Iterable[pa.Table], path: str, options: ReadOptions, block_rows: int) -> Iterator[pa.Table]:
    """Convert large pieces and cut them afterwards, so that `block_rows` changes no value and no refusal."""
    readers: dict[str, Callable[[pa.Array], pa.Array]] = {
        **dict.fromkeys(("user", "item", "friend"), cells.ids),
        "name": cells.text,
        "rating": cells.numbers,
        "timestamp": Times(options.day_first),
        "split": cells.splits,
        "event": lambda values: pc.utf8_lower(cells.text(values)),
        "liked": lambda values: pc.if_else(cells.flags(values), "like", "dislike"),
        "count": cells.counts,
        **dict.fromkeys(("latitude", "longitude"), cells.numbers),
        "line": lambda values: values,
    }
    empty = True
    for piece in filter(len, raw):
        columns, empty = {}, False
        for name in piece.column_names:
            values = _plain(piece[name])
            try:
                columns[name] = values if name.startswith(OTHER) else readers.get(name, cells.given_numbers)(values)
            except cells.BadCell as bad:
                raise KithError(
                    f"{locate(path, piece['line'][bad.position].as_py())}: the {name} {bad.cause}"
                ) from None
            except pa.ArrowException as error:
                raise KithError(f"{path}: the {name} column, of type {values.type}, cannot be read: {error}") from None
        if "liked" in columns:
            columns["event"] = pc.coalesce(columns.pop("liked"), columns.get("event", ""))
        table = pa.table(columns, metadata=piece.schema.metadata)
        yield from (table.slice(row, block_rows) for row in range(0, len(table), block_rows))
    if empty:
        raise NoRows(f"{path} has no rows")
