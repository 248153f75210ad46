"""The next new item, from `kith` and from SASRec. Both learn from the same rows and answer the same requests."""

import pandas as pd

from benchmarks.bench import Bench
from benchmarks.feed import measure, write_requests
from benchmarks.held_out import NEXT_K, HeldOut
from benchmarks.plan import Key
from benchmarks.results import Figures
from features.core.errors import KithError


def feed(bench: Bench, key: Key) -> Figures:
    return measure(_held_out(bench, key), key.model, (), bench.fresh(key))


def sasrec(bench: Bench, key: Key) -> Figures:
    """Its `seconds` leave out start-up, validation and the epochs after its best."""
    if not bench.sasrec:
        raise KithError("name a Python that has benchmarks/peers/sasrec.txt installed with --sasrec")
    held, work = _held_out(bench, key), bench.fresh(key)
    task, given, answers = held.next_events()[0], work / "given.parquet", work / "answers.parquet"
    held.given.to_parquet(given, index=False)
    files = given, write_requests(task, work), answers
    found = bench.peer("-m", "benchmarks.peers.sasrec", *files, NEXT_K, bench.sasrec_epochs, python=bench.sasrec)
    return found | task.figures(pd.read_parquet(answers))


def _held_out(bench: Bench, key: Key) -> HeldOut:
    if not bench.datasets:
        raise KithError(f"name the folder that holds {key.input}/interactions.csv with --datasets")
    held = HeldOut(bench.datasets / key.input)
    if "timestamp" not in held.test:
        raise KithError(f"{held.folder}/interactions.csv needs timestamps")
    return held
