"""The report's plots, each as an SVG element."""

import io
import json
import math
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from models.tasks.metrics import LOWER_IS_BETTER
from pipeline.comparison.results import Result, headline_text

WIDTH = 10.5
INK = "#556070"
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c564b", "#9a9a00", "#e7298a"]
COLOURS += ["#12304f", "#8fd694", "#b39ddb", "#8b0000"]
BASELINE: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 1.2}
STYLE = {
    "svg.fonttype": "none", "svg.hashsalt": "kith", "text.parse_math": False,
    "font.family": "sans-serif", "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"], "font.size": 9.5,
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": "#b8c0cc", "axes.axisbelow": True,
    "axes.grid": True, "grid.color": "#edf0f4", "axes.titlelocation": "left", "axes.titlesize": 10.5,
    "axes.titleweight": "bold", "axes.labelcolor": INK, "xtick.color": INK, "ytick.color": INK,
    "axes.formatter.useoffset": False, "legend.frameon": False, "lines.markersize": 4.5,
}  # fmt: skip
TOWERS = [f"user {user} ×\nitem {item}" for user in ("homophily", "influence") for item in ("homophily", "influence")]
# What a model's summary may hold: a title, and the names of so many parts.
WEIGHTS: dict[str, tuple[str, Callable[[int], list[str]]]] = {
    "layer_weights": ("Mean weight of each layer", lambda count: [f"layer {n + 1}" for n in range(count)]),
    "policy_weights": ("Mean policy weight of each tower", lambda count: TOWERS),
}


def _svg(draw: Callable[[Figure, Sequence[Result]], None]) -> Callable[[Sequence[Result]], str]:
    """A drawing's SVG element, or "" if it draws nothing."""

    @wraps(draw)
    def element(results: Sequence[Result]) -> str:
        with mpl.rc_context(STYLE):  # type: ignore[arg-type]
            figure, text = Figure((WIDTH, 3.3), layout="constrained"), io.StringIO()
            draw(figure, results)
            if not figure.axes:
                return ""
            figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return text.getvalue()[text.getvalue().index("<svg") :]

    return element


@_svg
def overview(figure: Figure, results: Sequence[Result]) -> None:
    figure.set_figheight(1.1 + 0.28 * len(results))
    means, gains, times = figure.subplots(1, 3, sharey=True, width_ratios=[3, 3, 2])
    colours = dict(zip(dict.fromkeys(result.arm.model for result in results), cycle(COLOURS)))
    for at, result in enumerate(results):
        colour, scores, test = colours[result.arm.model], result.ours.scores, result.against_baseline
        mark = {"fmt": "o", "color": colour, "markerfacecolor": colour if result.arm.graph == "real" else "white"}
        means.errorbar(scores.mean, at, xerr=np.nan_to_num(scores.margin), **mark)
        means.plot([result.baseline.scores.mean] * 2, [at - 0.5, at + 0.5], **BASELINE)
        gains.errorbar(test["difference"], at, xerr=np.nan_to_num(test["high"] - test["difference"]), **mark)
        times.barh(at, result.seconds, 0.55, color=colour)
    gains.axvline(0, **BASELINE)
    means.set_yticks(range(len(results)), [f"{result.arm.model}: {result.arm.label}" for result in results])
    means.set(title="Mean over seeds", xlabel=_axis(results), ylim=(len(results) - 0.5, -0.5))
    gains.set(title="Less the baseline", xlabel="paired difference")
    times.set(title="Training time", xlabel="seconds")
    for axes in (means, gains, times):
        axes.xaxis.set_major_locator(MaxNLocator(4))


