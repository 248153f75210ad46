"""A user's files and frames as the pipeline's sources, and the checks that need all of them read."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from features import reading
from features.core.errors import KithError
from features.transforms.engine.runner import Report
from features.transforms.scale import check_scale
from features.transforms.stages.staging import LINE_BITS, Source, check_event_types

KINDS = {"rows": reading.INTERACTIONS, "links": reading.TRUST}


def sources_of(table: str, given: Any, options: reading.ReadOptions, block_rows: int) -> list[Source]:
    """`given` is a frame, a path or a glob."""
    kind = KINDS[table]
    if isinstance(given, pd.DataFrame):
        return [Source(table, kind.frame, partial(reading.frame_blocks, given, kind, options, block_rows), True)]
    paths = reading.match(given)
    read = reading.read_blocks if len(paths) == 1 else _read_shard
    # Workers may start in another directory.
    return [
        Source(table, path, partial(read, path if "://" in path else os.path.abspath(path), kind, options, block_rows))
        for path in paths
    ]


def _read_shard(*arguments: Any) -> Iterator[pa.Table]:
    try:
        yield from reading.read_blocks(*arguments)
    except reading.NoRows:
        return


def check_sources(sources: list[Source], reports: list[Report], scale: tuple[float, float] | None) -> None:
    for table in KINDS:
        read = [(source.name, report) for source, report in zip(sources, reports, strict=True) if source.table == table]
        filled = [(name, ", ".join(report["columns"])) for name, report in read if report["blocks"]]
        if read and not filled:
            raise KithError(f"{read[0][0]} has no rows, nor has any file read with it")
        for name, columns in filled:
            if columns != filled[0][1]:
                raise KithError(f"{name} has the columns {columns}, but {filled[0][0]} has {filled[0][1]}")

    check_event_types({name for report in reports for name in report["events"]}, sources[0].name)

    def locate(place: int) -> str:
        source, line = divmod(place, 1 << LINE_BITS)
        return reading.locate(sources[source].name, line)

    tallies = [block["ratings"] for report in reports for block in report["blocks"] if block.get("ratings")]
    check_scale(tallies, scale, locate)
