"""How the split lies in time, decided once for the manifest."""

import numpy as np

from features.core.dataset import SPLITS, TEST, TRAIN
from features.prepared import chronology
from features.prepared.manifest import Manifest
from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.hashing import draw
from features.transforms.engine.runner import Report
from features.transforms.plan import Plan, extent
from features.transforms.stages import cuts


def sample(events: Block, seed: int) -> Block:
    """What `folding` needs of one user shard's events, before they are split."""
    key, split = events["key"], events["split"]
    columns = {"time": events["timestamp"], "split": split, "lot": draw(key, "split", seed)}
    return cuts.thinned(blocks.take(columns | {"key": key ^ events["timestamp"].view(np.uint64)}, split != TEST))


def folding(plan: Plan) -> Manifest:
    """The manifest's `timed`, and its `fold_starts`: timed data is cut into folds by time."""
    events = cuts.pooled(plan.workspace.read("times", shard) for shard in range(len(plan.users)))
    time = events["time"]
    split = np.where(events["split"] == TRAIN, plan.cuts.split(time, events["lot"]), events["split"])
    timed = by_time = chronology.is_timed(time, split)
    if plan.earlier and plan.has_split_column:  # a rebuild that keeps the splits
        timed, by_time = plan.earlier["timed"], bool(plan.earlier["fold_starts"])
    starts = chronology.fold_starts(time[split == TRAIN], plan.settings.folds) if by_time else None
    return {"timed": timed, "fold_starts": starts}


def survey(events: Block) -> Report:
    """What `facts_of` needs of one user shard."""
    time, split = events["timestamp"], events["split"]
    in_order, out_of_order = chronology.count_order(events["user"], time, split)
    times = {name: blocks.extremes(time[split == index]) for index, name in enumerate(SPLITS)}
    return {"in_order": in_order, "out_of_order": out_of_order, "times": times}


def facts_of(plan: Plan, reports: list[Report]) -> Manifest:
    """The manifest's `split` and `ordered`."""
    if plan.earlier and plan.has_split_column:
        return {name: plan.earlier[name] for name in ("split", "ordered")}
    timed = plan.facts["timed"]
    train, *held_out = (extent(reports, "times", name) for name in SPLITS)
    # Later links are also hidden where a column puts only the test events after all of train.
    follows = plan.has_split_column and train and any(times and train[1] <= times[0] for times in held_out)
    return {
        "split": {
            "method": "time" if plan.cuts.by_time else "random" if plan.cuts.starts else "column",
            "validation_carved": plan.has_split_column and bool(plan.cuts.starts),
            "cut": train[1] if train and (plan.cuts.by_time or timed or follows) else None,
        },
        "ordered": timed or chronology.is_ordered(plan.counts["in_order"], plan.counts["out_of_order"]),
    }