@_svg
def sweep(figure: Figure, results: Sequence[Result]) -> None:
    swept = [result for result in results if result.arm.sweep]
    if not swept:
        return
    axes, values = figure.subplots(), sorted(dict.fromkeys(result.arm.value for result in swept), key=_order)
    lines: dict[str, list[Result]] = {}
    for result in sorted(swept, key=lambda result: values.index(result.arm.value)):
        lines.setdefault(f"{result.arm.model}: {result.arm.variant}", []).append(result)
    for (name, line), colour in zip(lines.items(), cycle(COLOURS)):
        means, margins = np.nan_to_num([(result.ours.scores.mean, result.ours.scores.margin) for result in line]).T
        axes.errorbar(values, means, margins, fmt="o-", color=colour, capsize=3, label=name)
    axes.plot(values, [result.baseline.scores.mean for result in line], "_", label="baseline", **BASELINE)
    axes.set(xlabel=swept[0].arm.sweep, ylabel=_axis(swept))
    figure.set_figheight(2.8)
    _legend(figure, axes)


@_svg
def details(figure: Figure, results: Sequence[Result]) -> None:
    """One model's learning curves and breakdowns."""
    curves, *panels = figure.subplots(1, 3)
    for result, colour in zip(results, cycle(COLOURS)):
        for seed, run in enumerate(result.runs):
            epochs, values = zip(*((epoch["epoch"], epoch[result.metric]) for epoch in run["history"]), strict=True)
            style = {"color": colour, "linewidth": 1.2, "alpha": 0.8, "markevery": [run["best_epoch"] - 1]}
            style["zorder"] = 2 + (result is results[0])
            curves.plot(epochs, values, "o-", label=None if seed else result.arm.label, **style)
    for number, level in enumerate({result.runs[0]["baseline"]["validation"][result.metric] for result in results}):
        curves.axhline(level, label=None if number else "baseline", **BASELINE)
    curves.set(title="Learning curves", xlabel="epoch", ylabel=f"validation {headline_text(results)}")
    curves.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    for axes, (size, baseline) in zip(panels, results[0].baseline.breakdown.items(), strict=True):
        for result, colour in zip(results, cycle(COLOURS)):
            # Another split, or another list length, has its own groups and baseline, and cannot share the axes.
            if result.baseline.breakdown[size] == baseline:
                means = list(result.ours.breakdown[size].values())
                axes.plot(list(baseline), means, "o-", color=colour, zorder=2 + (result is results[0]))
        axes.plot(list(baseline), list(baseline.values()), "_", **BASELINE)
        axes.set(title=f"By number of {size}", ylabel=f"{results[0].split} {headline_text(results[:1])}")
        axes.tick_params("x", labelsize=8)
        axes.margins(x=0.12)
    _legend(figure, curves)


@_svg
def weights(figure: Figure, results: Sequence[Result]) -> None:
    """What one model learned about its layers or towers, in the colours of `details`."""
    keys = [key for key in WEIGHTS if any(key in result.runs[0]["learned"] for result in results)]
    figure.set_figheight(2.4)
    for panel, key in enumerate(keys, 1):
        title, names = WEIGHTS[key]
        found = [
            (result.arm.label, colour, np.array([run["learned"][key] for run in result.runs]))
            for result, colour in zip(results, cycle(COLOURS))
            if key in result.runs[0]["learned"]
        ]
        axes, width = figure.add_subplot(1, len(keys), panel), 0.7 / max(len(found), 2)
        for number, (label, colour, seeds) in enumerate(found):
            at = np.arange(seeds.shape[1]) + (number - (len(found) - 1) / 2) * width
            axes.bar(at, seeds.mean(0), width * 0.9, color=colour, label=label)
            axes.plot(at, seeds.T, ".", color="#1c2430")
        parts = max(seeds.shape[1] for _, _, seeds in found)
        axes.set_xticks(range(parts), names(parts))
        axes.set(title=f"{title} (a dot for each seed)")
    if keys:
        _legend(figure, axes)


def _legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    columns = max(1, min(6, 130 // (8 + max(map(len, labels)))))
    figure.set_figheight(figure.get_figheight() + 0.22 * math.ceil(len(labels) / columns))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def _axis(results: Sequence[Result]) -> str:
    return f"{headline_text(results)} ({'lower' if results[0].metric in LOWER_IS_BETTER else 'higher'} is better)"


def _order(value: str) -> float:
    """Numbers rise along the axis; anything else follows, as it was given."""
    try:
        return float(json.loads(value))
    except (ValueError, TypeError):
        return math.inf
