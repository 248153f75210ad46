"""Which version of a model takes traffic: the highest under its base path that works."""

import gc
from collections.abc import Container, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException

from features.core.command import say
from kith.feed import Arrays
from kith.requests import FEED, FEED_SIGNATURES
from serving.catalogue_file import CATALOGUE, known_items
from serving.hosting.batching import Batcher
from serving.hosting.calls import Call, Signature
from serving.loading import Export, versions
from serving.warmup import read_warmup

FINGERPRINT = "fingerprint.pb"  # TensorFlow's hashes of a SavedModel's graph and weights
Stamp = frozenset[tuple[Path, int, int]]


class Version:
    """A loaded export. A request holds on to its version, which is freed after the last one."""

    def __init__(self, path: Path, stamp: Stamp) -> None:
        self.path = path
        self.number = int(path.name)
        self.stamp = stamp
        # Reading the catalogue takes twice its size for a moment, so it comes before the model.
        self.items = known_items(path) if (path / CATALOGUE).exists() else None
        export = Export(path, small_calls=True)
        self.metadata = export.metadata
        self.signatures = {name: Signature(name, spec) for name, spec in export.signatures.items()}
        self.batchers = {name: Batcher(partial(_run, export, name)) for name in self.signatures}
        if "serving_default" not in self.signatures:
            raise ValueError("it has no serving_default signature")
        self.data_end = self.metadata.get("data_end") or (path / "saved_model.pb").stat().st_mtime
        self.fingerprint = (path / FINGERPRINT).read_bytes() if (path / FINGERPRINT).exists() else None
        self.asked = {FEED}
        self._export, self._cold = export, list(read_warmup(path))

    def warm(self, signatures: Container[str]) -> None:
        """Answer the warm-up requests of `signatures` that have not been answered yet."""
        for name, inputs in self._cold:
            if name in signatures:
                _finite(self._export.answer(name, inputs))
        self._cold = [(name, inputs) for name, inputs in self._cold if name not in signatures]


class Servable:
    """Follows one base path. `refresh` runs on one thread, while requests read `current` on another."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self.current: Version | None = None
        self.broken: dict[int, tuple[Stamp, str]] = {}

    def refresh(self) -> None:
        """Load the highest version that works. A broken one is tried again only once its files change."""
        broken = {}
        for number in reversed(versions(self.base)):
            path = self.base / str(number)
            stamp = _stamp(path)
            if self.current and (self.current.number, self.current.stamp) == (number, stamp):
                break
            if number in self.broken and self.broken[number][0] == stamp:
                broken[number] = self.broken[number]
                continue
            try:
                self._take_over(Version(path, stamp))
            except Exception as error:  # whatever is wrong with a new version, the old one keeps serving
                broken[number] = (stamp, _first_line(error))
                say(f"not serving {path}: {broken[number][1]}")
                if self.current and self.current.number == number:
                    break
            else:
                say(f"loaded {path}")
                break
            finally:
                # A replaced or broken version's graph is a few Python objects in a cycle that hold megabytes of C++.
                # The collector counts objects, so left alone it may never run.
                gc.collect()
        self.broken = broken

    def _take_over(self, version: Version) -> None:
        """A refresh has the graph and weights that are serving, so only the signatures in use hold it up."""
        before = self.current
        if before and before.fingerprint and before.fingerprint == version.fingerprint:
            version.warm(set(before.asked))
            self.current = version
        try:
            version.warm(version.signatures)
        except Exception:
            self.current = before
            raise
        self.current = version

    def status(self) -> list[dict[str, Any]]:
        states = {number: ("END", "UNKNOWN", reason) for number, (_, reason) in self.broken.items()}
        if current := self.current:
            states[current.number] = ("AVAILABLE", "OK", "")
        return [
            {"version": str(number), "state": state, "status": {"error_code": code, "error_message": reason}}
            for number, (state, code, reason) in sorted(states.items(), reverse=True)
        ]


def _run(export: Export, signature: str, calls: Sequence[Call]) -> Arrays:
    if signature in FEED_SIGNATURES:
        return _finite(export.feed([request for call in calls for request in call.requests], signature))
    inputs = {key: np.concatenate([call.inputs[key] for call in calls]) for key in calls[0].inputs}
    return _finite(export.answer(signature, inputs))


def _finite(outputs: Arrays) -> Arrays:
    for key, value in outputs.items():
        if value.dtype.kind == "f" and not np.isfinite(value).all():
            raise HTTPException(500, f"the model's '{key}' is not a finite number")
    return outputs


def _first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0] or repr(error)


def _stamp(path: Path) -> Stamp:
    """Changes when a copy in progress goes on, or when a run is deleted and trained again under the same number."""
    return frozenset(
        (file, (stat := file.stat()).st_size, stat.st_mtime_ns) for file in path.rglob("*") if file.is_file()
    )
