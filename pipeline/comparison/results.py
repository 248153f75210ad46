"""From finished trials to each arm's results, and to the table."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import SPLITS
from features.core.errors import KithError
from models.tasks import metrics
from pipeline.comparison.plan import DEFAULT, Arm
from pipeline.comparison.statistics import Scores, Test, graph_sentence, metric_text, paired
from pipeline.runs import figures
from pipeline.runs.record import Record

FEW = 5  # a user with at most this many train interactions is sparse


@dataclass(frozen=True)
class Measured:
    """A model or the baseline on the held-out rows, averaged over the seeds."""

    scores: Scores
    metrics: dict[str, float]
    sparse: float  # the headline metric of sparse users
    breakdown: dict[str, dict[str, float]]  # the headline metric, by "interactions" or "friends" and then by group


@dataclass(frozen=True)
class Result:
    arm: Arm
    split: str
    metric: str
    ours: Measured
    baseline: Measured
    against_baseline: Test
    against_default: Test | None  # the same model's default with the real graph, at the same swept value
    sparse_users: int
    runs: list[dict[str, Any]]  # each seed's metrics.json

    @property
    def baseline_name(self) -> str:
        return self.runs[0]["baseline"]["name"]

    def comparable(self, other: Result) -> bool:
        """Whether both have one metric on the same held-out rows, which the baseline's value for each row shows."""
        return self.metric == other.metric and self.baseline.scores.units.equals(other.baseline.scores.units)

    @property
    def seconds(self) -> float:
        """Summed over epochs, so that a resumed trial counts in full."""
        epochs = [epoch for run in self.runs for epoch in run["history"]]
        return sum(epoch["seconds"] + epoch["validation_seconds"] for epoch in epochs) / len(self.runs)


def collect(arms: Iterable[tuple[Arm, Sequence[Path]]]) -> list[Result]:
    """Each arm comes with the folders of its runs."""
    results, defaults = [], dict[tuple[str, str, str], Scores]()
    for arm, folders in arms:
        first = Record.read(folders[0])
        split, metric = figures.final_split(first), figures.headline(first)
        if arm.graph == "real":  # a control follows its default, and its users are grouped by their real friends
            users = first.users
        first = replace(first, users=users)
        ours = _measure(first, [figures.unit_values(Record.read(folder), split) for folder in folders])
        baseline = _measure(first, [figures.unit_values(first, split, "baseline")])
        default = defaults.setdefault((arm.model, arm.sweep, arm.value), ours.scores)
        tests = paired(ours.scores, baseline.scores), None if default is ours.scores else paired(ours.scores, default)
        sparse = int((users["interactions"].loc[ours.scores.units.index.unique()] <= FEW).sum())
        results.append(Result(arm, SPLITS[split], metric, ours, baseline, *tests, sparse, list(map(_run, folders))))
    return results


def _run(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / "metrics.json").read_text(encoding="utf-8"))
    except ValueError as error:
        raise KithError(f"{folder / 'metrics.json'} is damaged: {error}; remove {folder} to train it again") from None


def _measure(record: Record, seeds: list[pd.DataFrame]) -> Measured:
    metric = figures.headline(record)
    sparse = record.users["interactions"].loc[seeds[0].index].to_numpy() <= FEW
    groups = [figures.breakdown(record, values[[metric]]) for values in seeds]
    return Measured(
        Scores.of([values[metric] for values in seeds]),
        pd.DataFrame(map(metrics.average, seeds)).mean().to_dict(),
        float(np.mean([metrics.average(values[sparse]).get(metric, np.nan) for values in seeds])),
        {
            size: {
                _group_name(same[0]): float(np.mean([group["metrics"][metric] for group in same]))
                for same in zip(*(seed[size] for seed in groups), strict=True)
            }
            for size in groups[0]
        },
    )


def _group_name(group: dict[str, Any]) -> str:
    span = f"{group['from']:,}" + (f"–{group['to']:,}" if group["to"] > group["from"] else "")
    return f"{span}\n{group['users']:,} users"


def graph_sentences(results: Sequence[Result]) -> dict[str, str]:
    sentences = {}
    for model in dict.fromkeys(result.arm.model for result in results):
        graphs = {
            result.arm.graph: result.ours.scores
            for result in results
            if (result.arm.model, result.arm.variant, result.arm.sweep) == (model, DEFAULT, "")
        }
        if len(graphs) > 1:
            sentences[model] = graph_sentence(model, graphs.pop("real"), {str(k): v for k, v in graphs.items()})
    return sentences


def table(results: Sequence[Result]) -> pd.DataFrame:
    """A row for each arm. docs/compare.md describes the columns."""
    return pd.DataFrame(map(_row, results))


def _row(result: Result) -> dict[str, Any]:
    arm, scores = result.arm, result.ours.scores
    row = {name: getattr(arm, name) for name in ("model", "variant", "sweep", "value", "graph")}
    row |= {"seeds": len(result.runs), "split": result.split, "metric": result.metric, "mean": scores.mean}
    row |= {"low": scores.mean - scores.margin, "high": scores.mean + scores.margin}
    row |= {"baseline": result.baseline_name, "baseline_mean": result.baseline.scores.mean}
    for name, test in (("baseline", result.against_baseline), ("default", result.against_default)):
        row |= {f"vs_{name}_{key}": test[key] if test else np.nan for key in result.against_baseline}
    row |= {"sparse_users": result.sparse_users, "sparse_mean": result.ours.sparse}
    row |= {"sparse_baseline": result.baseline.sparse, "seconds": result.seconds}
    for name in ("examples_per_second", "epochs", "best_epoch"):
        row[name] = float(np.mean([run[name] for run in result.runs]))
    return row | result.ours.metrics | {f"baseline_{name}": mean for name, mean in result.baseline.metrics.items()}


def headline_text(results: Sequence[Result]) -> str:
    """The headline metric's name, which a sweep of `k` varies."""
    names = {result.metric for result in results}
    return metric_text(names.pop()) if len(names) == 1 else "Recall@k"
