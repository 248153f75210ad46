"""What this machine can do at best, on all its cores: matrix products, streaming, and gathers of random rows."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.bench import Bench
from benchmarks.plan import Key
from benchmarks.results import Figures
from benchmarks.timing import repeated

SIDE, SECONDS = 2048, 0.5
TABLE_BYTES = 1 << 29  # far more than any cache holds
WIDTHS = (10, 64)  # floats in a gathered row


def machine(bench: Bench, key: Key) -> Figures:
    """Bytes count once when read and once when written, as they do in XLA's cost analysis."""
    random, cores = np.random.default_rng(0), len(os.sched_getaffinity(0))
    source = random.random(TABLE_BYTES // 4, np.float32)
    target = np.empty_like(source)

    def gigabytes_a_second(
        copy: Callable[[np.ndarray, np.ndarray], object], given: np.ndarray, out: np.ndarray
    ) -> float:
        parts = np.array_split(given, cores), np.array_split(out, cores)
        with ThreadPoolExecutor(cores) as pool:
            return 2 * out.nbytes / min(repeated(lambda: list(pool.map(copy, *parts)), SECONDS)) / 1e9

    def gathering(width: int) -> float:
        table, out = (array[: len(array) // width * width].reshape(-1, width) for array in (source, target))
        rows = random.integers(len(table), size=len(table) // 4)
        return gigabytes_a_second(lambda part, into: table.take(part, 0, into, "clip"), rows, out[: len(rows)])

    memory = {
        "streaming": gigabytes_a_second(lambda part, into: np.copyto(into, part), source, target),
        "gathers": {str(width): gathering(width) for width in WIDTHS},
    }
    matrix = source[: SIDE * SIDE].reshape(SIDE, SIDE)
    other = matrix.copy()
    return memory | {"cores": cores, "gflops": 2 * SIDE**3 / min(repeated(lambda: matrix @ other, SECONDS)) / 1e9}
