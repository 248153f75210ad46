"""Blocks of rows as `tf.train.Example` records, with one feature a column.

Text is a bytes list with one value a row. Numbers are one value of raw little-endian bytes, for `tf.io.decode_raw`:
an Example has no float64 for times, and raw bytes load without a pass over each number. A column of lists has all
its values in a row, and the int32 feature `NAME_lengths` beside it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from features.prepared import records
from features.prepared.records import Block
from features.prepared.schema import Column, TableSchema

EXAMPLE_ROWS = 1 << 16

# The part of TensorFlow's example.proto that we use, since importing TensorFlow takes seconds. On the wire a map is
# a list of entries, and declaring it so keeps the features in one order.
DEFINITION = """
name: "kith_example.proto"
syntax: "proto3"
message_type { name: "BytesList" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Feature" field { name: "bytes_list" number: 1 type_name: "BytesList" } }
message_type {
  name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type_name: "Feature" }
}
message_type { name: "Features" field { name: "feature" number: 1 label: LABEL_REPEATED type_name: "Entry" } }
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
"""
_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(text_format.Parse(DEFINITION, descriptor_pb2.FileDescriptorProto()))
Example = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Example"))


def encode(block: Block, schema: TableSchema) -> Iterator[bytes]:
    """The parts of a TFRecord file of the schema's columns. An empty table gets one record with no rows."""
    for start in range(0, max(len(block[next(iter(schema))]), 1), EXAMPLE_ROWS):
        example = Example()
        for name, column in schema.items():
            for key, values in _features(name, block[name][start : start + EXAMPLE_ROWS], column):
                example.features.feature.add(key=key).value.bytes_list.value.extend(values)
        yield from records.framed(example.SerializeToString())


def decode(content: bytes, schema: TableSchema) -> Iterator[Block]:
    """The block in each record of a TFRecord file."""
    for payload in records.payloads(content):
        entries = Example.FromString(payload.data).features.feature
        features = {entry.key: entry.value.bytes_list.value for entry in entries}
        yield {name: _column(name, features, column) for name, column in schema.items()}


def _features(name: str, values: Any, column: Column) -> Iterator[tuple[str, list[bytes]]]:
    if column["shape"] == [None]:
        yield f"{name}_lengths", [_raw(values.value_lengths().to_numpy(), "int32")]
        values = values.flatten()
    if column["dtype"] == "string":
        yield name, values.cast(pa.large_binary()).to_pylist()
    else:
        yield name, [_raw(values, column["dtype"])]


def _column(name: str, features: dict[str, Any], column: Column) -> Any:
    if column["dtype"] != "string":
        return _numbers(features[name][0], column["dtype"]).reshape(-1, *column["shape"])  # type: ignore[arg-type]
    text = pa.array(features[name][:], pa.large_binary()).cast(pa.large_string())
    if column["shape"] != [None]:
        return text
    lengths = _numbers(features[f"{name}_lengths"][0], "int32")
    return pa.LargeListArray.from_arrays(np.r_[0, lengths.cumsum(dtype=np.int64)], text)


def _raw(values: np.ndarray, dtype: str) -> bytes:
    return values.astype(np.dtype(dtype).newbyteorder("<"), copy=False).tobytes()


def _numbers(raw: bytes, dtype: str) -> np.ndarray:
    return np.frombuffer(raw, np.dtype(dtype).newbyteorder("<"))
