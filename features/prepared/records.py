"""Blocks of columns, TFRecord framing, and files whose records are Arrow IPC streams: scratch files and format 1.

The framing is written out here because importing Beam or TensorFlow costs more than loading a million rows.
"""

import struct
from collections.abc import Iterator
from typing import Any

import google_crc32c
import numpy as np
import pyarrow as pa

# Columns of equal length. Text stays in Arrow; numbers are NumPy arrays of one or two dimensions.
Block = dict[str, Any]

RECORD_ROWS = 1 << 18


def to_table(block: Block) -> pa.Table:
    return pa.table({name: _to_arrow(column) for name, column in block.items()})


def to_block(table: pa.Table) -> Block:
    return {name: _from_arrow(table[name]) for name in table.column_names}


def serialize(table: pa.Table, compression: str | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as stream:
        stream.write_table(table)
    return sink.getvalue().to_pybytes()


def deserialize(payload: bytes | np.ndarray) -> pa.Table:
    return pa.ipc.open_stream(pa.py_buffer(payload)).read_all()


def encode(table: pa.Table) -> Iterator[bytes]:
    """The parts of a TFRecord file. An empty table still gets a record, which holds its columns' types."""
    for start in range(0, max(len(table), 1), RECORD_ROWS):
        yield from framed(serialize(table.slice(start, RECORD_ROWS)))


def decode(content: bytes) -> pa.Table:
    return pa.concat_tables(map(deserialize, payloads(content)))


def framed(payload: bytes) -> tuple[bytes, ...]:
    """The parts of one record."""
    length = struct.pack("<Q", len(payload))
    return length, _checksum(length), payload, _checksum(payload)


def payloads(content: bytes) -> Iterator[np.ndarray]:
    """The records of a TFRecord file, as bytes in place. Raises ValueError at one that is cut short or altered."""
    start = 0
    while start < len(content):
        length = content[start : start + 8]
        end = start + 12 + int.from_bytes(length, "little")
        payload = np.frombuffer(content, np.uint8)[start + 12 : end]  # not a copy, and google_crc32c takes it
        if content[start + 8 : start + 12] != _checksum(length) or content[end : end + 4] != _checksum(payload):
            raise ValueError(f"the record at byte {start} fails its checksum")
        yield payload
        start = end + 4


def _checksum(content: Any) -> bytes:
    crc = google_crc32c.value(content)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def _to_arrow(column: Any) -> pa.Array:
    if not isinstance(column, np.ndarray):
        return column
    if column.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(pa.array(column.ravel()), column.shape[1])
    return pa.array(column)


def _from_arrow(chunks: pa.ChunkedArray) -> Any:
    column = chunks.combine_chunks()
    if pa.types.is_large_string(column.type):
        return column
    if pa.types.is_fixed_size_list(column.type):
        return _to_numpy(column.flatten()).reshape(-1, column.type.list_size)
    return _to_numpy(column)


def _to_numpy(column: pa.Array) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)
