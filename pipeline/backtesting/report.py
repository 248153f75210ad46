"""The backtest as text for the terminal, and as one HTML page."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from features.core.dates import day
from features.prepared.manifest import Manifest
from models.tasks.next_event import K
from pipeline.backtesting import results
from pipeline.backtesting.windows import Windows
from pipeline.reports.figures import BASELINE, HEIGHT, Plot, colour, listed, plot
from pipeline.reports.pages import write_page

TITLES = {
    results.NEW_HIT: f"The next new item in the top {K}",
    f"next_any_hit@{K}": f"The next item, repeats allowed, in the top {K}",
}
STYLES = {"trending": BASELINE, "habits": BASELINE | {"linestyle": ":", "linewidth": 1.6}}


def text_table(table: pd.DataFrame) -> str:
    shown = _fresh(table)[lambda rows: rows["metric"].isin(TITLES)].assign(start=lambda rows: rows["start"].map(day))
    shown = shown[["model", "window", "start", "metric", "events", "value", "trending", "habits", "coverage"]]
    return shown.dropna(axis=1, how="all").to_string(index=False, float_format="{:.4f}".format, na_rep="")


def write_html(
    table: pd.DataFrame,
    answers: pd.DataFrame,
    sentences: Mapping[str, str],
    windows: Windows,
    manifest: Manifest,
    path: Path,
) -> None:
    fresh = dict(list(_fresh(table).groupby("metric")))
    accuracy = [
        _lines(title, fresh[metric], "window", "value", "hit rate", {name: name for name in STYLES})
        for metric, title in TITLES.items()
        if metric in fresh
    ]
    baseline = {"trending": "trending_coverage"}
    coverage = _lines("Items in at least one list", fresh[results.NEW_HIT], "window", "coverage", "coverage", baseline)
    stale = results.staleness(answers).rename(columns={"age": "retrainings missed"})
    ageing = (
        _lines("Hits beside a fresh model's", stale, "retrainings missed", "kept", "share kept", {})
        if len(stale) > len(sentences)
        else None
    )
    by_group = [
        {"model": model, "group": name} | row
        for model, asked in answers[answers["age"] == 0].groupby("model")
        for name, own in results.groups(asked)
        for row in results.figures(own)
        if row["metric"] == results.NEW_HIT
    ]
    spans = [
        (day(start), day(end)) for start, end in zip(windows.starts, [*windows.starts[1:], windows.end], strict=True)
    ]
    write_page(
        Path(__file__).with_name("report.html"), path, manifest=manifest, sentences=sentences, accuracy=accuracy,
        coverage=coverage, ageing=ageing, by_group=by_group, spans=spans,
    )  # fmt: skip


def _fresh(table: pd.DataFrame) -> pd.DataFrame:
    return table[(table["age"] == 0) & (table["group"] == "all")]


def _lines(title: str, rows: pd.DataFrame, along: str, column: str, axis: str, baselines: Mapping[str, str]) -> Plot:
    """A line of `column` for each model, and of each baseline's column that has values."""
    lines = {str(model): own.set_index(along)[column] for model, own in rows.groupby("model")}
    lines |= {name: rows.groupby(along)[own].first() for name, own in baselines.items() if rows[own].notna().any()}

    def draw(axes: Axes) -> None:
        for name, line in lines.items():
            style = STYLES[name] | {"marker": "_"} if name in baselines else {"marker": "o", "color": colour(name)}
            axes.plot(line.index, line, label=name, **style)
        axes.set(xlabel=along, ylabel=axis, ylim=(0, 1.1 * max(line.max() for line in lines.values()) or 1))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.figure.legend(loc="outside lower center", ncols=3, columnspacing=1)

    text = " ".join(f"{name}: {listed((f'{along} {at},' for at in line.index), line)}" for name, line in lines.items())
    return plot(title, draw, text, HEIGHT + 0.5)
