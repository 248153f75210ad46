"""The driver: runs the stages in turn, makes the few decisions that need all shards, and publishes."""

import math
import uuid
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from features import storage
from features.core import atomic, limits
from features.core.command import say
from features.core.dataset import SPLITS
from features.core.errors import KithError
from features.prepared import publishing
from features.prepared.manifest import FORMAT_VERSION, Manifest, digest
from features.transforms.engine.options import PipelineOptions, temp_location, threaded
from features.transforms.engine.runner import Report, Runner
from features.transforms.engine.shards import Ranges
from features.transforms.engine.workspace import Workspace, file_name
from features.transforms.settings import DataSettings
from features.transforms.sources import check_sources
from features.transforms.stages.coclicks import CoClicking
from features.transforms.stages.merging import Merging
from features.transforms.stages.splitting import Cuts, Splitting, choose_cuts
from features.transforms.stages.staging import Source, Staging
from features.transforms.stages.statistics import STEPS, TOLERANCE, Statistics, folds_in_views
from features.transforms.stages.trust import Trust

THREADED_ROWS = 2_000_000  # below this there are too few shards to pay for starting threads


def prepare(
    sources: list[Source],
    output: storage.Place,
    settings: DataSettings,
    origin: dict[str, Any],
    options: PipelineOptions,
    block_rows: int,
    earlier: Manifest | None = None,
    item_table: pa.Table | None = None,
) -> Manifest:
    """Turn the sources into prepared data in `output`.

    `origin` goes into the manifest as it is. `earlier` is the manifest of the data that the sources came from.
    """
    output = storage.local(output, "--output")
    with publishing.claimed(output):
        parent = temp_location(options) or str(output.resolve())
        workspace = Workspace(f"{parent.rstrip('/')}/{atomic.PARTIAL}{uuid.uuid4().hex[:12]}-work")
        try:
            job = Job(Runner(options, workspace), settings, sources, block_rows)
            job.read()
            job.merge(mirror=settings.mutual and not (earlier and earlier["settings"]["mutual"]))
            job.split(earlier["split"] if earlier and job.has_split_column else None)
            job.describe()
            return job.publish(output, origin)
        finally:
            workspace.clear()


