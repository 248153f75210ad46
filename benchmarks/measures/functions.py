"""The Python functions, without the time to import TensorFlow. Each `_name` runs in a process of its own."""

import itertools
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.measures.commands import GRAPHS, ONE_EPOCH, USERS, training_figures
from benchmarks.measures.signatures import EXPLAINING, K, instances, signature_of
from benchmarks.plan import Key
from benchmarks.results import Figures
from benchmarks.timing import called, repeated, seconds_of
from features.datasets.synthetic import generate
from pipeline.compare import compare
from pipeline.evaluate import evaluate
from pipeline.predict import predict
from pipeline.preprocess import preprocess
from pipeline.recommend import recommend
from pipeline.train import train

FRAME_PAIRS, FRAME_USERS = 20_000, 200
SIGNATURE_SECONDS = 0.3


def prepare(bench: Bench, key: Key) -> Figures:
    return called(_prepare, bench.fresh(key))


def _prepare(output: Path) -> Figures:
    return {"seconds": seconds_of(preprocess, *generate(), output=output)}


def epoch(bench: Bench, key: Key) -> Figures:
    """One epoch and an export, then lists."""
    return called(_epoch, key, bench.data(key), bench.fresh(key))


def _epoch(key: Key, data: Path, run: Path) -> Figures:
    seconds = seconds_of(train, key.model, data, run, task=key.task, settings=ONE_EPOCH)
    listing = seconds_of(recommend, run, inputs.draw_users(data, USERS), K)
    return {"seconds": seconds, "recommend_seconds": listing} | training_figures(run, seconds)


def serve(bench: Bench, key: Key) -> Figures:
    data = bench.data(key)
    frames = inputs.draw_pairs(data, FRAME_PAIRS), inputs.draw_users(data, FRAME_USERS)
    return called(_serve, bench.run(key), instances(data, key.input), *frames)


def _serve(run: Path, requests: dict[str, list[dict[str, Any]]], pairs: pd.DataFrame, users: pd.DataFrame) -> Figures:
    from serving.loading import Export

    start = time.perf_counter()
    scoring = Export.newest(run / "export")
    functions = {"load": time.perf_counter() - start}
    explaining = Export.newest(run / "explain")

    def milliseconds(case: str) -> float:
        signature, rows = signature_of(case), itertools.cycle(requests[case])
        export = explaining if signature in EXPLAINING else scoring
        times = repeated(
            lambda: export(signature, **{name: [value] for name, value in next(rows).items()}), SIGNATURE_SECONDS
        )
        return 1000 * float(np.median(times))

    signatures = {case: milliseconds(case) for case in requests}
    functions |= {
        "evaluate": seconds_of(evaluate, run),
        f"predict, {len(pairs):,} pairs": seconds_of(predict, run, pairs),
        f"recommend, {len(users):,} users": seconds_of(recommend, run, users, K),
    }
    return {"functions": functions, "signatures": signatures}


def report(bench: Bench, key: Key) -> Figures:
    """`compare` on finished trials, which leaves only the table and the report to make."""
    output = bench.path(key.of("compare"))
    bench.need(key.of("compare"), output / "report.html")
    return called(_report, bench.data(key), key.model, output)


def _report(data: Path, model: str, output: Path) -> Figures:
    return {"seconds": seconds_of(compare, data, [model], output, seeds=1, graphs=GRAPHS, settings=ONE_EPOCH)}
