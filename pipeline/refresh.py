"""Publish a new version with today's item table, without training: stock, prices and new items."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from features import storage
from features.core import command
from features.core.errors import KithError
from features.reading.options import ReadOptions, add_item_types_argument, add_read_arguments

if TYPE_CHECKING:
    from features.reading import Source

KEEP = 3


def refresh(
    run: str | Path | None = None,
    item_table: "Source | None" = None,
    *,
    config: str | Path | None = None,
    item_types: Mapping[str, str] | None = None,
    catalogue: "Source | Literal[False] | None" = None,
    export_to: str | Path | None = None,
    keep: int = KEEP,
    force: bool = False,
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    day_first: bool | None = None,
    beam_options: Sequence[str] = (),
) -> dict[str, Any]:
    """Write the run's next version, and return its `version` and its numbers of `items`, and of `added` ones.

    Args:
        run: The folder that `train` wrote.
        item_table: Today's whole table, as a file or frame.
        config: A job file of `retrain`. It gives the run, the base path, the files and how to read them.
        item_types: How to read columns that are new. The others are read as in training.
        catalogue: The items that may be listed, in place of the last version's. False lists all.
        export_to: A model base path that also gets the version. It may be an address.
        keep: How many of this model's refreshed versions to keep. A trained version is never removed.
        force: Publish a table that has lost a column or many items, or over a version of another model.
        encoding, columns, day_first: What the file does not say itself.
        beam_options: The options of Beam's file systems, for an address.

    Raises:
        KithError: For a fault in the options or the table.
        PublishRefused: If the table looks broken, or another model is being served.
    """
    if keep < 1:
        raise KithError(f"--keep must be at least 1, not {keep}")
    options = ReadOptions(encoding, columns, day_first)
    if config:
        from pipeline.nightly.job_file import read_job

        job = read_job(config)
        run, export_to, given = run or Path(job.folder, "latest"), export_to or job.base, job.preprocess
        item_table, item_types = given.item_table if item_table is None else item_table, item_types or given.item_types
        catalogue = job.train.catalogue if catalogue is None else catalogue
        beam_options = beam_options or job.train.beam_options
        if options == ReadOptions():
            reading = given.model_dump(include={"encoding", "day_first", "time_format", "missing_ids"})
            options = ReadOptions(columns=given.item_columns, **reading)
    if run is None or item_table is None:
        raise KithError("give --run and --item-table, or a --config that names an item table")
    storage.configure(beam_options)
    if export_to and not storage.is_address(export_to):
        export_to = storage.local(export_to, "--export-to")

    from pipeline.runs.refreshing import Refresh

    job_of_run = Refresh(storage.local(run, "--run").resolve(), export_to, keep, force)
    return job_of_run.publish(item_table, options, item_types or {}, catalogue)


def main(arguments: list[str]) -> None:
    parser = command.parser("refresh", __doc__)
    parser.epilog = "For an address, the options of Beam's file systems, such as --s3_endpoint_url, pass through."
    add = parser.add_argument
    add("--run", metavar="DIR", help="a folder that train wrote")
    add("--item-table", metavar="FILE", help="today's whole item table")
    add("--config", metavar="FILE.toml", help="a job file of retrain, in place of the other options")
    add_item_types_argument(parser)
    add("--catalogue", metavar="FILE", help="the items that may be listed (default: as in the last version)")
    add("--no-catalogue", dest="catalogue", action="store_const", const=False, help="let every item be listed")
    add("--export-to", metavar="BASE", help="also publish to this model base path")
    add("--keep", type=int, default=KEEP, metavar="N", help="refreshed versions to keep (default: %(default)s)")
    add("--force", action="store_true", help="publish a table that has lost a column or many items")
    add_read_arguments(parser)
    known, beam_options = parser.parse_known_args(arguments)
    if beam_options and not any(map(storage.is_address, vars(known).values())):
        parser.error(f"unrecognized arguments: {' '.join(beam_options)}")
    known.item_types = dict(known.item_types or ())
    refresh(**vars(known), beam_options=beam_options)


if __name__ == "__main__":
    command.run(main)
