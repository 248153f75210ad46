"""A stage as a Beam pipeline. Its elements are whole blocks, so Python pays once a block."""

import json
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions

from features import storage
from features.core.errors import KithError
from features.prepared import records
from features.prepared.records import Block
from features.transforms.engine.options import is_local, new_pipeline, workers_lack_options
from features.transforms.engine.quiet import FAULT_MARK
from features.transforms.engine.waiting import wait_for
from features.transforms.engine.workspace import Workspace

Report = dict[str, Any]  # the little that a task tells the driver, as JSON
Addressed = Iterable[tuple[int, str, Block]]  # shard, table, rows
Parcel = tuple[str, bytes | tuple[str, int, int]]  # a table, and its rows or their file, offset and size

# Runners wrap a worker's exception in their own ways, but all of them keep its text.
FAULT = re.compile(f"{FAULT_MARK}([0-9a-f]+):")


@dataclass(frozen=True)
class Runner:
    options: PipelineOptions
    workspace: Workspace

    def map(self, stage: str, tasks: int, work: Callable[[int], Report]) -> list[Report]:
        """Run `work` for each task."""
        self._run(stage, range(tasks), "Work" >> beam.Map(_work, self._sent(work)))
        return self._reports(stage, tasks)

    def shuffle(
        self,
        stage: str,
        tasks: Sequence[Any],
        scatter: Callable[[Any], Addressed],
        shards: int,
        gather: Callable[[int, dict[str, Block]], Report],
    ) -> list[Report]:
        """Run `scatter` for each task, then `gather` on the rows addressed to each shard, in no fixed order."""
        # The local runner holds a whole shuffle in memory, so there only the parcels' places go through it.
        spill, on_disk = Workspace.inside(self.workspace.root), not storage.is_address(self.workspace.root)
        spills = on_disk and is_local(self.options)
        send = (_spilled_parcels, scatter, spill) if spills else (parcels, self._sent(scatter))
        steps = (
            "Scatter" >> beam.FlatMap(*send)
            | "ByShard" >> beam.GroupByKey()
            | "Gather" >> beam.Map(gathered, self._sent(gather))
        )
        self._run(stage, tasks, steps)
        if spills:
            spill.clear()
        return self._reports(stage, shards)

    def _run(self, stage: str, tasks: Sequence[Any], steps: beam.PTransform) -> None:
        try:
            pipeline = new_pipeline(self.options)
            reports = pipeline | "Tasks" >> beam.Create(tasks) | stage >> steps
            _ = reports | "Report" >> beam.Map(_report, self._sent(self.workspace.put), stage)
            wait_for(pipeline.run(), stage)
        except Exception as error:
            if fault := FAULT.search(str(error)):
                raise KithError(bytes.fromhex(fault[1]).decode()) from None
            raise

    def _sent(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return partial(_with_file_systems, self.options, function) if workers_lack_options(self.options) else function

    def _reports(self, stage: str, count: int) -> list[Report]:
        reports = [json.loads(self.workspace.get(f"{stage}-{index}.json")) for index in range(count)]
        for report in reports:
            if "refusal" in report:
                raise KithError(report["refusal"])
        return reports


def _with_file_systems(options: PipelineOptions, function: Callable[..., Any], *arguments: Any) -> Any:
    storage.configure(options)
    return function(*arguments)


@contextmanager
def _disk_faults_marked() -> Iterator[None]:
    try:
        yield
    except (OSError, KithError) as error:
        raise RuntimeError(f"{FAULT_MARK}{str(error).encode(errors='replace').hex()}: {error}") from None


def _work(task: int, work: Callable[[int], Report]) -> tuple[int, Report]:
    with _disk_faults_marked():
        try:
            return task, work(task)
        except KithError as error:
            # Raised, it would be logged with a traceback and retried, and the first of several would vary.
            return task, {"refusal": str(error)}


def parcels(task: Any, scatter: Callable[[Any], Addressed]) -> Iterator[tuple[int, Parcel]]:
    with _disk_faults_marked():
        for shard, table, block in scatter(task):
            yield shard, (table, _packed(block))


def _spilled_parcels(task: Any, scatter: Callable[[Any], Addressed], spill: Workspace) -> list[tuple[int, Parcel]]:
    name, places = uuid.uuid4().hex, list[tuple[int, Parcel]]()

    def payloads() -> Iterator[bytes]:
        offset = 0
        for shard, table, block in scatter(task):
            yield (payload := _packed(block))
            places.append((shard, (table, (storage.join(spill.root, name), offset, len(payload)))))
            offset += len(payload)

    with _disk_faults_marked():
        spill.put(name, payloads())
    return places


def _packed(block: Block) -> bytes:
    return records.serialize(records.to_table(block), compression="lz4")


def gathered(
    group: tuple[int, Iterable[Parcel]], gather: Callable[[int, dict[str, Block]], Report]
) -> tuple[int, Report]:
    shard, parcels = group
    parts = defaultdict(list)
    with _disk_faults_marked():
        for table, sent in parcels:
            payload = sent if isinstance(sent, bytes) else np.fromfile(sent[0], np.uint8, sent[2], offset=sent[1])
            parts[table].append(records.deserialize(payload))
        blocks = {table: records.to_block(pa.concat_tables(parts.pop(table))) for table in list(parts)}
        return shard, gather(shard, blocks)


def _report(result: tuple[int, Report], put: Callable[[str, list[bytes]], None], stage: str) -> None:
    index, report = result
    with _disk_faults_marked():
        put(f"{stage}-{index}.json", [json.dumps(report).encode()])
