"""Run baselines on a folder's train and validation rows, and print each one's test figures as a line of JSON."""

import json
import time
from pathlib import Path

from benchmarks.baselines import lists, people, ratings, two_stage
from benchmarks.baselines.numbered import Numbered
from benchmarks.held_out import GOAL, HeldOut
from features.core import command

METHODS = {
    "biases": ratings.biases,
    "boosted-trees": ratings.boosted_trees,
    "bayesian-fm": ratings.bayesian_fm,
    "als": lists.als,
    "auto-encoder": lists.auto_encoder,
    "trending": two_stage.trending,
    "two-stage": two_stage.two_stage,
    "adamic-adar": people.adamic_adar,
}


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.baselines", __doc__)
    parser.prog = "python -m benchmarks.baselines"
    add = parser.add_argument
    add("folder", type=Path, help="holds interactions.csv with a split column, and perhaps trust.csv and items.csv")
    add("methods", nargs="+", choices=METHODS, metavar="METHOD", help=", ".join(METHODS))
    add("--goal", default=GOAL, metavar="TYPE", help="the event type to predict, if any (default: %(default)s)")
    options = parser.parse_args(arguments)
    data = Numbered(HeldOut(options.folder, options.goal))
    for method in options.methods:
        start = time.perf_counter()
        figures = METHODS[method](data) | {"seconds": time.perf_counter() - start}
        print(json.dumps({"method": method} | {name: round(value, 4) for name, value in figures.items()}), flush=True)


if __name__ == "__main__":
    command.run(main)
