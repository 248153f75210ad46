"""Train on a folder's train and validation rows, and measure the served lists and feed on its test rows."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.held_out import GOAL, LIST_K, NEXT_K, HeldOut, NextEvents
from benchmarks.results import Figures
from benchmarks.timing import kith
from features.core import command
from models.registry import MODELS

TABLES = {"trust": "--trust", "items": "--item-table"}


def measure(held: HeldOut, model: str, assignments: Sequence[str], work: Path) -> Figures:
    """The metrics, then the `seconds` and `gibibytes` of the whole `train` command."""
    run, answers = work / "run", work / "answers.parquet"
    cost = _train(held, model, assignments, work)
    held.firsts[["user"]].drop_duplicates().to_parquet(work / "users.parquet", index=False)
    kith("recommend", "--run", run, "--users", work / "users.parquet", "--k", LIST_K, "--output", answers)
    figures = held.list_figures(pd.read_parquet(answers))
    for task in held.next_events():
        kith("recommend", "--run", run, "--requests", write_requests(task, work), "--k", NEXT_K, "--output", answers)
        figures |= task.figures(pd.read_parquet(answers))
    return figures | cost


def write_requests(task: NextEvents, work: Path) -> Path:
    path = work / f"{task.name}.jsonl"
    path.write_text("".join(f"{json.dumps(request)}\n" for request in task.requests), encoding="utf-8")
    return path


def _train(held: HeldOut, model: str, assignments: Sequence[str], work: Path) -> Figures:
    held.given.to_parquet(work / "given.parquet", index=False)
    source = ["--interactions", work / "given.parquet", *(f"--goal={goal}" for goal in held.goals)]
    for name, option in TABLES.items():
        if any(held.folder.glob(f"{name}.csv*")):
            source += [option, held.folder / f"{name}.csv*"]
    kith("preprocess", *source, "--output", work / "data")
    options: list[object] = ["--set", *assignments] if assignments else []
    if held.tests_new_items:
        held.test[["item"]].drop_duplicates().to_parquet(work / "catalogue.parquet", index=False)
        options += ["--catalogue", work / "catalogue.parquet"]
    return kith(
        "train", "--model", model, "--task", "ranking", "--data", work / "data", "--output", work / "run", *options
    )


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.feed", __doc__)
    parser.prog = "python -m benchmarks.feed"
    add = parser.add_argument
    add("folder", type=Path, help="holds interactions.csv with a split column, and perhaps trust.csv and items.csv")
    add("--model", choices=MODELS, default="kith", help="default: %(default)s")
    add("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="the model's settings")
    add("--goal", default=GOAL, metavar="TYPE", help="the event type to predict, if any (default: %(default)s)")
    add("--work", type=Path, metavar="DIR", help="keep the data and the run, as DIR/data and DIR/run")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        (work := options.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        figures = measure(HeldOut(options.folder, options.goal), options.model, options.set, work)
    seconds, gibibytes = figures.pop("seconds"), figures.pop("gibibytes")
    for name, value in figures.items():
        print(f"{name:18} {value:.4f}")
    print(f"Training took {seconds:.1f} s, and {gibibytes:.2f} GiB at its peak.")


if __name__ == "__main__":
    command.run(main)
