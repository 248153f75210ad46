"""The files between stages, on any file system that Beam and all its workers reach.

Stages meet through files and never through side inputs, which the Dask runner can repeat rows of.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from features import storage
from features.core.atomic import draft_name, writing
from features.core.errors import KithError
from features.prepared import records
from features.prepared.records import Block
from features.storage.systems import reaching


def file_name(table: str, shard: int) -> str:
    return f"{table}-{shard:05d}.tfrecord"


@dataclass(frozen=True)
class Workspace:
    root: str

    @classmethod
    def inside(cls, folder: storage.Place) -> Self:
        """A new workspace. Workers may start in another directory, so a local path is made absolute."""
        return cls(storage.join(folder if storage.is_address(folder) else os.path.abspath(folder), draft_name("work")))

    def write(self, table: str, shard: int, block: Block) -> None:
        self.put(file_name(table, shard), records.encode(records.to_table(block)))

    def read(self, table: str, shard: int) -> Block:
        return records.to_block(records.decode(self.get(file_name(table, shard))))

    def put(self, name: str, parts: Iterable[bytes]) -> None:
        path = storage.join(self.root, name)
        if storage.is_address(path):
            with reaching(path, "write") as system, system.create(path) as file:
                file.write(b"".join(parts))
            return
        with writing(os.path.dirname(self.root)):
            os.makedirs(self.root, exist_ok=True)
            with open(path, "wb") as file:
                file.writelines(parts)

    def get(self, name: str) -> bytes:
        return storage.read_bytes(storage.join(self.root, name))

    def clear(self) -> None:
        """A job that failed early may have written nothing."""
        if storage.is_address(self.root):
            with suppress(KithError), reaching(self.root, "remove") as system:
                system.delete([f"{self.root}/"])
        else:
            shutil.rmtree(self.root, ignore_errors=True)
