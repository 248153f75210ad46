"""A run's metrics, from its record."""

from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import SPLITS, TEST, VALIDATION
from models.tasks import metrics, next_event
from pipeline.runs.record import Record, is_timed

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


def breakdown(record: Record, values: pd.DataFrame, split: int | None = None) -> dict[str, list[dict[str, Any]]]:
    """Users in up to four groups by their number of interactions, and of friends, with each metric's quartiles.

    The numbers are those that the model knew when it answered `split`, by default the final one.
    """
    prefix = "test_" if is_timed(record.run) and (split or final_split(record)) == TEST else ""
    per_user = values.groupby(level=0).mean()
    if "rmse" in per_user:
        per_user["rmse"] **= 0.5
    found: dict[str, list[dict[str, Any]]] = {}
    for name in ("interactions", "friends"):
        size = record.users[prefix + name].loc[per_user.index]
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
        found["breakdown"][SPLITS[split]] = breakdown(record, ours, split)
    by_split = () if record.next_events is None else record.next_events.groupby("split")
    found["next_event"] = {SPLITS[split]: _next_event_figures(asked) for split, asked in by_split}
    names = {"score": "model", "baseline": "popularity"}
    found["variety"] = {names[system]: values for system, values in record.run.get("variety", {}).items()}
    return found | {"timed": is_timed(record.run)}


def _next_event_figures(asked: pd.DataFrame) -> dict[str, Any]:
    """For each metric: how many events were asked about, the model's mean, and each baseline's with a paired test."""
    ours = next_event.metrics(asked, "score")
    found: dict[str, Any] = {
        name: {"events": len(values), "model": float(values.mean()), "against": {}} for name, values in ours.items()
    }
    for baseline in next_event.BASELINES:
        for name, theirs in next_event.metrics(asked, baseline).items():
            found[name][baseline] = float(theirs.mean())
            found[name]["against"][baseline] = metrics.paired_test(ours[name], theirs)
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
    text += [_in_words(f"{split} {found['headline']}", found["model"], name, test) for split, name, test in tests]
    if found["timed"] and found["test"]:
        text.append("The data is timed, so the test answers draw on the train and validation events.")
    return "\n".join(text + _variety_lines(found) + _next_event_lines(found))


def _variety_lines(found: dict[str, Any]) -> list[str]:
    if "model" not in found["variety"]:  # a run of Kith 0.3 or earlier
        return []
    frame = pd.DataFrame(found["variety"]).T.sort_index().rename({"model": found["model"]}).astype({"lists": int})
    title = f"The spread of the {list(found['against_baseline'])[-1]} users' lists:"
    return ["", title, frame.to_string(float_format="{:.4f}".format)]


def _next_event_lines(found: dict[str, Any]) -> list[str]:
    """The table of every split, and the paired tests of the last split's hit rates."""
    if not found["next_event"]:
        return []
    lines = {(split, name): line for split, each in found["next_event"].items() for name, line in each.items()}
    frame = pd.DataFrame(lines.values(), pd.MultiIndex.from_tuples(lines))
    frame = frame.filter(["model", *next_event.BASELINES, "events"]).rename(columns={"model": found["model"]})
    split, last = list(found["next_event"].items())[-1]
    tests = [
        _in_words(f"{split} {name}", found["model"], baseline, test)
        for name, line in last.items()
        if "_hit@" in name
        for baseline, test in line["against"].items()
    ]
    title = "The next event, each asked about at its own moment:"
    return ["", title, frame.to_string(float_format="{:.4f}".format, na_rep=""), *tests]


def _in_words(metric: str, ours: str, theirs: str, test: dict[str, float]) -> str:
    return (
        f"{metric}, {ours} minus {theirs}: {test['difference']:+.4f} "
        f"(95% interval {test['low']:+.4f} to {test['high']:+.4f}, p = {test['p_value']:.2g})"
    )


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
