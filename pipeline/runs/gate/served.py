"""The served version, as far as its export alone can tell."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from features import storage
from features.core.errors import KithError
from pipeline.runs.early_exports import VARIABLES, EarlyExport
from pipeline.runs.gate.sketch import hash_ids
from pipeline.runs.gate.summary import SUMMARY, DataSummary, HashedRows
from pipeline.runs.publishing import exports
from serving.loading import METADATA, read_metadata


@dataclass(frozen=True)
class ServedVersion:
    name: str  # for messages: "version 3"
    metadata: dict[str, Any]  # the content of its kith.json
    data: DataSummary

    @classmethod
    def newest(cls, base: storage.Place) -> ServedVersion | None:
        if not (found := exports(base)):
            return None
        export = storage.join(base, str(found[-1]))
        try:
            with _at_hand(export, [METADATA]) as path:
                metadata = read_metadata(path)
            if storage.exists(storage.join(export, SUMMARY)):
                data = DataSummary.model_validate_json(storage.read_bytes(storage.join(export, SUMMARY)))
            else:
                data = _early_summary(export, metadata)
        except (KithError, ValueError, KeyError) as error:
            cause = str(error).splitlines()[0]
            raise KithError(f"cannot compare with {export}: {cause}; --force publishes without comparing") from error
        return cls(f"version {found[-1]}", metadata, data)


def _early_summary(export: str, metadata: dict[str, Any]) -> DataSummary:
    """An export from before summaries has the ids and the rows, but not their times, ratings or links."""
    files = [Path(VARIABLES, name) for name in storage.names(storage.join(export, VARIABLES))]
    with _at_hand(export, files) as path:
        user, item = map(hash_ids, EarlyExport(path).pairs())
    absent, scale = np.full(len(user), np.nan), metadata["scale"]
    period = HashedRows(user, item, absent, absent).period()
    return DataSummary(periods=[period], scale=scale if scale and scale[0] < scale[1] else None)


@contextmanager
def _at_hand(export: str, files: list[Path]) -> Iterator[Path]:
    """A local folder that holds these files of the export."""
    if not storage.is_address(export):
        yield Path(export)
        return
    with tempfile.TemporaryDirectory(prefix="kith-") as folder:
        for file in files:
            with storage.staged(folder / file) as draft:
                draft.write_bytes(storage.read_bytes(storage.join(export, file)))
        yield Path(folder)
