"""Exports for Kith's own server and jobs, with TensorFlow set up as in training and answers as arrays."""

from pathlib import Path
from typing import Any

import models.backend  # noqa: F401  (it must be the first to import TensorFlow)
from features import storage

# isort: split
from kith.export import LoadedExport
from kith.feed import Arrays
from kith.requests import FEED_SIGNATURES, FeedChecker, by_row
from kith.versions import FORMAT, METADATA, newest, read_metadata, versions
from models.data.threads import reuse_memory

__all__ = ["FORMAT", "METADATA", "Export", "read_metadata", "versions"]


class Export(LoadedExport):
    """One loaded version, called with a column for each input. Calls are thread-safe."""

    def __init__(self, path: str | Path, small_calls: bool = False) -> None:
        super().__init__(storage.local(path, "an export"), small_calls)
        reuse_memory()  # each call makes dozens of tables of scores

    @classmethod
    def newest(cls, base: str | Path, small_calls: bool = False) -> Export:
        """Load the highest version under a model base path, such as `RUN/export`."""
        return cls(newest(storage.local(base, "a model base path")), small_calls)

    def __call__(self, signature: str, **inputs: Any) -> Arrays:
        """Run a signature. Each input has one entry a row. Text goes in as `str` or `bytes`, and comes out as `bytes`.

        For `feed` and `reasons`, inputs may be left out, lists may differ in length, and a refusal is a `KithError`.
        """
        if signature in FEED_SIGNATURES:
            return self.feed(FeedChecker(self.metadata, numbers=True).rows(by_row(inputs)), signature)
        return self.run(signature, inputs)
