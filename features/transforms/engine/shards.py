"""Shards: ranges of ids that hold about equally many rows.

The ranges' bounds come from a hashed sample of the rows. Ranges, unlike hash buckets, leave the shards in
the order of their ids, so a node's number is its shard's offset plus its place in the shard: no worker
ever needs the whole vocabulary.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.prepared.records import Block
from features.transforms.engine.blocks import take

SAMPLES_PER_SHARD = 100


@dataclass(frozen=True)
class Ranges:
    bounds: tuple[str, ...]  # the first id of every shard but the first

    @classmethod
    def from_sample(cls, sample: list[str], rows: int, block_rows: int) -> Self:
        shards = min(-(-rows // block_rows), len(sample))
        ordered = sorted(sample)
        return cls(tuple(sorted({ordered[len(ordered) * shard // shards] for shard in range(1, shards)})))

    def __len__(self) -> int:
        return len(self.bounds) + 1

    def shard_of(self, ids: pa.Array) -> np.ndarray:
        """A binary search of the bounds, for all ids at once."""
        starts = pa.array(["", *self.bounds], ids.type)
        shard = np.zeros(len(ids), np.int32)
        for bit in reversed(range(len(self.bounds).bit_length())):
            further = np.minimum(shard + (1 << bit), len(self.bounds))
            shard = np.where(np.asarray(pc.greater_equal(ids, starts.take(further))), further, shard)
        return shard


def deal(name: str, block: Block, shard: np.ndarray, shards: int) -> Iterator[tuple[int, str, Block]]:
    """Address each row to its shard. Every shard gets a block, so that none is skipped for being empty."""
    order = np.argsort(shard, kind="stable")
    for index, positions in enumerate(np.split(order, np.searchsorted(shard[order], range(1, shards)))):
        yield index, name, take(block, positions)
