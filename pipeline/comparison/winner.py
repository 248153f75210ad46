"""Which model is best, with a paired test against the next."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from models.tasks.metrics import LOWER_IS_BETTER
from pipeline.comparison.plan import DEFAULT
from pipeline.comparison.results import Result
from pipeline.comparison.statistics import Scores, Test, direction, metric_text, p_text, paired


class Verdict(NamedTuple):
    answer: str  # "kith is best"
    evidence: str  # the figures and the test, in full sentences

    def __str__(self) -> str:
        return f"{self.answer}. {self.evidence}"


class Contender(NamedTuple):
    name: str
    scores: Scores


def verdicts(results: Sequence[Result]) -> list[Verdict]:
    """One for each set of held-out rows. There are several only if a sweep changes the split or the list's length."""
    groups: list[list[Result]] = []
    for result in results:
        if result.arm.graph == "real":
            if same := next((group for group in groups if group[0].comparable(result)), None):
                same.append(result)
            else:
                groups.append([result])
    if len(groups) == 1:
        return [_verdict(groups[0], "")]
    points = [
        dict.fromkeys(f"{arm.sweep}={arm.value}" for arm in (r.arm for r in group) if arm.sweep) for group in groups
    ]
    return [
        _verdict(group, f"With {' or '.join(own) or 'the default settings'}, ")
        for group, own in zip(groups, points, strict=True)
    ]


def _verdict(results: Sequence[Result], opening: str) -> Verdict:
    metric, seeds = results[0].metric, len(results[0].ours.scores.seeds)
    sign = 1 if metric in LOWER_IS_BETTER else -1
    ranked = sorted(results, key=lambda result: sign * result.ours.scores.mean)
    baseline = Contender(f"the {results[0].baseline_name} baseline", results[0].baseline.scores)
    trained = _contenders(ranked)
    # The baseline comes first, so that it wins a tie.
    best, second, *_ = sorted([baseline, *trained], key=lambda one: sign * one.scores.mean)
    test = paired(best.scores, second.scores)
    if best is baseline:
        answer = f"{'no' if opening else 'No'} model beats {baseline.name}"
    elif seeds < 2:
        answer = f"{best.name} leads, on one seed"
    elif direction(test, metric) == 1:
        answer = f"{best.name} is best"
    else:
        answer = f"{best.name} leads, but is not clearly better than {second.name}"
    evidence = (
        f"{metric_text(metric)} is {best.scores.mean:.4f} for {best.name} and {second.scores.mean:.4f} for the next, "
        f"{second.name}; {'lower' if sign == 1 else 'higher'} is better. The paired difference is {_tested(test)}."
    )
    if len(trained) > 1 and second is not trained[1]:
        difference = _tested(paired(trained[0].scores, trained[1].scores))
        evidence += f" Leaving the baseline aside, {trained[0].name} minus {trained[1].name} is {difference}."
    return Verdict(opening + answer, evidence)


def _tested(test: Test) -> str:
    if math.isnan(test["low"]):  # a single user gives no interval
        return f"{test['difference']:+.4f}"
    interval = f"95% interval {test['low']:+.4f} to {test['high']:+.4f}"
    return f"{test['difference']:+.4f} ({interval}, {p_text(test['p_value'])})"


def _contenders(ranked: Sequence[Result]) -> list[Contender]:
    """Each model's best configuration or, where there is one model, each of its distinct configurations."""
    several = len({result.arm.model for result in ranked}) > 1
    found: dict[str, Contender] = {}
    for result in ranked:
        arm = result.arm
        name = arm.model if arm.label == DEFAULT else f"{arm.model} ({arm.label})"
        key = arm.model if several else repr((arm.settings, arm.data_settings))
        found.setdefault(key, Contender(name, result.ours.scores))
    return list(found.values())
