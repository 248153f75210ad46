"""Intervals and tests in which both kinds of luck count: which users were held out, and which seeds were drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from models.tasks import metrics
from pipeline.comparison.plan import CONTROLS

Test = dict[str, float]  # difference, low, high, p_value


@dataclass(frozen=True)
class Scores:
    """A system's headline metric."""

    seeds: np.ndarray  # its value for each seed
    units: pd.Series  # each row's or user's part in it, averaged over the seeds

    @classmethod
    def of(cls, seeds: Sequence[pd.Series]) -> Scores:
        """From one column of `figures.unit_values` for each seed."""
        first = seeds[0]
        means = [metrics.average(units.to_frame())[str(first.name)] for units in seeds]
        return cls(np.array(means), pd.Series(np.mean(seeds, axis=0), first.index, name=first.name))

    @property
    def mean(self) -> float:
        return float(self.seeds.mean())

    @property
    def margin(self) -> float:
        """Half the mean's 95% interval over seeds; NaN for one seed."""
        count = len(self.seeds)
        return float(stdtrit(count - 1, 0.975) * self.seeds.std(ddof=1) / np.sqrt(count)) if count > 1 else np.nan


def paired(ours: Scores, theirs: Scores) -> Test:
    """Ours minus theirs, with a 95% interval: the variances over users and over seeds add, as in Welch's test."""
    differences, users = ours.seeds - theirs.seeds, ours.units.index.nunique()
    by_user, freedom = metrics.paired_test(ours.units, theirs.units), max(users - 1, 1)
    parts = [(((by_user["high"] - by_user["low"]) / 2 / stdtrit(freedom, 0.975)) ** 2, freedom)]
    if len(differences) > 1:
        parts.append((differences.var(ddof=1) / len(differences), len(differences) - 1))
    mean, variance = float(differences.mean()), sum(part for part, _ in parts)
    if users < 2:
        return {"difference": mean, "low": np.nan, "high": np.nan, "p_value": 1.0}
    if not variance:
        return {"difference": mean, "low": mean, "high": mean, "p_value": float(mean == 0)}
    freedom = 1 / sum((part / variance) ** 2 / own for part, own in parts)
    margin = float(stdtrit(freedom, 0.975) * np.sqrt(variance))
    p_value = float(2 * stdtr(freedom, -abs(mean) / np.sqrt(variance)))
    return {"difference": mean, "low": mean - margin, "high": mean + margin, "p_value": p_value}


def direction(test: Test, metric: str) -> int:
    """1 if ours is clearly better, -1 if it is clearly worse, else 0."""
    sign = int(test["low"] > 0) - int(test["high"] < 0)
    return -sign if metric in metrics.LOWER_IS_BETTER else sign


def graph_sentence(model: str, real: Scores, controls: Mapping[str, Scores]) -> str:
    """Does the social graph help this model?"""
    metric, signs, clauses = str(real.units.name), {}, []
    for graph, scores in controls.items():
        test = paired(real, scores)
        signs[graph] = direction(test, metric)
        clauses.append(f"{scores.mean:.4f} with {CONTROLS[graph]} ({p_text(test['p_value'])})")
    if len(real.seeds) < 2:
        answer = f"One seed cannot tell whether your social graph helps {model}"
    elif signs.get("none") == -1:
        answer = f"No, your social graph hurts {model}"
    elif signs.get("shuffled") == -1:
        answer = f"No, {model} does worse with your social graph than with random links"
    elif signs.get("none") == 1 and signs.get("shuffled") != 0:
        answer = f"Yes, your social graph helps {model}"
    elif signs.get("none") == 1:
        answer = f"Links help {model}, but yours are not clearly better than random ones"
    elif signs.get("shuffled") == 1:
        answer = f"Your links suit {model} better than random ones, but are not shown to be better than none"
    else:
        answer = f"There is no clear sign that your social graph helps or hurts {model}"
    return f"{answer}: {metric_text(metric)} is {real.mean:.4f} with your graph, against {' and '.join(clauses)}."


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def metric_text(metric: str) -> str:
    return metric.capitalize() if metric.startswith(("recall", "precision")) else metric.upper()
