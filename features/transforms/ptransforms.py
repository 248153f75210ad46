"""The stages as Beam transforms, for a pipeline of your own.

Between two stages flows a collection of one `Plan`. The data itself stays in blocks in a scratch folder.

    pipeline | PrepareData("events-*.parquet", "data", scratch="scratch", goal=["purchase"])

is short for

    (
        pipeline
        | FindSources("events-*.parquet", scratch="scratch", goal=["purchase"])
        | ReadEvents()
        | MergeEvents()
        | SplitEvents()
        | ComputeStatistics()
        | ComputeTrustStrengths()
        | FindCoClicks()
        | WritePreparedData("data")
    )
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import apache_beam as beam

from features import reading, storage
from features.prepared import publishing
from features.prepared.manifest import Manifest
from features.transforms.engine.runner import Parcel, Report, Runner, gathered, parcels
from features.transforms.engine.workspace import Workspace
from features.transforms.plan import MapWork, Plan, ShuffleWork
from features.transforms.settings import BLOCK_ROWS, DataSettings
from features.transforms.sources import sources_of
from features.transforms.stages.coclicks import CoClicking
from features.transforms.stages.merging import Merging
from features.transforms.stages.reading import SourceStaging, first_plan
from features.transforms.stages.splitting import Splitting
from features.transforms.stages.statistics import Statistics
from features.transforms.stages.trust import Trust
from features.transforms.stages.writing import write


class FindSources(beam.PTransform):
    """Gives the first plan. Apply it to a pipeline, or to a collection to wait for, such as `WriteToParquet`'s.

    Args:
        interactions, trust, item_table: each a path or a glob that the workers reach.
        scratch: a folder or an address that all workers reach.
        read_options, trust_options, item_options: what each of those files does not say itself. The last two default
            to `read_options` without its `columns`.
        item_types: how to read columns of the item table, such as `{"size": "category"}`.
        block_rows: about how many rows a worker holds at once.
        settings: fields of `features.transforms.DataSettings`.
    """

    def __init__(
        self,
        interactions: str,
        *,
        scratch: str,
        trust: str | None = None,
        item_table: str | None = None,
        read_options: reading.ReadOptions | None = None,
        trust_options: reading.ReadOptions | None = None,
        item_options: reading.ReadOptions | None = None,
        item_types: Mapping[str, str] | None = None,
        block_rows: int = BLOCK_ROWS,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.interactions, self.trust, self.item_table = interactions, trust, item_table
        self.scratch, self.block_rows, self.settings = scratch, block_rows, DataSettings.checked(**settings)
        self.read_options, self.item_types = read_options or reading.ReadOptions(), dict(item_types or {})
        shared = replace(self.read_options, columns=None)
        self.trust_options = replace(trust_options or shared, extra=self.settings.edge_features)
        self.item_options = item_options or shared

    def expand(self, before: Any) -> beam.PCollection:
        once = beam.combiners.Count.Globally() if isinstance(before, beam.PCollection) else beam.Impulse()
        return before | "Once" >> once | "Plan" >> beam.Map(self._plan)

    def _plan(self, _: Any) -> Plan:
        origin = {"name": str(self.interactions), "synthetic": False, "graph": "real"}
        item_table = None
        if self.item_table:
            item_table = reading.read_item_table(self.item_table, self.item_options, self.item_types)
            origin["item_table"] = str(self.item_table)
        options, scale_stated = self.read_options, bool(self.settings.scale)
        sources = sources_of("rows", self.interactions, options, self.block_rows, None, scale_stated, item_table)
        if self.trust:
            sources += sources_of("links", self.trust, self.trust_options, self.block_rows)
        return first_plan(Workspace.inside(self.scratch), sources, item_table, self.settings, origin, self.block_rows)


class Stage(beam.PTransform):
    """From one plan to the next. The plan reaches each task by a join: Dask can repeat the rows of a side input."""

    work: type[MapWork] | type[ShuffleWork]
    progress: str

    def expand(self, plans: beam.PCollection) -> beam.PCollection:
        works = plans | "Work" >> beam.Map(self.work)
        tasks = works | "Tasks" >> beam.FlatMap(lambda work: ((work, task) for task in work.tasks())) | beam.Reshuffle()
        if issubclass(self.work, ShuffleWork):
            shards = works | "Shards" >> beam.FlatMap(lambda work: ((shard, work) for shard in range(work.shards())))
            scattered = tasks | "Scatter" >> beam.FlatMapTuple(lambda work, task: parcels(task, work.scatter))
            reports = (shards, scattered) | "ByShard" >> beam.CoGroupByKey() | "Gather" >> beam.MapTuple(_gather)
        else:
            reports = tasks | "Run" >> beam.MapTuple(lambda work, task: (task, work.run(task)))
        keyed = works | "KeyWork" >> beam.WithKeys(0), reports | "KeyReports" >> beam.WithKeys(0)
        return keyed | "AllReports" >> beam.CoGroupByKey() | "Conclude" >> beam.MapTuple(_conclude)

    def run_alone(self, plan: Plan, runner: Runner) -> Plan:
        """The same work as a whole pipeline, with the next plan made in this process."""
        work = self.work(plan)
        if isinstance(work, ShuffleWork):
            return work.conclude(runner.shuffle(self.label, work.tasks(), work.scatter, work.shards(), work.gather))
        return work.conclude(runner.map(self.label, len(work.tasks()), work.run) if work.tasks() else [])


class ReadEvents(Stage):
    """Reads the files into blocks, and settles each event type's role."""

    work, progress = SourceStaging, "reading"


