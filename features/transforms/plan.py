"""What passes from stage to stage, and the work of a stage."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from features.core.dataset import visible
from features.core.errors import KithError
from features.prepared import examples
from features.prepared.manifest import Manifest
from features.prepared.records import Block
from features.prepared.schema import TableSchema, schema_of
from features.transforms.engine.runner import Addressed, Report
from features.transforms.engine.shards import Ranges
from features.transforms.engine.workspace import Workspace, file_name
from features.transforms.settings import DataSettings
from features.transforms.stages.cuts import NO_CUTS, Cuts
from features.transforms.stages.staging import Source


@dataclass
class Plan:
    """Where the blocks lie, and the little that the stages so far have decided from all of them."""

    workspace: Workspace
    settings: DataSettings
    block_rows: int
    earlier: Manifest | None  # in a rebuild, the manifest of the data that the sources came from
    facts: Manifest  # the part of the manifest that is known
    sources: list[Source] = field(default_factory=list)  # until they are read
    staged: dict[int, Report] = field(default_factory=dict)  # by index, the sources that were in memory
    names: dict[str, str] = field(default_factory=dict)  # of the first source of "rows" and of "links"
    blocks: list[tuple[str, int, int]] = field(default_factory=list)  # the table, source and number of each
    has_split_column: bool = False
    roles: dict[str, int] = field(default_factory=dict)  # of each event type, in the order of their numbers
    cuts: Cuts = NO_CUTS
    users: Ranges = field(default_factory=lambda: Ranges(()))
    items: Ranges = field(default_factory=lambda: Ranges(()))
    first_user: list[int] = field(default_factory=list)  # the number of each shard's first
    first_row: list[int] = field(default_factory=list)
    first_item: list[int] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    content: int = 0  # a checksum of the data, for the fingerprint

    @property
    def schema(self) -> dict[str, TableSchema]:
        item_types = [column["type"] for column in self.facts["item_table"]["columns"]]
        return schema_of(self.settings.folds, len(self.settings.edge_features), item_types)

    def holds(self, view: int, fold: np.ndarray) -> np.ndarray:
        """Which of the rows with these folds the view holds."""
        return visible(fold, view, self.settings.folds, by_time=bool(self.facts["fold_starts"]))

    def folds_in_views(self) -> list[np.ndarray]:
        folds = np.arange(self.settings.folds + 1)
        return [folds[self.holds(view, folds)] for view in range(self.settings.folds + 2)]

    def store(self, table: str, shard: int, block: Block) -> None:
        """Write a shard of one of the prepared data's own tables."""
        self.workspace.put(file_name(table, shard), examples.encode(block, self.schema[table]))

    def after(self, reports: list[Report]) -> Plan:
        """A copy, with the totals of the reports' whole numbers as counts."""
        plan, totals = copy.deepcopy(self), Counter[str]()
        for report in reports:
            totals.update({name: value for name, value in report.items() if isinstance(value, int)})
        plan.content = (plan.content + totals.pop("content", 0)) % 2**64
        plan.counts = Counter({**plan.counts, **totals})
        return plan


class Work:
    """One stage's work on one plan."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.workspace, self.settings = plan, plan.workspace, plan.settings

    def tasks(self) -> Sequence[Any]:
        raise NotImplementedError

    def conclude(self, reports: list[Report]) -> Plan:
        """The next plan, from every task's or every shard's report in order."""
        return self.plan.after(reports)


class MapWork(Work):
    """Tasks that share nothing. They are numbered from 0."""

    def run(self, task: int, /) -> Report:
        raise NotImplementedError


class ShuffleWork(Work):
    """Tasks that address rows to shards, and then a pass over each shard's rows."""

    def shards(self) -> int:
        raise NotImplementedError

    def scatter(self, task: Any, /) -> Addressed:
        raise NotImplementedError

    def gather(self, shard: int, given: dict[str, Block]) -> Report:
        raise NotImplementedError


def offsets(reports: list[Report], name: str, first: int, limit: int) -> list[int]:
    """The number of each shard's first user, item or row."""
    sizes = [report[name] for report in reports]
    if sum(sizes) > limit:
        raise KithError(f"the data has {sum(sizes):,} {name}, and the limit is {limit:,}")
    return list(accumulate(sizes[:-1], initial=first))


def extent(reports: list[Report], column: str, *splits: str) -> list[float] | None:
    """The lowest and highest value in these splits, from reports that hold `blocks.extremes` of each split."""
    values = [value for report in reports for split in splits for value in report[column][split]]
    return [min(values), max(values)] if values else None
