"""The choices that a resumed run keeps, where the command does not make them again."""

import json
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from features.core.atomic import write_json
from features.core.errors import KithError
from pipeline.runs import record
from pipeline.runs.early_exports import EarlyExport
from pipeline.runs.publishing import exports
from pipeline.runs.storing import Publication
from serving.loading import METADATA, read_metadata

CHOICES = "choices.json"


class Choices(BaseModel):
    """What shapes a run's export, beyond the settings that its checkpoint holds."""

    task: str | None = None
    refit: bool = True
    catalogue: dict[str, list[str | None]] | None = None  # its columns
    shared: bool = False  # whether it was published with --export-to

    @classmethod
    def of(cls, task: str, publication: Publication | None) -> Choices:
        if publication is None:
            return cls(task=task)
        shared = bool(publication.export_to)
        return cls(task=task, refit=publication.refit, catalogue=_columns(publication.catalogue), shared=shared)

    def catalogue_frame(self) -> pd.DataFrame | None:
        return None if self.catalogue is None else pd.DataFrame(self.catalogue, dtype="str")

    def write(self, run: Path) -> None:
        write_json(run / CHOICES, self.model_dump())

    @classmethod
    def read(cls, run: Path) -> Choices:
        """The defaults, if there is no run yet."""
        try:
            if (run / CHOICES).is_file():
                return cls.model_validate(json.loads((run / CHOICES).read_text(encoding="utf-8")))
            return _early_choices(run)
        except (KithError, ValueError) as error:
            cause = str(error).splitlines()[0]
            advice = f"remove the damaged {CHOICES} or export, and give --task, --catalogue and --no-refit again"
            raise KithError(f"cannot tell how {run} was exported: {cause}; {advice}") from error


def _columns(catalogue: pd.DataFrame | None) -> dict[str, list[str | None]] | None:
    if catalogue is None:
        return None
    return {
        name: catalogue[name].to_numpy(object, na_value=None).tolist() for name in ("item", "name") if name in catalogue
    }


def _early_choices(run: Path) -> Choices:
    """A run of Kith 0.1 or 0.2 has no file of choices, but its newest export shows them."""
    task = record.read_run(run)["task"] if (run / record.MARKER).is_file() else None
    if not (found := exports(run / "export")):
        return Choices(task=task)
    export = run / "export" / str(found[-1])
    named = run / "explain" / export.name / METADATA.with_name("catalogue.parquet")
    if named.is_file():
        catalogue = _columns(pd.read_parquet(named))
    else:
        items = EarlyExport(export).catalogue()
        catalogue = None if items is None else {"item": items.tolist()}
    return Choices(task=task, refit=read_metadata(export)["refit"], catalogue=catalogue)
