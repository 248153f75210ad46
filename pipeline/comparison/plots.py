"""The plots of the comparison's report."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from models.tasks.metrics import LOWER_IS_BETTER
from pipeline.comparison.plan import DEFAULT
from pipeline.comparison.results import Result, headline_text
from pipeline.reports.figures import BASELINE, HEIGHT, Plot, colour, listed, plot

TOWERS = [f"user {user} ×\nitem {item}" for user in ("homophily", "influence") for item in ("homophily", "influence")]
# What a model's summary may hold: a title, and the names of so many parts.
WEIGHTS: dict[str, tuple[str, Callable[[int], list[str]]]] = {
    "layer_weights": ("Mean weight of each layer", lambda count: [f"layer {n + 1}" for n in range(count)]),
    "policy_weights": ("Mean policy weight of each tower", lambda count: TOWERS),
}


def overview(results: Sequence[Result]) -> list[Plot]:
    names = [f"{result.arm.model}: {result.arm.label}" for result in results]

    def intervals(title: str, axis: str, points: list[tuple[float, float, float]]) -> Plot:
        """A point has a value, a margin and the baseline's value."""

        def draw(axes: Axes) -> None:
            for at, (result, (value, margin, baseline)) in enumerate(zip(results, points, strict=True)):
                axes.errorbar(value, at, xerr=np.nan_to_num(margin), **_marker(result), linestyle="none")
                axes.plot([baseline] * 2, [at - 0.2, at + 0.2], **BASELINE)
                axes.text(0.01, at - 0.3, names[at], transform=axes.get_yaxis_transform(), clip_on=True)
            axes.set(xlabel=axis, ylim=(len(results) - 0.6, -0.8), yticks=[])
            axes.spines["left"].set_visible(False)
            axes.xaxis.set_major_locator(MaxNLocator(4))

        return plot(title, draw, listed(names, (point[0] for point in points)), 0.7 + 0.4 * len(results))

    means = [(r.ours.scores.mean, r.ours.scores.margin, r.baseline.scores.mean) for r in results]
    tests = [result.against_baseline for result in results]
    gains = [(test["difference"], test["high"] - test["difference"], 0.0) for test in tests]
    return [
        intervals(headline_text(results), _axis(results), means),
        intervals("Minus the baseline", "paired difference", gains),
    ]


def sweep(results: Sequence[Result]) -> list[Plot]:
    """A plot for each variant, with a line for each model."""
    swept = sorted((result for result in results if result.arm.sweep), key=lambda result: _order(result.arm.value))
    variants = dict.fromkeys(result.arm.variant for result in results if result.arm.sweep)
    return [_sweep([result for result in swept if result.arm.variant == variant]) for variant in variants]


def _sweep(results: Sequence[Result]) -> Plot:
    arm, lines = results[0].arm, by_model(results)

    def draw(axes: Axes) -> None:
        for model, line in lines.items():
            values = [result.arm.value for result in line]
            means, margins = np.nan_to_num([(result.ours.scores.mean, result.ours.scores.margin) for result in line]).T
            axes.errorbar(values, means, margins, capsize=3, label=model, **_marker(line[0]))
        axes.plot(values, [result.baseline.scores.mean for result in line], "_", label="baseline", **BASELINE)
        axes.set(xlabel=arm.sweep, ylabel=_axis(results))
        if sum(len(value) + 2 for value in values) > 36:
            axes.tick_params("x", labelrotation=45)
        axes.figure.legend(loc="outside lower center", ncols=3, columnspacing=1)

    text = listed((f"{r.arm.model} at {r.arm.value}" for r in results), (r.ours.scores.mean for r in results))
    variant = "" if arm.variant == DEFAULT else f", {arm.variant}"
    return plot(f"{headline_text(results)} by {arm.sweep}{variant}", draw, text, HEIGHT + 0.8)


def details(result: Result) -> Iterator[Plot]:
    """One configuration's plots. One that would hold a single point is left out."""
    if any(len(run["history"]) > 1 for run in result.runs):
        yield _learning_curves(result)
    for size, groups in result.ours.breakdown.items():
        if len(groups) > 1:
            yield _breakdown(result, size)
    for key in WEIGHTS:
        if len(result.runs[0]["learned"].get(key, ())) > 1:
            yield _weights(result, key)


def _learning_curves(result: Result) -> Plot:
    curves = [{epoch["epoch"]: epoch[result.metric] for epoch in run["history"]} for run in result.runs]
    kept = [run["best_epoch"] for run in result.runs]
    label = f"validation {headline_text([result])}"

    def draw(axes: Axes) -> None:
        for curve, best in zip(curves, kept, strict=True):
            axes.plot(list(curve), list(curve.values()), linewidth=1.2, markevery=[best - 1], **_marker(result))
        axes.axhline(result.runs[0]["baseline"]["validation"][result.metric], **BASELINE)
        axes.set(xlabel="epoch (a dot marks the one kept)", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))

    names = (f"seed {seed}, epoch {best} of {len(curves[seed])}," for seed, best in enumerate(kept))
    values = (curve[best] for curve, best in zip(curves, kept, strict=True))
    return plot("Learning curves", draw, f"The best {label}: {listed(names, values)}")


def _breakdown(result: Result, size: str) -> Plot:
    ours, baseline = result.ours.breakdown[size], result.baseline.breakdown[size]

    def draw(axes: Axes) -> None:
        groups = [name.removesuffix(" users") for name in ours]
        axes.plot(groups, list(ours.values()), **_marker(result))
        axes.plot(groups, list(baseline.values()), "_", **BASELINE)
        axes.set(xlabel=f"{size}, and users in the group", ylabel=f"{result.split} {headline_text([result])}")
        axes.tick_params("x", labelsize=8.5)
        axes.margins(x=0.12)

    names = [name.replace("\n", f" {size} (") + ")" for name in ours]
    text = f"{listed(names, ours.values())} The baseline: {listed(names, baseline.values())}"
    return plot(f"By number of {size}", draw, text)


def _weights(result: Result, key: str) -> Plot:
    seeds = np.array([run["learned"][key] for run in result.runs])
    title, names = WEIGHTS[key][0], WEIGHTS[key][1](seeds.shape[1])

    def draw(axes: Axes) -> None:
        axes.barh(names, seeds.mean(0), 0.55, color=colour(result.arm.model))
        if len(seeds) > 1:
            axes.plot(seeds.T, range(len(names)), ".", color="#1c2430")
        axes.set(xlabel="weight (a dot for each seed)" if len(seeds) > 1 else "weight")
        axes.invert_yaxis()

    return plot(title, draw, listed((name.replace("\n", " ") for name in names), seeds.mean(0)))


def by_model(results: Sequence[Result]) -> dict[str, list[Result]]:
    models: dict[str, list[Result]] = {}
    for result in results:
        models.setdefault(result.arm.model, []).append(result)
    return models


def _marker(result: Result) -> dict[str, Any]:
    own = colour(result.arm.model)
    return {"marker": "o", "color": own, "markerfacecolor": own if result.arm.graph == "real" else "white"}


def _axis(results: Sequence[Result]) -> str:
    return f"{headline_text(results)} ({'lower' if results[0].metric in LOWER_IS_BETTER else 'higher'} is better)"


def _order(value: str) -> float:
    """Numbers rise along the axis; anything else follows, as it was given."""
    try:
        return float(json.loads(value))
    except ValueError, TypeError:
        return math.inf
