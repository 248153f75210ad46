"""Stage 1: stage every source, and choose the shards and each event type's role."""

from collections import Counter
from dataclasses import replace

import pyarrow as pa

from features.core.dataset import ROLES
from features.prepared import items
from features.prepared.manifest import Manifest
from features.transforms.engine.runner import Report
from features.transforms.engine.shards import Ranges
from features.transforms.engine.workspace import Workspace
from features.transforms.event_types import assign_roles
from features.transforms.plan import MapWork, Plan
from features.transforms.settings import DataSettings
from features.transforms.sources import check_sources
from features.transforms.stages.staging import Source, Staging


def first_plan(
    workspace: Workspace,
    sources: list[Source],
    item_table: pa.Table | None,
    settings: DataSettings,
    origin: Manifest,
    block_rows: int,
    earlier: Manifest | None = None,
    private: pa.Array | None = None,
) -> Plan:
    """Store what only this process holds, so that the plan is small enough to send to workers."""
    listed, described = items.to_stored(items.NO_ITEMS if item_table is None else item_table)
    plan = Plan(workspace, settings, block_rows, earlier, {"source": origin, "item_table": described})
    plan.store("item_table", 0, listed)
    private = pa.array([], pa.large_string()) if private is None else private
    plan.store("private", 0, {"id": private})
    plan.counts["private"] = len(private)
    workspace.write("listed-ids", 0, {"id": listed["id"]})
    for index, source in enumerate(sources):
        if source.in_memory:
            plan.staged[index] = staging_of(plan).stage(index, source)
        plan.sources.append(replace(source, blocks=tuple) if source.in_memory else source)
    return plan


def staging_of(plan: Plan) -> Staging:
    return Staging(plan.workspace, plan.settings.edge_features, plan.block_rows)


class SourceStaging(MapWork):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.unread = [index for index in range(len(plan.sources)) if index not in plan.staged]

    def tasks(self) -> range:
        return range(len(self.unread))

    def run(self, task: int) -> Report:
        return staging_of(self.plan).stage(self.unread[task], self.plan.sources[self.unread[task]])

    def conclude(self, reports: list[Report]) -> Plan:
        sources, by_index = self.plan.sources, self.plan.staged | dict(zip(self.unread, reports, strict=True))
        reports = [by_index[index] for index in range(len(sources))]
        check_sources(sources, reports, self.settings.scale)
        plan = replace(self.plan, sources=[], staged={}).after([])
        plan.has_split_column = any("split" in report["columns"] for report in reports)
        ignored: dict[str, set[str]] = {"rows": set(), "links": set(), "users": set()}
        samples: dict[str, list[str]] = {"users": [], "items": []}
        events: Counter[str] = Counter()
        for index, (source, report) in enumerate(zip(sources, reports, strict=True)):
            plan.names.setdefault(source.table, source.name)
            ignored[source.table].update(report["ignored"])
            events.update(report["events"])
            plan.counts[f"forgotten_{source.table}"] += report["forgotten"]
            for number, block in enumerate(report["blocks"]):
                plan.blocks.append((source.table, index, number))
                plan.counts[f"{source.table}_read"] += block["count"]
                for side, sample in samples.items():
                    sample += block.get(side, [])

        plan.roles = assign_roles(events, self.settings.goal, self.settings.negative, plan.facts["source"]["name"])
        plan.facts["event_types"] = [
            {"name": name, "role": ROLES[role], "events": events[name]} for name, role in plan.roles.items()
        ]
        plan.facts["ignored_columns"] = {table: sorted(names) for table, names in ignored.items() if names}
        rows, links = plan.counts["rows_read"], plan.counts["links_read"]
        plan.users = Ranges.from_sample(samples["users"], rows + links, plan.block_rows)
        plan.items = Ranges.from_sample(samples["items"], rows, plan.block_rows)
        return plan
