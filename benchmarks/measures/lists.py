"""Top-20 lists from a run's export: how much of the best 20 they keep, and their rate beside `implicit`'s."""

import statistics
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from benchmarks.bench import Bench
from benchmarks.inputs import draw_users
from benchmarks.measures.signatures import K
from benchmarks.plan import Key
from benchmarks.results import Figures
from benchmarks.timing import called, repeated
from features.core.limits import MAX_K
from pipeline.recommend import BLOCK_USERS
from pipeline.runs.record import read_run

if TYPE_CHECKING:
    from serving.loading import Export

CHECKED_USERS, SECONDS = 20, 2


def kept(bench: Bench, key: Key) -> Figures:
    """The share of listed items that score at least as well as the 20th of the longest list that can be asked for.

    A long list comes from a long shortlist. Pair scores would not do, as a rating run's lists do not go by rating.
    """
    return called(_kept, bench.data(key), bench.run(key))


def _kept(data: Path, run: Path) -> Figures:
    export, shares = _export(run), []
    for user in draw_users(data, CHECKED_USERS)["user"]:
        short, long = (_top(export, np.array([user], object), k)["scores"][0] for k in (K, MAX_K))
        shares.append((short >= long[K - 1] - 1e-5).mean())
    return {"share": float(np.mean(shares))}


def beside_implicit(bench: Bench, key: Key) -> Figures:
    splits, run = bench.data(key) / "splits.parquet", bench.run(key)
    theirs = bench.peer("-m", "benchmarks.peers.als", splits, read_run(run)["settings"]["width"], K)
    return called(_rate, splits, run) | {"their_rate": theirs["rate"], "their_gibibytes": theirs["gibibytes"]}


def _rate(splits: Path, run: Path) -> Figures:
    export, users = _export(run), pd.read_parquet(splits)["user"].unique().to_numpy(object)
    blocks = np.split(users, range(BLOCK_USERS, len(users), BLOCK_USERS))
    return {
        "rate": len(users) / statistics.median(repeated(lambda: [_top(export, block) for block in blocks], SECONDS))
    }


def _export(run: Path) -> "Export":
    from serving.loading import Export

    return Export.newest(run / "export")


def _top(export: "Export", users: np.ndarray, k: int = K) -> dict[str, np.ndarray]:
    return export("recommend", user=users, k=np.full(len(users), k), exclude=np.zeros((len(users), 0), object))
