"""Time and peak memory of the batch commands, against the speed targets for `ciao` and `epinions`."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Cost, report, timed
from features.core import command

PAIRS = 1_000_000
GDSREC_WIDE = ("--set", "width=64", "epochs=3", "--no-export")


def prepare(folder: Path, work: Path) -> Cost:
    files = "--interactions", folder / "interactions.csv*", "--trust", folder / "trust.csv*"
    return timed("pipeline.preprocess", *files, "--output", work / "data")


def train(work: Path, model: str, run: str, *options: str) -> tuple[Cost, float]:
    """The command's cost, and its examples a second."""
    cost = timed("pipeline.train", "--model", model, "--data", work / "data", "--output", work / run, *options)
    return cost, json.loads((work / run / "metrics.json").read_text())["examples_per_second"]


def predict(data: Path, run: Path) -> Cost:
    """A million pairs, each of a user and an item drawn from the rows."""
    rows, random = pd.read_parquet(data / "splits.parquet"), np.random.default_rng(0)
    pairs = pd.DataFrame({name: random.choice(rows[name].to_numpy(), PAIRS) for name in ("user", "item")})
    pairs.to_csv(data.parent / "pairs.csv", index=False)
    return timed(
        "pipeline.predict", "--run", run, "--pairs", data.parent / "pairs.csv", "--output", data.parent / "scores.csv"
    )


def ciao(folder: Path, work: Path) -> list[bool]:
    return [
        report("preprocess, s", prepare(folder, work).seconds, most=10),
        report("GDSRec at D=64, examples/s", train(work, "gdsrec", "wide", *GDSREC_WIDE)[1], least=33_000),
        report("  with hidden layers of 64 too", train(work, "gdsrec", "wider", *GDSREC_WIDE, "--set", "hidden=64")[1]),
    ]


def epinions(folder: Path, work: Path) -> list[bool]:
    prepared = prepare(folder, work)
    trained, rate = train(work, "danser", "danser")
    return [
        report("DANSER, examples/s", rate, least=70_000),
        report("from files to a DANSER export, s", prepared.seconds + trained.seconds, most=240),
        report("  peak memory, GiB", max(prepared.gibibytes, trained.gibibytes), most=4),
        report("a million pairs through predict, s", predict(work / "data", work / "danser").seconds, most=30),
    ]


def main(arguments: list[str]) -> None:
    suites = {"ciao": ciao, "epinions": epinions}
    parser = command.parser("benchmarks.jobs", __doc__)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("folder", type=Path, help="holds that dataset's interactions.csv and trust.csv")
    parser.add_argument("--work", type=Path, default=Path("artifacts/benchmarks"), help="default: %(default)s")
    options = parser.parse_args(arguments)
    sys.exit(0 if all(suites[options.suite](options.folder, options.work / options.suite)) else 1)


if __name__ == "__main__":
    command.run(main)
