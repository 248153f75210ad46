"""Top-20 lists from a run's export: how much of the best 20 they keep, and their rate beside `implicit`'s."""

import itertools
import statistics
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.bench import Bench
from benchmarks.inputs import draw_users
from benchmarks.measures.signatures import FULL_FEED, K, instances
from benchmarks.plan import Key
from benchmarks.results import Figures
from benchmarks.timing import called, repeated
from features.core.limits import MAX_K, MAX_LIST
from pipeline.batch.scoring import list_items
from pipeline.recommend import BLOCK_USERS
from pipeline.runs.record import read_run
from serving.catalogue_file import listed_items

if TYPE_CHECKING:
    from serving.loading import Export

CHECKED_USERS, RATED_USERS, SECONDS = 20, 16_384, 2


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


def cost_and_share(bench: Bench, key: Key) -> Figures:
    """From Python: the time of one caller's feed, and the share that it holds of the best 20 of all items."""
    requests = instances(bench.data(key), key.input)
    return called(_cost_and_share, bench.data(key), bench.run(key), requests["feed"], requests[FULL_FEED])


def _cost_and_share(data: Path, run: Path, *cases: list[dict[str, Any]]) -> Figures:
    export, figures = _export(run), {}
    for name, requests in zip(("feed", FULL_FEED), cases, strict=True):
        turns = itertools.cycle(requests)
        times = repeated(lambda turns=turns: export("feed", **{n: [v] for n, v in next(turns).items()}), 2 * SECONDS)
        figures[name] = {"p50": 1000 * np.median(times), "p99": 1000 * np.quantile(times, 0.99)}
    return figures | {"share": exact_share(export, data)}


def exact_share(export: "Export", data: Path, users: int = CHECKED_USERS) -> float:
    """For a ranking run, the share of its lists' items that score at least as well as the 20th of all allowed items."""
    asked, items, shares = draw_users(data, users)["user"].tolist(), listed_items(export.path), []
    owned = pd.read_parquet(data / "splits.parquet", columns=["user", "item"], filters=[("user", "in", asked)])
    for user in asked:
        lacked = items[~pd.Index(items).isin(owned["item"][owned["user"] == user])]
        parts = np.split(lacked, range(MAX_LIST, len(lacked), MAX_LIST))
        exact = np.concatenate([export("rank", user=[user], items=[part])["scores"][0, :K] for part in parts])
        shares.append((_top(export, np.array([user], object))["scores"][0] >= np.sort(exact)[-K] - 1e-4).mean())
    return float(np.mean(shares))


def for_all_users(bench: Bench, key: Key) -> Figures:
    return called(_rate, bench.data(key) / "splits.parquet", bench.run(key))


def beside_implicit(bench: Bench, key: Key) -> Figures:
    splits, run = bench.data(key) / "splits.parquet", bench.run(key)
    theirs = bench.peer("-m", "benchmarks.peers.als", splits, read_run(run)["settings"]["width"], K, RATED_USERS)
    return called(_rate, splits, run) | {"their_rate": theirs["rate"], "their_gibibytes": theirs["gibibytes"]}


def _rate(splits: Path, run: Path) -> Figures:
    """As `recommend` makes them, without its start-up and its files."""
    export, users = _export(run, small_calls=True), pd.read_parquet(splits, columns=["user"]).drop_duplicates()
    asked = pa.table(users.sample(min(len(users), RATED_USERS), random_state=0).reset_index(drop=True))
    blocks = [asked.slice(start, BLOCK_USERS) for start in range(0, len(asked), BLOCK_USERS)]
    times = repeated(lambda: [list_items(export, block, K, ratings=False) for block in blocks], SECONDS)
    return {"rate": len(asked) / statistics.median(times)}


def _export(run: Path, small_calls: bool = False) -> "Export":
    from serving.loading import Export

    return Export.newest(run / "export", small_calls)


def _top(export: "Export", users: np.ndarray, k: int = K) -> dict[str, np.ndarray]:
    return export("recommend", user=users, k=np.full(len(users), k), exclude=np.zeros((len(users), 0), object))
