"""Answers from an export in this process."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kith.errors import BadRequest, KithError
from kith.model import EXPLAINING, Row
from kith.versions import METADATA, newest, versions

if TYPE_CHECKING:
    from kith.export import LoadedExport


class LocalSource:
    """A run's explaining export is loaded when it is first needed."""

    def __init__(self, place: str | os.PathLike[str]) -> None:
        if "://" in os.fspath(place):
            raise KithError(f"{place} is an address, and an export must be a local folder; see `kith.connect`")
        path = Path(place).expanduser().absolute()
        self._explain_path: Path | None = None
        if versions(path / "export"):
            version = newest(path / "export")
            self._explain_path = path / "explain" / version.name
        else:
            version = path if (path / METADATA).exists() else newest(path)
        self._export = _load(version)
        self._explainer: LoadedExport | None = None
        self._loading = threading.Lock()
        self.metadata: Mapping[str, Any] | None = self._export.metadata

    def answer(self, signature: str, inputs: Row) -> Row:
        export = self._export_for(signature)
        if signature not in export.signatures:
            advice = "; load the run's folder to have its explaining export too"
            raise BadRequest(
                f"{export.path} has no '{signature}' signature, only {', '.join(sorted(export.signatures))}"
                + (advice if signature in EXPLAINING and "explain" not in export.signatures else "")
            )
        outputs = export.answer(signature, {name: [value] for name, value in inputs.items()})
        return {name: _as_json(column)[0] for name, column in outputs.items()}

    def _export_for(self, signature: str) -> "LoadedExport":
        if signature not in EXPLAINING or self._explain_path is None:
            return self._export
        with self._loading:
            self._explainer = self._explainer or _load(self._explain_path)
        return self._explainer


def _load(version: Path) -> "LoadedExport":
    """TensorFlow is imported only now, so that a wrong path is refused at once."""
    from kith.export import LoadedExport

    return LoadedExport(version)


def _as_json(column: np.ndarray) -> Any:
    """The values that a server would send: text, and a float32 as its shortest decimal."""
    if column.dtype == object:
        column = np.asarray(np.frompyfunc(bytes.decode, 1, 1)(column))
    elif column.dtype == np.float32:
        column = column.astype(str).astype(float)
    return column.tolist()
