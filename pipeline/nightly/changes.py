"""What has changed in the data since the last published night. It holds counts, and no id."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from features.core.errors import KithError
from features.prepared import load
from pipeline.runs.record import Record

COUNTS = {"events": "rows_read", "users": "users", "items": "items", "links": "links"}


def data_changes(data: Path, earlier: Path | None, records: list[Path]) -> dict[str, Any]:
    """`earlier` is that night's run. What cannot be read of that night is left out."""
    dataset = load(data)
    found: dict[str, Any] = {name: dataset.manifest["counts"][key] for name, key in COUNTS.items()}
    latest = np.fmax.reduce(dataset.events.timestamp)
    found |= {"latest_event": None if np.isnan(latest) else float(latest), "fingerprint": dataset.fingerprint}
    changes: dict[str, Any] = {}
    for record in (record for record in records if earlier and record.stem == earlier.name):
        with suppress(ValueError, KeyError, TypeError):
            before = json.loads(record.read_text(encoding="utf-8"))["data"]
            changes |= {name: found[name] - before[name] for name in COUNTS}
    with suppress(KithError):
        if earlier:
            run = Record.read(earlier)
            changes["same_data"] = run.run["fingerprint"] == dataset.fingerprint
            for side in ("users", "items"):
                ids, theirs = pd.Index(getattr(dataset, side).ids), getattr(run, side)["id"]
                shared = int(ids.isin(theirs).sum())
                changes |= {f"{side}_added": len(ids) - shared, f"{side}_removed": len(theirs) - shared}
    return found | {"changes": changes or None}
