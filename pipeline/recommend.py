"""List the top items for each user, or for each feed request, with a run's served model, in the input's order."""

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from features.core import command
from features.core.errors import KithError
from features.core.limits import MAX_K
from features.reading import USERS, ReadOptions, add_read_arguments
from pipeline.batch.lists import check_length

if TYPE_CHECKING:
    import pandas as pd

    from features.reading import Source
    from pipeline.batch.requests import Requests

BLOCK_USERS = 2048


def recommend(
    run: str | os.PathLike[str],
    users: "Source | None" = None,
    k: int = 20,
    output: str | os.PathLike[str] | None = None,
    *,
    requests: "Requests | None" = None,
    ratings: bool = False,
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    beam_options: Sequence[str] = (),
) -> "pd.DataFrame | None":
    """List up to `k` items for each of `users`, for each of `requests`, or for every user of the run.

    Args:
        run: A folder that `train` wrote.
        users: A file, glob or frame with a user column. Nobody is offered an item that they have, and an unknown
            user gets what is popular.
        k: The length of a list. A request's own `k` wins.
        output: A CSV or Parquet file, or an address, to stream the rows to.
        requests: In place of `users`, `feed` requests: a JSON Lines file, a frame or a list of dictionaries.
        ratings: Add the column `rating`, the predicted rating. The run's task must be rating.
        encoding: Of a text file.
        columns: The names of the columns of `users`, by position.
        beam_options: With any, Beam workers do the scoring.

    Returns:
        Without `output`, a frame of `user`, `rank`, `item` and `score`. For `requests`, the first column is
        `request`, which counts lines or rows from 1.
    """
    check_length(k)
    if requests is not None and (users is not None or columns):
        raise KithError("--requests cannot be combined with --users or --columns; a request names its own fields")
    from features.reading import source_blocks
    from kith.requests import FeedChecker
    from pipeline.batch.job import BatchJob
    from pipeline.batch.requests import Origin, request_blocks
    from pipeline.batch.scoring import answer_requests, list_items

    job, options = BatchJob(run, output, beam_options), ReadOptions(encoding, columns)
    if ratings:
        _check_has_ratings(job.metadata)
    if requests is not None:
        origin = Origin.of(requests)
        blocks = request_blocks(requests, origin, encoding, FeedChecker(job.metadata, numbers=True, k=k))
        return job.run("requests", requests, blocks, functools.partial(answer_requests, origin=origin, ratings=ratings))
    if users is None:
        users, options = job.all_users, ReadOptions()
    blocks = source_blocks(users, USERS, options, BLOCK_USERS)
    return job.run("users", users, blocks, functools.partial(list_items, k=k, ratings=ratings))


def _check_has_ratings(metadata: dict[str, Any]) -> None:
    from kith.requests import FIRST_FORMAT_WITH_FEED, too_old
    from models.tasks.registry import TASKS

    if not TASKS[metadata["task"]].predicts_ratings:
        raise KithError(f"--ratings needs a run that predicts ratings, and this one's task is {metadata['task']}")
    if metadata["format"] < FIRST_FORMAT_WITH_FEED:
        raise too_old("'ratings' output")


def main(arguments: list[str]) -> None:
    parser = command.parser("recommend", __doc__)
    parser.epilog = "Any other option goes to Apache Beam, whose workers then do the scoring."
    parser.add_argument("--run", required=True, metavar="DIR", help="a folder that train wrote")
    parser.add_argument("--users", metavar="FILE", help="a file or glob with a user column (default: every user)")
    parser.add_argument(
        "--requests", metavar="FILE.jsonl", help="in place of --users: one feed request a line, as JSON"
    )
    parser.add_argument("--ratings", action="store_true", help="on a rating run, add each item's predicted rating")
    parser.add_argument("--k", type=int, default=20, metavar="N", help=f"items in a list, up to {MAX_K} (default: 20)")
    parser.add_argument(
        "--output", required=True, metavar="FILE", help="a .csv, .tsv, .csv.gz or .parquet file or address"
    )
    add_read_arguments(parser, dates=False)
    options, beam_options = parser.parse_known_args(arguments)
    recommend(**vars(options), beam_options=beam_options)
    command.say(f"next: python -m serving --run {options.run}")


if __name__ == "__main__":
    command.run(main)
