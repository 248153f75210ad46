"""Each command as a whole, start-up included."""

import json
import statistics
import sys
from pathlib import Path

import pandas as pd

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.plan import Key
from benchmarks.results import Figures
from benchmarks.timing import kith, timed
from features.core.errors import KithError
from features.datasets import SYNTHETIC
from pipeline.__main__ import COMMANDS

PAIRS, SMALL_PAIRS, USERS = 1_000_000, 100_000, 2000
ONE_EPOCH = {"epochs": 1, "refit_epochs": 0}
SET_ONE_EPOCH = ("--set", *(f"{name}={value}" for name, value in ONE_EPOCH.items()))
GRAPHS = ("real", "none")


def help_times(bench: Bench, key: Key) -> Figures:
    def seconds(*command: str) -> float:
        return statistics.median(
            timed(sys.executable, "-m", "pipeline", *command, "--help")[0]["seconds"] for _ in range(3)
        )

    times = {"kith": seconds()} | {command: seconds(command) for command in COMMANDS}
    return {"seconds": max(times.values()), "commands": times}


def preprocess(bench: Bench, key: Key) -> Figures:
    if key.input == inputs.SMALL:
        source = ["--dataset", SYNTHETIC, "--data-dir", bench.fresh(key.of("tfds"))]  # as on first use
    else:
        files = bench.path(key.of("files"))
        if not files.exists():
            inputs.write_files(key.input, bench.datasets, files)
        given = [path for name in ("interactions", "trust", "item-table") if (path := files / f"{name}.csv").exists()]
        source = [word for path in given for word in (f"--{path.stem}", path)]
    return kith("preprocess", *source, "--output", bench.fresh(key))


def train(bench: Bench, key: Key, *options: str) -> Figures:
    data, run = bench.data(key), bench.fresh(key)
    cost = kith("train", "--model", key.model, "--task", key.task, "--data", data, "--output", run, *options)
    return cost | training_figures(run, cost["seconds"])


def training_figures(run: Path, seconds: float) -> Figures:
    found = json.loads((run / "metrics.json").read_text(encoding="utf-8"))
    return {name: found[name] for name in ("epochs", "examples_per_second", "headline", "validation", "history")} | {
        "epoch_seconds": statistics.median(
            epoch["seconds"] + epoch["validation_seconds"] for epoch in found["history"]
        ),
        "stages": {"imports and the rest": seconds - sum(found["seconds"].values())} | found["seconds"],
    }


def epoch(bench: Bench, key: Key) -> Figures:
    return train(bench, key, *SET_ONE_EPOCH)


def short(bench: Bench, key: Key) -> Figures:
    """Long enough for the lists to differ from user to user."""
    return train(bench, key, "--set", "epochs=4", "refit_epochs=0")


def wide(bench: Bench, key: Key) -> Figures:
    """Of three epochs, the median is not the first, which compiles."""
    return train(bench, key, "--set", "width=64", "epochs=3", "--no-export")


def evaluate(bench: Bench, key: Key) -> Figures:
    return kith("evaluate", "--run", bench.run(key))


def predict(bench: Bench, key: Key) -> Figures:
    return _batch(bench, key, inputs.draw_pairs(bench.data(key), SMALL_PAIRS if key.input == inputs.SMALL else PAIRS))


def recommend(bench: Bench, key: Key) -> Figures:
    return _batch(bench, key, inputs.draw_users(bench.data(key), USERS))


def related(bench: Bench, key: Key) -> Figures:
    """`similar`, `people` or `audience`, as the key's measure says."""
    column, folder = "user" if key.measure == "people" else "item", bench.fresh(key)
    inputs.draw_pairs(bench.data(key), USERS)[[column]].to_csv(folder / "asked.csv", index=False)
    options = f"--{column}s", folder / "asked.csv", "--output", folder / "answers.csv"
    return kith(key.measure, "--run", bench.run(key), *options) | {"rows": USERS}


def answers(bench: Bench, key: Key) -> Figures:
    """Scores for the test rows, or lists for their users."""
    bench.data(key)
    test = pd.read_csv(bench.path(Key("files", key.input)) / "test.csv", dtype=str, keep_default_na=False)
    if test.empty:
        raise KithError(f"{key.input} has no rows whose split is test")
    return _batch(bench, key, test[["user", "item"]] if key.task == "rating" else test[["user"]].drop_duplicates())


def _batch(bench: Bench, key: Key, asked: pd.DataFrame) -> Figures:
    run, folder = bench.run(key), bench.fresh(key)
    asked.to_csv(folder / "asked.csv", index=False)
    command, option = ("predict", "--pairs") if "item" in asked else ("recommend", "--users")
    cost = kith(command, "--run", run, option, folder / "asked.csv", "--output", folder / "answers.csv")
    return cost | {"rows": len(asked)}


def compare(bench: Bench, key: Key) -> Figures:
    """Two trials of one epoch, and their report."""
    options = "--seeds", 1, "--graphs", *GRAPHS, *SET_ONE_EPOCH
    return kith("compare", "--data", bench.data(key), "--models", key.model, "--output", bench.fresh(key), *options)
