"""The job file: a folder, and the options of `preprocess` and of `train`. Its paths are relative to the file."""

import difflib
import glob
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from features import storage
from features.core.errors import KithError
from features.transforms.settings import BLOCK_ROWS, DataSettings
from pipeline.configuration import read_config

TABLES = ("interactions", "trust", "item_table", "forget", "private", "catalogue")  # each may be a glob
PLACES = ("folder", "data_dir", "manual_dir", "config", "export_to")
DECIDED = {"preprocess.output", "train.data", "train.output", "train.resume", "train.export"}


class Preprocess(DataSettings):
    interactions: str | None = None
    trust: str | None = None
    item_table: str | None = None
    item_types: dict[str, str] | None = None
    forget: str | None = None
    private: str | None = None
    dataset: str | None = None
    rows: int | None = None
    users: int | None = None
    items: int | None = None
    links: int | None = None
    data_dir: str | None = None
    manual_dir: str | None = None
    encoding: str = "utf-8"
    columns: list[str] | None = None
    trust_columns: list[str] | None = None
    item_columns: list[str] | None = None
    day_first: bool | None = None
    time_format: str | None = None
    missing_ids: str = "refuse"
    unrated: float | None = None
    block_rows: int = BLOCK_ROWS
    beam_options: list[str] = Field(default_factory=list)


class Train(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = "kith"
    task: Literal["rating", "ranking"] | None = None
    seed: int = 0
    config: str | None = None
    settings: dict[str, Any] = {}
    refit: bool = True
    catalogue: str | None = None
    warm_start: bool = True
    export_to: str | None = None
    keep: int = Field(default=3, ge=1)
    force: bool = False
    device: str = "auto"
    beam_options: list[str] = []


class JobFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    folder: str
    preprocess: Preprocess
    train: Train = Train()

    @property
    def base(self) -> str:
        """The model base path that it publishes to."""
        return self.train.export_to or os.path.join(self.folder, "models")


def read_job(path: str | Path) -> JobFile:
    path = storage.local(path, "--config").absolute()
    try:
        job = JobFile.model_validate(_anchored(read_config(path), path.parent))
    except ValidationError as error:
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise KithError(f"{path}: {_in_words(faults[0])}") from None
    storage.local(job.folder, f"{path}: folder")
    if not (job.preprocess.interactions or job.preprocess.dataset or job.preprocess.rows):
        raise KithError(f"{path}: [preprocess] needs interactions, the log to learn from")
    return job


def _anchored(table: dict[str, Any], folder: Path, top: bool = True) -> dict[str, Any]:
    """The same with absolute paths, and with each key as Python spells it: `item-table` is `item_table`."""
    found = {}
    for given, value in table.items():
        if (key := given.replace("-", "_")) in found:
            raise KithError(f"the job file gives {key} twice, in two spellings")
        if top and isinstance(value, dict):
            value = _anchored(value, folder, top=False)
        elif key in TABLES + PLACES and isinstance(value, str) and not storage.is_address(value):
            value = os.path.expanduser(value)
            is_glob = key in TABLES and not (folder / value).exists() and glob.has_magic(value)
            value = os.path.join(glob.escape(str(folder)) if is_glob else folder, value)
        found[key] = value
    return found


def _in_words(fault: Any) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"{key} is missing"
    if fault["type"] != "extra_forbidden":
        return f"{key} = {fault['input']!r}: {fault['msg']}"
    if key in DECIDED:
        return f"{key} cannot be set: `retrain` decides it, and writes under `folder`"
    tables: dict[str, type[BaseModel]] = {"": JobFile, "preprocess.": Preprocess, "train.": Train}
    known = {name: prefix + name for prefix, table in tables.items() for name in table.model_fields}
    close = difflib.get_close_matches(str(fault["loc"][-1]), known, 1, 0.75)
    advice = f"did you mean {known[close[0]]}?" if close else "a model's own settings go under [train.settings]"
    return f"unknown key {key}; {advice}"
