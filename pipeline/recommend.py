"""List each user's top items with a run's served model, and write user,rank,item,score in the input's order."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from features.core import command
from features.core.errors import KithError
from features.core.limits import MAX_K
from features.reading import USERS, ReadOptions, add_read_arguments

if TYPE_CHECKING:
    import pandas as pd

    from features.reading import Source

BLOCK_USERS = 2048
ALL_USERS = Path("assets.extra", "users.parquet")


def recommend(
    run: str | os.PathLike[str],
    users: "Source | None" = None,
    k: int = 20,
    output: str | os.PathLike[str] | None = None,
    *,
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    beam_options: Sequence[str] = (),
) -> "pd.DataFrame | None":
    """List up to `k` items for each row of `users`, a file, glob or frame, or for every user of the run.

    The rows are streamed to `output`, a CSV or Parquet file, or returned as a frame if it is None. Nobody
    is offered an item that they have, and an unknown user gets what is popular. With `beam_options`, Beam
    workers do the scoring.
    """
    if not 1 <= k <= MAX_K:
        raise KithError(f"--k is {k}; it must be from 1 to {MAX_K}")
    from features.reading import source_blocks
    from pipeline.batch.job import BatchJob
    from pipeline.batch.scoring import list_items

    job, options = BatchJob(run, output, beam_options), ReadOptions(encoding, columns)
    if users is None:
        users, options = job.version / ALL_USERS, ReadOptions()
    return job.run(
        "users", users, source_blocks(users, USERS, options, BLOCK_USERS), functools.partial(list_items, k=k)
    )


def main(arguments: list[str]) -> None:
    parser = command.parser("recommend", __doc__)
    parser.epilog = "Any other option goes to Apache Beam, whose workers then do the scoring."
    parser.add_argument("--run", required=True, metavar="DIR", help="a folder that train wrote")
    parser.add_argument("--users", metavar="FILE", help="a file or glob with a user column (default: every user)")
    parser.add_argument("--k", type=int, default=20, metavar="N", help=f"items a user, up to {MAX_K} (default: 20)")
    parser.add_argument(
        "--output", required=True, metavar="FILE", help="a .csv, .tsv, .csv.gz or .parquet file or address"
    )
    add_read_arguments(parser, dates=False)
    options, beam_options = parser.parse_known_args(arguments)
    recommend(**vars(options), beam_options=beam_options)
    command.say(f"next: python -m serving --run {options.run}")


if __name__ == "__main__":
    command.run(main)
