"""The results file: one row of figures for each key, so that the benchmarks can be run in pieces."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.plan import Key
from features.core.atomic import write_json

Figures = dict[str, Any]


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        stored = json.loads(path.read_text(encoding="utf-8")) if path.exists() else []
        self.rows: dict[Key, Figures] = {Key(*(row.pop(field) for field in Key._fields)): row for row in stored}

    def holds(self, key: Key) -> bool:
        """A row that failed is tried again."""
        return key in self.rows and "error" not in self.rows[key]

    def record(self, key: Key, figures: Figures) -> None:
        self.rows[key] = figures | {"measured": datetime.now(UTC).isoformat(timespec="seconds")}
        write_json(self.path, [key._asdict() | row for key, row in self.rows.items()])

    def of(self, *measures: str) -> dict[Key, Figures]:
        return {key: row for key, row in self.rows.items() if key.measure in measures and self.holds(key)}