class MergeEvents(Stage):
    """Shuffles by user: orders each user's events, merges repeated links, and numbers the users."""

    work, progress = Merging, "ordering events, by user"


class SplitEvents(Stage):
    """Gives each event its split, derives the rows and their folds, and numbers the items."""

    work, progress = Splitting, "splitting, and numbering the items"


class ComputeStatistics(Stage):
    """Counts, means and buckets in every view, and whether the split follows time."""

    work, progress = Statistics, "means, buckets and histories"


class ComputeTrustStrengths(Stage):
    """Each link's strength and reciprocity in every view."""

    work, progress = Trust, "trust strengths"


class FindCoClicks(Stage):
    """Each item's strongest links to other items in every view."""

    work, progress = CoClicking, "co-clicks"


def stages() -> list[Stage]:
    return [ReadEvents(), MergeEvents(), SplitEvents(), ComputeStatistics(), ComputeTrustStrengths(), FindCoClicks()]


class WritePreparedData(beam.PTransform):
    """Publishes the last plan's data at a folder or an address, clears the scratch files, and gives the manifest."""

    def __init__(self, output: storage.Place) -> None:
        super().__init__()
        self.output = output

    def expand(self, plans: beam.PCollection) -> beam.PCollection:
        # The shuffle keeps a runner from repeating the write after the scratch files have gone.
        written = plans | "Write" >> beam.Map(self._write) | beam.Reshuffle()
        return written | "Clear" >> beam.MapTuple(_clear)

    def _write(self, plan: Plan) -> tuple[Workspace, Manifest]:
        with publishing.claimed(self.output):
            return plan.workspace, write(plan, self.output)


class PrepareData(beam.PTransform):
    """Every stage in turn. It takes `FindSources`' input and arguments, and gives a collection of the manifest."""

    def __init__(self, interactions: str, output: storage.Place, **arguments: Any) -> None:
        super().__init__()
        self.steps = [FindSources(interactions, **arguments), *stages(), WritePreparedData(output)]

    def expand(self, before: Any) -> beam.PCollection:
        for step in self.steps:
            before |= step
        return before


def _gather(shard: int, group: tuple[Iterable[ShuffleWork], Iterable[Parcel]]) -> tuple[int, Report]:
    (work,), received = group
    return gathered((shard, received), work.gather)


def _conclude(_: int, group: tuple[Iterable[MapWork | ShuffleWork], Iterable[tuple[int, Report]]]) -> Plan:
    (work,), reports = group
    return work.conclude([report for _, report in sorted(reports, key=lambda numbered: numbered[0])])


def _clear(workspace: Workspace, manifest: Manifest) -> Manifest:
    workspace.clear()
    return manifest
