"""Writing a finished training into its run folder.

Every folder appears by rename, and `run.json` last: until then the earlier training is the one that is read.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from features import storage
from features.core.atomic import remove_partials, staged, write_json
from features.core.command import say
from models.data.view import View
from models.recommender import Recommender
from pipeline.runs import publishing
from pipeline.runs.gate.summary import SUMMARY, summarise
from pipeline.runs.record import MARKER
from serving.export import write_export
from serving.loading import versions

VERSIONED = ("measured", "export", "explain")


@dataclass(frozen=True)
class Publication:
    """What becomes of the measured model. See `pipeline.train.train`."""

    refit: bool
    catalogue: pd.DataFrame | None
    export_to: storage.Place | None
    keep: int | None
    force: bool


def next_version(run: Path) -> int:
    for name in (*VERSIONED, "checkpoints"):
        remove_partials(run / name)
    return publishing.next_version(*(run / name for name in VERSIONED))


def publish(run: Path, version: int, model: Recommender, metadata: dict[str, Any], publication: Publication) -> None:
    dataset = model.problem.dataset
    view = View(model.problem, dataset.served_view if publication.refit else dataset.train_view)
    summary = summarise(dataset).model_dump_json()  # before the export's tables take the memory
    with staged(run / "export" / str(version)) as scoring, staged(run / "explain" / str(version)) as explaining:
        write_export(model, view, publication.catalogue, metadata | {"refit": publication.refit}, scoring, explaining)
        (scoring / SUMMARY).write_text(summary, encoding="utf-8")
    if publication.export_to and Path(publication.export_to).resolve() != (run / "export").resolve():
        say(f"Published {publishing.share(run / 'export' / str(version), publication.export_to, publication.keep)}")
    for name in ("export", "explain"):
        publishing.prune(run / name, publication.keep)


@contextmanager
def stored(run: Path, version: int, description: dict[str, Any], figures: dict[str, Any]) -> Iterator[Path]:
    """A folder for the record and the weights. If the block succeeds, they and `figures` become the run's."""
    with staged(run / "measured" / str(version)) as draft:
        draft.mkdir()
        yield draft
    write_json(run / "metrics.json", figures)
    write_json(run / MARKER, description | {"version": version})
    for earlier in versions(run / "measured")[:-1]:
        shutil.rmtree(run / "measured" / str(earlier))
