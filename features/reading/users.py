"""A file that lists some users, or none yet."""

import pyarrow as pa

from features.reading.blocks import Source, part_readers, source_blocks
from features.reading.kinds import USERS
from features.reading.options import ReadOptions


def read_users(source: Source | None, encoding: str) -> pa.Array:
    """The distinct ids, in order."""
    options = ReadOptions(encoding)
    if source is None or not any(part.survey().rows for part in part_readers(source, USERS, options)):
        return pa.array([], pa.large_string())
    table = pa.concat_tables(source_blocks(source, USERS, options, 1 << 20))
    return table["user"].cast(pa.large_string()).unique().sort()
