"""Plots that are narrow enough for a phone, and have their figures in words too.

A colour always stands for a model, and a grey line for a baseline.
"""

import io
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from models.registry import MODELS

WIDTH, HEIGHT = 3.3, 2.4  # inches
INK = "#556070"
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#6a3d9a", "#cc79a7", "#e69f00", "#56b4e9", "#8c564b"]
BASELINE: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 1.2}
STYLE = {
    "svg.fonttype": "none", "svg.hashsalt": "kith", "text.parse_math": False,
    "font.family": "sans-serif", "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"], "font.size": 9.5,
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": "#b8c0cc", "axes.axisbelow": True,
    "axes.grid": True, "grid.color": "#edf0f4", "axes.labelcolor": INK, "xtick.color": INK, "ytick.color": INK,
    "axes.formatter.useoffset": False, "legend.frameon": False, "lines.markersize": 4.5,
}  # fmt: skip


class Plot(NamedTuple):
    title: str
    svg: str
    text: str  # what it shows, for a reader who cannot see it


def colour(model: str) -> str:
    """The same in every report."""
    return COLOURS[list(MODELS).index(model) % len(COLOURS)]


def plot(title: str, draw: Callable[[Axes], None], text: str, height: float = HEIGHT) -> Plot:
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        figure, file = Figure((WIDTH, height), layout="constrained"), io.StringIO()
        draw(figure.subplots())
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Plot(title, file.getvalue()[file.getvalue().index("<svg") :], text)


def listed(names: Iterable[str], values: Iterable[float]) -> str:
    return "; ".join(f"{name} {value:.4f}" for name, value in zip(names, values, strict=True)) + "."
