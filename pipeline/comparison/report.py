"""The results as a spreadsheet, as text for the terminal, and as one HTML page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import pyarrow as pa

from features.core.atomic import staged
from pipeline.batch import output
from pipeline.comparison import plots, statistics
from pipeline.comparison.results import FEW, Result, headline_text
from pipeline.comparison.winner import Verdict


def write_csv(table: pd.DataFrame, path: Path) -> None:
    cells = {name: pa.array(column.astype("str").fillna(""), pa.string()) for name, column in table.items()}
    output.write(iter([pa.table(cells)]), path)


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
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "figure": lambda value, sign="": "–" if pd.isna(value) else f"{value:{sign}.4f}".replace("-", "−"),
        "count": "{:,.0f}".format,
        "p": statistics.p_text,
        "direction": statistics.direction,
    }
    page = environment.get_template("report.html").render(
        results=results, verdicts=verdicts, sentences=sentences, manifest=manifest, chosen=chosen, plots=plots,
        headline=headline_text(results), few=FEW,
    )  # fmt: skip
    with staged(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
