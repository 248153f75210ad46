"""A run's metrics, from its record."""

from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import SPLITS, TEST, VALIDATION
from models.tasks import metrics
from pipeline.runs.record import Record

GROUPS = 4


def truth(record: Record, split: int) -> pd.DataFrame:
    return record.rows[record.rows["target"] & (record.rows["split"] == split)]


def final_split(record: Record) -> int:
    """The test rows, or the validation rows of data that has none."""
    return TEST if len(truth(record, TEST)) else VALIDATION


def headline(record: Record) -> str:
    return record.task.headline(record.run["settings"]["k"])


def unit_values(record: Record, split: int, system: str = "score") -> pd.DataFrame:
    """Each metric for each row (ratings) or user (ranking), indexed by user. `system` is "score" or "baseline"."""
    lists = record.lists[record.lists["split"] == split]
    return record.task.metrics(truth(record, split), lists, system, record.run["settings"]["k"])


def breakdown(record: Record, values: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """Users in up to four groups by their number of interactions, and of friends, with each metric's quartiles."""
    per_user = values.groupby(level=0).mean()
    if "rmse" in per_user:
        per_user["rmse"] **= 0.5
    found: dict[str, list[dict[str, Any]]] = {}
    for name in ("interactions", "friends"):
        size = record.users[name].loc[per_user.index]
        edges = np.unique(np.quantile(size, np.arange(1, GROUPS) / GROUPS, method="lower"))
        found[name] = [
            {
                "from": int(members.min()),
                "to": int(members.max()),
                "users": len(members),
                "metrics": metrics.average(values[values.index.isin(members.index)]),
                "quartiles": per_user.loc[members.index].quantile([0.25, 0.5, 0.75]).dropna(axis=1).to_dict("list"),
            }
            for _, members in size.groupby(np.searchsorted(edges, size))
        ]
    return found


def figures(record: Record) -> dict[str, Any]:
    """Each split's metrics beside the baseline's, a paired test of the headline metric, and the breakdown."""
    name = headline(record)
    found: dict[str, Any] = {"model": record.run["model"], "task": record.run["task"], "headline": name}
    found["baseline"] = {"name": record.task.baseline, "test": None}
    found |= {"test": None, "against_baseline": {}, "breakdown": {}}
    for split in range(VALIDATION, final_split(record) + 1):
        ours, theirs = unit_values(record, split), unit_values(record, split, "baseline")
        found[SPLITS[split]], found["baseline"][SPLITS[split]] = metrics.average(ours), metrics.average(theirs)
        found["against_baseline"][SPLITS[split]] = metrics.paired_test(ours[name], theirs[name])
        found["breakdown"][SPLITS[split]] = breakdown(record, ours)
    return found


def table(found: dict[str, Any]) -> str:
    """The metrics as text, with the paired tests in words."""
    systems = {found["model"]: found, found["baseline"]["name"]: found["baseline"]}
    tests = [(split, found["baseline"]["name"], test) for split, test in found["against_baseline"].items()]
    lines = {(split, name): system[split] for split in found["against_baseline"] for name, system in systems.items()}
    if other := found.get("against"):
        lines[other["split"], "other system"] = other["metrics"]
        tests.append((other["split"], "the other system", other["paired"]))
    text = [pd.DataFrame(lines).T.to_string(float_format="{:.4f}".format, na_rep="")]
    for split, name, test in tests:
        text.append(
            f"{split} {found['headline']}, {found['model']} minus {name}: {test['difference']:+.4f} "
            f"(95% interval {test['low']:+.4f} to {test['high']:+.4f}, p = {test['p_value']:.2g})"
        )
    return "\n".join(text)


def breakdown_table(found: dict[str, Any]) -> str:
    """The headline metric of each group of users, on the last split there is."""
    name, (split, groups) = found["headline"], list(found["breakdown"].items())[-1]
    lines = {
        (f"by {size}", f"{group['from']} to {group['to']}"): [
            group["users"],
            group["metrics"][name],
            *group["quartiles"][name],
        ]
        for size, members in groups.items()
        for group in members
    }
    frame = pd.DataFrame(lines, ["users", f"{split} {name}", "lower quartile", "median", "upper quartile"]).T
    return frame.astype({"users": int}).to_string(float_format="{:.4f}".format)
