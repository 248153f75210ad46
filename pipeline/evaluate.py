"""Report a run's measured model on its held-out rows, beside the baselines or your own system."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from features import storage
from features.core import command
from features.reading import SCORES, ReadOptions, add_read_arguments

if TYPE_CHECKING:
    import pandas as pd


def evaluate(
    run: str | Path,
    against: "str | Path | pd.DataFrame | None" = None,
    *,
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Return the run's metrics, their breakdown, and paired tests.

    Args:
        run: The folder that `train` wrote.
        against: Another system's answers, as a file or frame: for ratings, `user,item,score` for every test row; for
            ranking, each user's best items out of the whole catalogue, as `user,item,score` or `user,rank,item`. Data
            without test rows is compared on its validation rows. On timed data the run's test answers draw on the
            train and validation rows, so the other system should learn from both.
        encoding, columns: What that file does not say itself.
    """
    from pipeline.runs.figures import figures
    from pipeline.runs.record import Record

    record = Record.read(storage.local(run, "--run"))
    if against is None:
        return figures(record)

    from features.reading import read_frame
    from pipeline.runs.against import compare_with

    source = str(against) if isinstance(against, str | Path) else "the frame"
    answers = read_frame(against, SCORES, ReadOptions(encoding, columns))
    return figures(record) | {"against": compare_with(record, answers, source)}


def main(arguments: list[str]) -> None:
    parser = command.parser("evaluate", __doc__)
    parser.add_argument("--run", required=True, metavar="DIR", help="a folder that train wrote")
    parser.add_argument("--against", metavar="FILE", help="another system's user,item,score or user,rank,item")
    parser.add_argument("--json", action="store_true", help="print everything as JSON")
    add_read_arguments(parser, dates=False)
    options = parser.parse_args(arguments)
    found = evaluate(options.run, options.against, encoding=options.encoding, columns=options.columns)

    from pipeline.runs.figures import breakdown_table, table

    print(json.dumps(found, indent=2) if options.json else f"{table(found)}\n\n{breakdown_table(found)}")


if __name__ == "__main__":
    command.run(main)
