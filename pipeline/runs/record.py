"""A run's account of its measured model: what it was trained from, its weights, and what it answered.

Figures are computed from the stored answers, so `evaluate` needs neither the data nor TensorFlow.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from features.core.errors import KithError
from models.tasks.registry import TASKS
from models.tasks.task import Task

FORMAT = 3  # `migration` reads the earlier ones
MARKER = "run.json"
WEIGHTS = "weights.npz"
FRAMES = ("users", "items", "rows", "lists")


@dataclass(frozen=True)
class Record:
    """Users and items are positions in `users` and `items`."""

    run: dict[str, Any]  # the content of run.json
    # id, and the interactions and friends in the train view; timed data adds test_interactions and test_friends
    users: pd.DataFrame
    items: pd.DataFrame  # id
    # The pairs that have a rating, a goal or a negative:
    # user, item, rating, split, learned (the weights have seen it), target (it is measured), and for those
    # score and baseline; ranking adds negative (an item, or 0), negative_score and negative_baseline
    rows: pd.DataFrame
    lists: pd.DataFrame  # split, system ("score" or "baseline"), user, rank, item; empty for ratings
    next_events: pd.DataFrame | None = None  # ranking on timed data: split, and `models.tasks.next_event.COLUMNS`

    @property
    def task(self) -> Task:
        return TASKS[self.run["task"]]

    def write(self, folder: Path) -> None:
        for name in _frames(self.run):
            getattr(self, name).to_parquet(folder / f"{name}.parquet", index=False, write_page_checksum=True)

    @classmethod
    def read(cls, run: Path) -> Record:
        description = read_run(run)
        frames = []
        for name in _frames(description):
            path = measured_folder(run, description) / f"{name}.parquet"
            try:
                frames.append(pd.read_parquet(path, page_checksum_verification=True))
            except (OSError, pa.ArrowException) as error:
                raise KithError(f"{path} is damaged or missing: {error}") from error
        return cls(description, *frames)


def is_timed(description: dict[str, Any]) -> bool:
    """Whether the run's data was timed, and measured as such. Formats 1 and 2 measured all data alike."""
    return description.get("timed", False)


def _frames(description: dict[str, Any]) -> tuple[str, ...]:
    return (*FRAMES, "next_events") if is_timed(description) and description["task"] == "ranking" else FRAMES


def read_run(run: Path) -> dict[str, Any]:
    path = run / MARKER
    if not path.is_file():
        raise KithError(f"{run} holds no finished run ({MARKER} is missing); `python -m pipeline.train` makes one")
    try:
        description = json.loads(path.read_text(encoding="utf-8"))
        newer = description["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise KithError(f"{path} is damaged: {error}") from error
    if newer:
        raise KithError(f"{path} has run format {description['format']}, newer than this Kith reads; upgrade Kith")
    return description


def measured_folder(run: Path, description: dict[str, Any]) -> Path:
    return run / "measured" / str(description["version"])
