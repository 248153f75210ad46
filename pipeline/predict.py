"""Score user and item pairs with a run's served model, and write user,item,score in the input's order."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from features.core import command
from features.reading import PAIRS, ReadOptions, add_read_arguments

if TYPE_CHECKING:
    import pandas as pd

    from features.reading import Source

BLOCK_PAIRS = 1 << 20  # a block pays once for each of its users, and for `kith` on ranking that is most of the cost


def predict(
    run: str | os.PathLike[str],
    pairs: "Source",
    output: str | os.PathLike[str] | None = None,
    *,
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    beam_options: Sequence[str] = (),
) -> "pd.DataFrame | None":
    """Score `pairs`, a file, glob or frame with a user and an item column.

    The rows are streamed to `output`, a CSV or Parquet file, or returned as a frame if it is None. An
    unknown id gets the model's prior. With `beam_options`, Beam workers do the scoring.
    """
    from features.reading import source_blocks
    from pipeline.batch.job import BatchJob
    from pipeline.batch.scoring import score_pairs

    job = BatchJob(run, output, beam_options)
    return job.run(
        "pairs", pairs, source_blocks(pairs, PAIRS, ReadOptions(encoding, columns), BLOCK_PAIRS), score_pairs
    )


def main(arguments: list[str]) -> None:
    parser = command.parser("predict", __doc__)
    parser.epilog = "Any other option goes to Apache Beam, whose workers then do the scoring."
    parser.add_argument("--run", required=True, metavar="DIR", help="a folder that train wrote")
    parser.add_argument("--pairs", required=True, metavar="FILE", help="a file or glob with user and item columns")
    parser.add_argument(
        "--output", required=True, metavar="FILE", help="a .csv, .tsv, .csv.gz or .parquet file or address"
    )
    add_read_arguments(parser, dates=False)
    options, beam_options = parser.parse_known_args(arguments)
    predict(**vars(options), beam_options=beam_options)
    command.say(f"next: python -m serving --run {options.run}")


if __name__ == "__main__":
    command.run(main)
