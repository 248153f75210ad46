"""The process that trains a few trials, given as JSON on standard input. Its arguments are the import path."""

import json
import sys
from pathlib import Path


def main(_: list[str]) -> None:
    from pipeline.train import train

    for job in json.load(sys.stdin):
        command.say(f"\n{job.pop('title')}")
        try:
            train(**job, export=False, resume=Path(job["output"], "checkpoints").is_dir())
        except SystemExit:
            command.say("(This command always resumes, so it needs no such option.)")
            raise


if __name__ == "__main__":
    sys.path[:] = sys.argv[1:]  # the same Kith as the parent's, whether or not it is installed
    from features.core import command

    command.run(main)
