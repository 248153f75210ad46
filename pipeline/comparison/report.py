"""The results as text for the terminal, and as one HTML page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.comparison import plots, statistics
from pipeline.comparison.results import FEW, Result, headline_text
from pipeline.comparison.winner import Verdict
from pipeline.reports.pages import write_page


def text_table(table: pd.DataFrame) -> str:
    shown = table.assign(value=(table["sweep"] + "=" + table["value"]).where(table["sweep"] != "", ""))
    shown["±95%"] = table["high"] - table["mean"]
    names = {
        "value": "sweep", "baseline_mean": table["baseline"].iloc[0], "vs_baseline_difference": "difference",
        "vs_baseline_p_value": "p", "sparse_mean": f"≤{FEW} rows",
    }  # fmt: skip
    columns = ["model", "variant", *(["value"] if shown["value"].any() else []), "graph", "split", "metric", "mean"]
    shown = shown[[*columns, "±95%", *list(names)[1:], "seconds"]].rename(columns=names).dropna(axis=1, how="all")
    formats: Any = {"difference": "{:+.4f}".format, "p": "{:.2g}".format, "seconds": "{:.0f}".format}
    return shown.to_string(index=False, float_format="{:.4f}".format, formatters=formats, na_rep="")


def write_html(
    results: Sequence[Result],
    verdicts: Sequence[Verdict],
    sentences: Mapping[str, str],
    manifest: dict[str, Any],
    chosen: Mapping[str, Any],
    path: Path,
) -> None:
    write_page(
        Path(__file__).with_name("report.html"), path, results=results, verdicts=verdicts, sentences=sentences,
        manifest=manifest, chosen=chosen, plots=plots, statistics=statistics, headline=headline_text(results), few=FEW,
    )  # fmt: skip