class Job:
    def __init__(self, runner: Runner, settings: DataSettings, sources: list[Source], block_rows: int) -> None:
        self.runner, self.workspace = runner, runner.workspace
        self.settings, self.sources, self.block_rows = settings, sources, block_rows
        self.staging = Staging(self.workspace, settings.edge_features, block_rows)
        self.counts: Counter[str] = Counter()
        self.content = 0
        self.facts: Manifest = {}

    def read(self) -> None:
        say("[1/6] reading")
        files = [(index, source) for index, source in enumerate(self.sources) if not source.in_memory]
        read = iter(self.runner.map("Read", len(files), partial(_stage_file, self.staging, files)) if files else ())
        reports = [
            self.staging.stage(index, source) if source.in_memory else next(read)
            for index, source in enumerate(self.sources)
        ]
        check_sources(self.sources, reports, self.settings.scale)
        self.has_split_column = any("split" in report["columns"] for report in reports)
        self.blocks = []
        ignored: dict[str, set[str]] = {"rows": set(), "links": set(), "users": set()}
        samples: dict[str, list[str]] = {"users": [], "items": []}
        for index, (source, report) in enumerate(zip(self.sources, reports, strict=True)):
            ignored[source.table].update(report["ignored"])
            for number, block in enumerate(report["blocks"]):
                self.blocks.append((source.table, index, number))
                self.counts[f"{source.table}_read"] += block["count"]
                for side, sample in samples.items():
                    sample += block.get(side, [])
        self.facts["ignored_columns"] = {table: sorted(names) for table, names in ignored.items() if names}
        rows, links = self.counts["rows_read"], self.counts["links_read"]
        self.users = Ranges.from_sample(samples["users"], rows + links, self.block_rows)
        self.items = Ranges.from_sample(samples["items"], rows, self.block_rows)

    def merge(self, mirror: bool) -> None:
        say("[2/6] merging repeats, by user")
        stage = Merging(self.workspace, self.settings, self.users, self.staging.no_links(), mirror)
        reports = self.runner.shuffle("Merge", self.blocks, stage.scatter, len(self.users), stage.gather)
        self.first_user = _offsets(reports, "users", 1, limits.MAX_VOCABULARY)
        self.first_row = _offsets(reports, "rows", 0, limits.MAX_ROWS)
        self._add(reports)
        self.counts["repeated_rows"] = self.counts["rows_read"] - self.counts["rows"]
        if self.counts["links"] and not self.counts["linked_users_with_rows"]:
            rows, links = (next(each.name for each in self.sources if each.table == kind) for kind in ("rows", "links"))
            raise KithError(
                f"no id in {links} is a user in {rows}. Ids are compared as text, so 7, 007 and 7.0 all differ"
            )

    def split(self, kept_split: dict[str, Any] | None) -> None:
        say("[3/6] splitting, and numbering the items")
        cuts = self._cuts()
        stage = Splitting(self.workspace, self.settings, cuts, self.items, self.first_user, self.first_row)
        reports = self.runner.shuffle("Split", range(len(self.users)), stage.scatter, len(self.items), stage.gather)
        self.first_item = _offsets(reports, "items", 1, limits.MAX_VOCABULARY)
        for name in SPLITS:
            del self.counts[name]
        self._add(reports)

        train, *held_out = (_range(reports, "times", name) for name in SPLITS)
        # A column, too, splits by time when all of a held-out split comes after all of train.
        follows = self.has_split_column and train and any(times and train[1] <= times[0] for times in held_out)
        self.facts["split"] = kept_split or {
            "method": "time" if cuts.by_time else "random" if cuts.starts else "column",
            "validation_carved": self.has_split_column and bool(cuts.starts),
            "cut": train[1] if train and (cuts.by_time or follows) else None,
        }
        for key, names in (("train_scale", SPLITS[:1]), ("scale", SPLITS)):
            found = _range(reports, "ratings", *names)
            self.facts[key] = found and list(self.settings.scale or found)
        self.facts["global_mean"] = [_mean(reports, seen) for seen in folds_in_views(self.settings.folds)]

    def describe(self) -> None:
        low, high = self.facts["train_scale"] or self.facts["scale"] or (0, 0)
        step = (high - low) / STEPS or 1.0
        delta = step if self.settings.delta is None else self.settings.delta
        self.facts |= {"step": step, "delta": delta}
        users, items = len(self.users), len(self.items)

        say("[4/6] means, buckets and histories")
        offsets = self.first_user, self.first_row, self.first_item
        statistics = Statistics(self.workspace, self.settings, self.facts["global_mean"], step, *offsets)
        self.runner.shuffle("Describe", range(items), statistics.scatter, users, statistics.gather)

        # These two stages shuffle nothing, and spend their time in NumPy and SciPy, which release the interpreter.
        large = self.counts["rows"] >= THREADED_ROWS
        runner = Runner(threaded(self.runner.options), self.workspace) if large else self.runner
        say("[5/6] trust strengths")
        cut = self.facts["split"]["cut"]
        trust = Trust(self.workspace, self.settings, self.users, self.first_user, delta + TOLERANCE * step, cut)
        self._add(runner.map("Trust", users, trust.work))

        say("[6/6] co-clicks")
        self._add(runner.map("CoClick", items, CoClicking(self.workspace, self.settings, items).work))

    def publish(self, output: Path, origin: dict[str, Any]) -> Manifest:
        settings = self.settings.model_dump(mode="json")
        # Settings that only chose the rows, splits and links are left out: `content` covers those themselves.
        shaping = ("split_seed", "folds", "tau", "coclick_neighbours", "coclick_history", "edge_features")
        identity = [settings[name] for name in shaping] + [self.facts[key] for key in ("scale", "train_scale", "delta")]
        shards = dict.fromkeys(("rows", "users", "links"), self.users)
        shards |= dict.fromkeys(("item_histories", "items", "coclicks"), self.items)
        facts = self.facts | {
            "fingerprint": digest([FORMAT_VERSION, self.content, identity]),
            "source": origin,
            "settings": settings,
            "counts": {name: self.counts[name] for name in COUNTS},
        }
        files = {table: [file_name(table, shard) for shard in range(len(ranges))] for table, ranges in shards.items()}
        return publishing.publish(output, facts, files, self.workspace.get, self._splits())

    def _cuts(self) -> Cuts:
        rows = next(source.name for source in self.sources if source.table == "rows")
        if not self.counts["train"]:
            raise KithError(f"the split column of {rows} names no train rows")
        if self.counts["validation"]:
            return Cuts(False, ())
        if self.counts["train"] < 2:
            raise KithError(f"{rows} has one distinct interaction to train and validate on; at least two are needed")
        timed = self.counts["untimed"] < self.counts["rows"]
        if self.settings.split == "time" and not timed:
            raise KithError(f"--split time needs timestamps, and {rows} has none")
        samples = (self.workspace.read("sample", shard) for shard in range(len(self.users)))
        shares = self.settings.shares[: 2 if self.has_split_column else 3]
        return choose_cuts(samples, shares, timed and self.settings.split != "random")

    def _splits(self) -> Iterator[pa.Table]:
        for shard in range(len(self.users)):
            rows = self.workspace.read("merged-rows", shard)
            columns = {"user": self.workspace.read("user-ids", shard)["id"].take(rows["user"]), "item": rows["item"]}
            for name, absent in (("rating", "unrated"), ("timestamp", "untimed")):
                if self.counts[absent] < self.counts["rows"]:
                    columns[name] = pa.array(rows[name], from_pandas=True)
            yield pa.table(columns | {"split": pa.array(SPLITS).take(self.workspace.read("assigned", shard)["split"])})

    def _add(self, reports: list[Report]) -> None:
        for report in reports:
            self.content = (self.content + report.pop("content", 0)) % 2**64
            self.counts.update({name: value for name, value in report.items() if isinstance(value, int)})


COUNTS = (
    *("rows_read", "repeated_rows", "rows", "unrated", "untimed", *SPLITS, "users", "users_without_rows", "items"),
    *("links_read", "self_links", "repeated_links", "untrusted_links", "links", "late_links", "coclicks"),
)


def _stage_file(staging: Staging, files: list[tuple[int, Source]], task: int) -> Report:
    return staging.stage(*files[task])


def _offsets(reports: list[Report], name: str, first: int, limit: int) -> list[int]:
    """The number of each shard's first user, item or row."""
    sizes = [report[name] for report in reports]
    if sum(sizes) > limit:
        raise KithError(f"the data has {sum(sizes):,} {name}, and the limit is {limit:,}")
    return list(accumulate(sizes[:-1], initial=first))


def _range(reports: list[Report], column: str, *splits: str) -> list[float] | None:
    values = [value for report in reports for split in splits for value in report[column][split]]
    return [min(values), max(values)] if values else None


def _mean(reports: list[Report], folds: np.ndarray) -> float:
    total = math.fsum(part for report in reports for fold in folds for part in report["rating_sums"][fold])
    return total / max(1, sum(report["rating_counts"][fold] for report in reports for fold in folds))
