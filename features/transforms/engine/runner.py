"""A stage as a Beam pipeline. Its elements are whole blocks, so Python pays once a block."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions

from features.core.errors import KithError
from features.prepared import records
from features.prepared.records import Block
from features.transforms.engine.options import new_pipeline
from features.transforms.engine.quiet import quiet
from features.transforms.engine.workspace import Workspace

Report = dict[str, Any]  # the little that a task tells the driver, as JSON
Addressed = Iterable[tuple[int, str, Block]]  # shard, table, rows
Parcel = tuple[str, bytes]

# Runners wrap a worker's exception in their own ways, but all of them keep its text.
FAULT = re.compile(r"kith-fault:([0-9a-f]+):")


@dataclass(frozen=True)
class Runner:
    options: PipelineOptions
    workspace: Workspace

    def map(self, stage: str, tasks: int, work: Callable[[int], Report]) -> list[Report]:
        """Run `work` for each task."""
        self._run(stage, range(tasks), "Work" >> beam.Map(_work, work))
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
        steps = (
            "Scatter" >> beam.FlatMap(parcels, scatter)
            | "ByShard" >> beam.GroupByKey()
            | "Gather" >> beam.Map(gathered, gather)
        )
        self._run(stage, tasks, steps)
        return self._reports(stage, shards)

    def _run(self, stage: str, tasks: Sequence[Any], steps: beam.PTransform) -> None:
        try:
            with quiet():
                pipeline = new_pipeline(self.options)
                reports = pipeline | "Tasks" >> beam.Create(tasks) | stage >> steps
                _ = reports | "Report" >> beam.Map(_report, self.workspace, stage)
                result = pipeline.run()
                try:
                    result.wait_until_finish()
                finally:
                    _disconnect(result)
        except Exception as error:
            if fault := FAULT.search(str(error)):
                raise KithError(bytes.fromhex(fault[1]).decode()) from None
            raise

    def _reports(self, stage: str, count: int) -> list[Report]:
        reports = [json.loads(self.workspace.get(f"{stage}-{index}.json")) for index in range(count)]
        for report in reports:
            if "refusal" in report:
                raise KithError(report["refusal"])
        return reports


def _disconnect(result: Any) -> None:
    """The Dask runner opens a client for each pipeline, perhaps with a cluster of its own, and never closes it."""
    if client := getattr(result, "client", None):
        client.close()


@contextmanager
def _disk_faults_marked() -> Iterator[None]:
    try:
        yield
    except (OSError, KithError) as error:
        raise RuntimeError(f"kith-fault:{str(error).encode(errors='replace').hex()}: {error}") from None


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
            # The local runner holds a whole shuffle in memory.
            yield shard, (table, records.serialize(records.to_table(block), compression="lz4"))


def gathered(
    group: tuple[int, Iterable[Parcel]], gather: Callable[[int, dict[str, Block]], Report]
) -> tuple[int, Report]:
    shard, parcels = group
    parts = defaultdict(list)
    for table, payload in parcels:
        parts[table].append(records.deserialize(payload))
    blocks = {table: records.to_block(pa.concat_tables(parts.pop(table))) for table in list(parts)}
    with _disk_faults_marked():
        return shard, gather(shard, blocks)


def _report(result: tuple[int, Report], workspace: Workspace, stage: str) -> None:
    index, report = result
    with _disk_faults_marked():
        workspace.put(f"{stage}-{index}.json", [json.dumps(report).encode()])
