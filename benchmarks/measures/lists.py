"""Top-20 lists from a run's export: how much of the exact top 20 they keep, and their rate beside `implicit`'s."""

import statistics
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from benchmarks.bench import Bench
from benchmarks.measures.signatures import K
from benchmarks.plan import Key
from benchmarks.results import Figures
from benchmarks.timing import called, repeated
from pipeline.recommend import BLOCK_USERS
from pipeline.runs.record import read_run

if TYPE_CHECKING:
    from serving.loading import Export

CHECKED_USERS, SECONDS = 20, 2


def kept(bench: Bench, key: Key) -> Figures:
    """The share of listed items that score at least as well as the 20th best of all that the user lacks."""
    return called(_kept, bench.data(key), bench.run(key))


def _kept(data: Path, run: Path) -> Figures:
    export, rows, shares = _export(run), pd.read_parquet(data / "splits.parquet"), []
    items = pd.Index(rows["item"].unique())
    for user in rows["user"].drop_duplicates().sample(CHECKED_USERS, random_state=0):
        lacked, asked = items.difference(rows["item"][rows["user"] == user]), np.array([user], object)
        scores = pd.Series(export("serving_default", user=asked.repeat(len(lacked)), item=lacked)["score"], lacked)
        listed = [item.decode() for item in _top(export, asked)[0]]
        shares.append((scores[listed] >= scores.nlargest(K).min() - 1e-5).mean())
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


def _top(export: "Export", users: np.ndarray) -> np.ndarray:
    return export("recommend", user=users, k=np.full(len(users), K), exclude=np.zeros((len(users), 0), object))["items"]
