"""How the split lies in time, decided once for the manifest."""

import numpy as np

from features.core.dataset import SPLITS, TEST
from features.prepared import chronology
from features.prepared.manifest import Manifest
from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.runner import Report
from features.transforms.engine.workspace import Workspace
from features.transforms.plan import Plan, extent
from features.transforms.stages import cuts


def survey(workspace: Workspace, shard: int, events: Block, key: np.ndarray) -> Report:
    """What `facts_of` needs of one user shard. `key` is a hash of each event."""
    time, split = events["timestamp"], events["split"]
    sample = blocks.take({"key": key, "timestamp": time, "split": split}, split != TEST)
    workspace.write("times", shard, cuts.thinned(sample))
    in_order, out_of_order = chronology.count_order(events["user"], time, split)
    times = {name: blocks.extremes(time[split == index]) for index, name in enumerate(SPLITS)}
    return {"in_order": in_order, "out_of_order": out_of_order, "times": times}


def facts_of(plan: Plan, reports: list[Report]) -> Manifest:
    """The manifest's `split`, `timed` and `ordered`."""
    if plan.earlier and plan.has_split_column:  # a rebuild that keeps the splits
        return {name: plan.earlier[name] for name in ("split", "timed", "ordered")}
    sample = cuts.pooled(plan.workspace.read("times", shard) for shard in range(len(reports)))
    timed = chronology.is_timed(sample["timestamp"], sample["split"])
    train, *held_out = (extent(reports, "times", name) for name in SPLITS)
    # Later links are also hidden where a column puts only the test events after all of train.
    follows = plan.has_split_column and train and any(times and train[1] <= times[0] for times in held_out)
    return {
        "split": {
            "method": "time" if plan.cuts.by_time else "random" if plan.cuts.starts else "column",
            "validation_carved": plan.has_split_column and bool(plan.cuts.starts),
            "cut": train[1] if train and (plan.cuts.by_time or timed or follows) else None,
        },
        "timed": timed,
        "ordered": timed or chronology.is_ordered(plan.counts["in_order"], plan.counts["out_of_order"]),
    }
