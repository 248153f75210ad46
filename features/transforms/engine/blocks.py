"""Array idioms for blocks of columns."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.prepared.records import Block


def take(block: Block, which: np.ndarray) -> Block:
    """The rows at these positions, or under this mask."""
    positions = np.flatnonzero(which) if which.dtype == bool else which
    return {
        name: column.take(positions, axis=0) if isinstance(column, np.ndarray) else column.take(positions)
        for name, column in block.items()
    }


def concat(blocks: Sequence[Block]) -> Block:
    return {
        name: (np.concatenate if isinstance(column, np.ndarray) else pa.concat_arrays)([each[name] for each in blocks])
        for name, column in blocks[0].items()
    }


def vocabulary(*ids: pa.Array) -> pa.Array:
    """The distinct ids, in the order of their code points."""
    return pc.unique(pa.chunked_array(ids)).sort()


def positions_in(ids: pa.Array, known: pa.Array) -> np.ndarray:
    return pc.index_in(ids, known).to_numpy()


def run_starts(grouped: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.diff(grouped, prepend=grouped[:1] - 1))


def run_ends(grouped: np.ndarray) -> np.ndarray:
    """Where the last value of each run stands."""
    return np.flatnonzero(np.diff(grouped, append=grouped[-1:] + 1))


def rank_in_run(grouped: np.ndarray) -> np.ndarray:
    starts = run_starts(grouped)
    return np.arange(len(grouped)) - np.repeat(starts, np.diff(starts, append=len(grouped)))


def run_positions(start: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Every position in the runs of these lengths from these starts, run by run."""
    return np.arange(length.sum()) + np.repeat(start - (length.cumsum() - length), length)


def extremes(values: np.ndarray) -> list[float]:
    """The lowest and highest value that is not NaN, if there is one."""
    present = values[~np.isnan(values)]
    return [float(present.min()), float(present.max())] if len(present) else []


def batches(cost: np.ndarray, budget: int) -> Iterator[slice]:
    """Consecutive slices, each costing no more than the budget and its first member."""
    batch = np.cumsum(cost, dtype=np.int64) // budget
    for start, end in zip(run_starts(batch), run_ends(batch), strict=True):
        yield slice(start, end + 1)
