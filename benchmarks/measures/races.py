"""Training against other libraries, on the same train and validation rows and by the same metric code.

`seconds` is the time inside training, set-up and compiling included; `process_seconds` adds start-up.
"""

import json
import sys

from benchmarks.bench import Bench
from benchmarks.measures.commands import train
from benchmarks.plan import RACES, Key
from benchmarks.results import Figures
from features.core.errors import KithError
from models.tasks.metrics import LOWER_IS_BETTER


def linear(bench: Bench, key: Key) -> Figures:
    if not bench.datasets:
        raise KithError(f"name the folder that holds {key.input}/interactions.csv with --datasets")
    return bench.peer("-m", "benchmarks.baselines", bench.datasets / key.input, "auto-encoder", python=sys.executable)


def rival(bench: Bench, key: Key) -> Figures:
    """Neither of its clocks counts its evaluation, or what follows its best epoch."""
    settings = [json.dumps(bench.lightgcn)] if key.measure == "lightgcn" else []
    found = bench.peer("-m", f"benchmarks.peers.{key.measure}", bench.data(key) / "splits.parquet", *settings)
    return found | {"process_seconds": found["process_seconds"] - found["elapsed"] + found["seconds"]}


def reaches(metric: str, value: float, goal: float) -> bool:
    return value <= goal if metric in LOWER_IS_BETTER else value >= goal


def race(bench: Bench, key: Key) -> Figures:
    """The shortest run that matches the rival on all validation rows. Its clocks count each epoch's validation.

    A whole run's curve says which lengths are worth trying. It cannot decide, since it ranks for a sample of users.
    """
    peer = next(peer for peer, race in RACES.items() if race == key)
    goal, whole = bench.need(key._replace(measure=peer, model=""))["value"], bench.need(key.of("train"))
    metric = whole["headline"]
    if not reaches(metric, whole["validation"][metric], goal):
        return {"reached": False, "value": whole["validation"][metric], "goal": goal}
    first = next(
        (entry["epoch"] for entry in whole["history"] if reaches(metric, entry[metric], goal)), whole["epochs"]
    )
    for epochs in range(first, whole["epochs"] + 1):
        run = train(bench, key, "--set", f"epochs={epochs}", "--no-export")
        if reached := reaches(metric, run["validation"][metric], goal):
            break
    outside = run["stages"]["imports and the rest"] + run["stages"]["evaluation"]
    times = {"seconds": run["seconds"] - outside, "process_seconds": run["seconds"]}
    return run | times | {"reached": reached, "value": run["validation"][metric], "goal": goal}
