"""Writing a report's page and its table."""

from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import pyarrow as pa

from features.core.atomic import staged
from pipeline.batch import output
from pipeline.reports.figures import colour


def write_csv(table: pd.DataFrame, path: Path) -> None:
    cells = {name: pa.array(column.astype("str").fillna(""), pa.string()) for name, column in table.items()}
    output.write(iter([pa.table(cells)]), path)


def write_page(template: Path, path: Path, **values: Any) -> None:
    """`template` extends page.html, and may use macros.html."""
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.globals["colour"] = colour
    environment.filters |= {
        "figure": lambda value, sign="": "–" if pd.isna(value) else f"{value:{sign}.4f}".replace("-", "−"),
        "count": "{:,.0f}".format,
    }
    page = environment.get_template(template.name).render(values)
    with staged(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
