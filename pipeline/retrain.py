"""One night of retraining: preprocess, warm start, check against the served version, publish, and prune."""

import shlex
from pathlib import Path
from typing import Any

from features.core import command


def retrain(config: str | Path, *, force: bool = False) -> dict[str, Any]:
    """Run the job that the TOML file `config` describes, and return the night's record.

    Args:
        config: It has `folder`, and the tables `[preprocess]` and `[train]` with those functions' options.
        force: Publish tonight without comparing the data and the model with the served version.

    Raises:
        KithError: For a fault in the job file or the data. The served version stays.
        PublishRefused: If the data or the model may not displace the served version.
    """
    from pipeline.nightly.job_file import read_job

    job = read_job(config)

    from pipeline.nightly.night import Night

    record = Night(job, force).run()
    command.say(f"Next: python -m serving --base {shlex.quote(job.base)} --run {shlex.quote(f'{job.folder}/latest')}")
    return record


def main(arguments: list[str]) -> None:
    parser = command.parser("retrain", __doc__)
    parser.add_argument("--config", required=True, metavar="FILE.toml", help="folder, [preprocess] and [train]")
    parser.add_argument("--force", action="store_true", help="publish without comparing with the served version")
    retrain(**vars(parser.parse_args(arguments)))


if __name__ == "__main__":
    command.run(main)
