"""The files between stages, on any file system that Beam and all its workers reach.

Stages meet through files and never through side inputs, which the Dask runner can repeat rows of.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from apache_beam.io.filesystem import BeamIOError
from apache_beam.io.filesystems import FileSystems

from features.core.atomic import writing
from features.prepared import records
from features.prepared.records import Block


def file_name(table: str, shard: int) -> str:
    return f"{table}-{shard:05d}.tfrecord"


@dataclass(frozen=True)
class Workspace:
    root: str

    def write(self, table: str, shard: int, block: Block) -> None:
        self.put(file_name(table, shard), records.encode(records.to_table(block)))

    def read(self, table: str, shard: int) -> Block:
        return records.to_block(records.decode(self.get(file_name(table, shard))))

    def put(self, name: str, parts: Iterable[bytes]) -> None:
        with writing(os.path.dirname(self.root)), FileSystems.create(FileSystems.join(self.root, name)) as file:
            for part in parts:
                file.write(part)

    def get(self, name: str) -> bytes:
        with FileSystems.open(FileSystems.join(self.root, name)) as file:
            return file.read()

    def clear(self) -> None:
        """A job that failed early may have written nothing."""
        if FileSystems.get_scheme(self.root):
            with suppress(BeamIOError):
                FileSystems.delete([f"{self.root}/"])
        else:
            shutil.rmtree(self.root, ignore_errors=True)  # Beam would read a local path as a glob
