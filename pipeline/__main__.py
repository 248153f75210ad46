"""Kith turns ratings or clicks and a trust graph into a served, explainable recommender."""

import argparse
import importlib

from features.core import command

COMMANDS = {
    **{name: f"pipeline.{name}" for name in ("preprocess", "train", "evaluate", "compare")},
    **{name: f"pipeline.{name}" for name in ("predict", "recommend", "similar", "people", "audience")},
    **{name: f"pipeline.{name}" for name in ("retrain", "refresh", "backtest")},
    "serve": "serving.__main__",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="kith", description=__doc__, allow_abbrev=False)
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("options", nargs=argparse.REMAINDER, help="see `kith COMMAND --help`")
    chosen = parser.parse_args()
    command.run(importlib.import_module(COMMANDS[chosen.command]).main, chosen.options)


if __name__ == "__main__":
    main()
