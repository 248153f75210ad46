"""Turn interactions and trust links into prepared data, with Apache Beam."""

import argparse
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from features import datasets, reading, storage
from features.core import command
from features.core.errors import KithError
from features.datasets import SHOP, SYNTHETIC
from features.reading.options import ReadOptions, add_item_types_argument, add_read_arguments, names
from features.transforms.settings import BLOCK_ROWS, DataSettings

if TYPE_CHECKING:
    import pandas as pd

type Location = str | os.PathLike[str]
type Table = "Location | pd.DataFrame"

OUTPUT = "artifacts/data"
SIZES = {
    "rows": "ratings (default: 30000)",
    "users": "(default: a fifth of the rows)",
    "items": "(default: 2 for every 75 rows)",
    "links": "(default: 8 for each user)",
}
SETTING_ARGUMENTS: dict[str, dict[str, Any]] = {
    "goal": {"nargs": "+", "action": "extend", "metavar": "TYPE"},
    "negative": {"nargs": "+", "action": "extend", "metavar": "TYPE"},
    "split": {"metavar": "METHOD"},
    "shares": {"nargs": 3, "metavar": ("TRAIN", "VALIDATION", "TEST")},
    "scale": {"nargs": 2, "metavar": ("MIN", "MAX")},
    "delta": {"metavar": "X"},
    "mutual": {"action": "store_true"},
    "edge_features": {"type": names, "metavar": "A,B,..."},
}


def preprocess(
    interactions: "Table | None" = None,
    trust: "Table | None" = None,
    *,
    item_table: "Table | None" = None,
    item_types: Mapping[str, str] | None = None,
    forget: "Table | None" = None,
    private: "Table | None" = None,
    dataset: str | None = None,
    rows: int | None = None,
    users: int | None = None,
    items: int | None = None,
    links: int | None = None,
    output: Location = OUTPUT,
    data_dir: Location | None = None,
    manual_dir: Location | None = None,
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    trust_columns: Sequence[str] | None = None,
    item_columns: Sequence[str] | None = None,
    day_first: bool | None = None,
    time_format: str | None = None,
    missing_ids: str = "refuse",
    unrated: float | None = None,
    block_rows: int = BLOCK_ROWS,
    beam_options: Sequence[str] = (),
    **settings: Any,
) -> dict[str, Any]:
    """Write prepared data to `output`, a folder or an address, and return its manifest.

    Args:
        interactions, trust, item_table: each a path, a glob or a pandas frame.
        item_types: how to read columns of the item table, such as `{"size": "category"}`.
        forget: users whose events and links are left out, as a file or frame with a `user` column.
        private: users whom no reason names, and whom `people` and `audience` never list, in the same form.
        dataset: a named dataset in place of `interactions` and `trust`; with neither, the built-in `shop`.
        rows, users, items, links: any of them chooses the `synthetic` dataset. Those not given follow from `rows`.
        data_dir, manual_dir: where TFDS keeps a named dataset, and finds files downloaded by hand.
        encoding, columns, trust_columns, item_columns, day_first, time_format: what the files do not say themselves.
        missing_ids: `refuse` a row with an empty id or one such as `NULL`, `skip` the row, or `keep` `NULL` as an id.
        unrated: a rating that stands for none, such as 0.
        block_rows: about how many rows a worker holds at once. It changes no result.
        beam_options: Beam's own, such as `["--runner=DaskRunner"]`.
        settings: fields of `features.transforms.DataSettings`, such as `goal=["purchase"]`.
    """
    chosen = DataSettings.checked(**settings)
    size = {name: n for name, n in zip(SIZES, (rows, users, items, links), strict=True) if n is not None}
    if size and (interactions is not None or dataset not in (None, SYNTHETIC)):
        raise KithError(f"--{next(iter(size))} sizes the {SYNTHETIC} dataset, and applies to no other data")
    if interactions is None and trust is not None:
        raise KithError("--trust needs --interactions")
    if interactions is not None and dataset is not None:
        raise KithError("give --interactions or --dataset, not both")
    if interactions is not None and (data_dir or manual_dir):
        raise KithError("--data-dir and --manual-dir apply to --dataset, not to --interactions")
    if trust is None and interactions is not None and (chosen.edge_features or trust_columns):
        raise KithError("--edge-features and --trust-columns name columns of the trust file; give one with --trust")
    if block_rows < 1:
        raise KithError(f"--block-rows must be at least 1, not {block_rows}")
    if (item_types or item_columns) and item_table is None:
        raise KithError("--item-types and --item-columns name columns of the item table; give one with --item-table")
    data_dir = storage.local(data_dir, "--data-dir") if data_dir else None
    manual_dir = storage.local(manual_dir, "--manual-dir") if manual_dir else None
    row_options = ReadOptions(
        encoding, columns, day_first, time_format=time_format, missing_ids=missing_ids, unrated=unrated
    )
    link_options = replace(
        row_options, columns=trust_columns, extra=chosen.edge_features, columns_option="--trust-columns"
    )
    item_options = replace(row_options, columns=item_columns, columns_option="--item-columns")

    import pyarrow.compute as pc

    from features.datasets import shop
    from features.datasets.synthetic import generate
    from features.prepared.summary import summary
    from features.transforms.engine.options import pipeline_options
    from features.transforms.job import prepare
    from features.transforms.sources import sources_of

    options, frame_name = pipeline_options(beam_options), "the item frame"
    forgotten, hidden = (reading.read_users(each, encoding) for each in (forget, private))
    hidden = hidden.filter(pc.invert(pc.is_in(hidden, forgotten)))
    if interactions is None:
        dataset = dataset or (SYNTHETIC if size else SHOP)
        if dataset == SHOP:
            interactions, listed, own_table = shop.shop_log()
            if item_table is None:
                item_table, frame_name = own_table, f"from the {SHOP} dataset"
            if not chosen.goal:
                chosen = chosen.model_copy(update={"goal": (shop.BUY,), "negative": chosen.negative or (shop.HIDE,)})
        else:
            interactions, listed = generate(**size) if size else datasets.load_frames(dataset, data_dir, manual_dir)
        trust = listed if len(listed) else None
        name = f"the {dataset} dataset"
    else:
        name = os.fspath(interactions) if isinstance(interactions, str | os.PathLike) else "frames"
    origin = {"name": name, "synthetic": dataset in (SHOP, SYNTHETIC), "graph": "real"}
    described = None
    if item_table is not None:
        described = reading.read_item_table(item_table, item_options, item_types or {})
        origin["item_table"] = os.fspath(item_table) if isinstance(item_table, str | os.PathLike) else frame_name
        if skipped := [column for column, kind in (item_types or {}).items() if kind == "skip"]:
            origin["skipped_columns"] = skipped  # so that `refresh` skips them too
    sources = sources_of("rows", interactions, row_options, block_rows, options, bool(chosen.scale), described)
    if trust is not None:
        sources += sources_of("links", trust, link_options, block_rows, options)
    sources = [replace(source, forget=forgotten) for source in sources]
    manifest = prepare(sources, output, chosen, origin, options, block_rows, item_table=described, private=hidden)
    command.say(summary(manifest, len(forgotten)))
    return manifest


def main(arguments: list[str]) -> None:
    parser = command.parser("preprocess", __doc__)
    parser.epilog = "Beam's own options, such as --runner and --temp_location, pass through."
    parser.add_argument(
        "--interactions", metavar="FILE", help="user, item and perhaps event, count, rating, timestamp, split"
    )
    parser.add_argument("--trust", metavar="FILE", help="user, friend and perhaps weight, timestamp")
    parser.add_argument("--item-table", metavar="FILE", help="item and perhaps name, latitude, longitude, any others")
    add_item_types_argument(parser)
    parser.add_argument("--forget", metavar="FILE", help="users whose events and links are left out")
    parser.add_argument("--private", metavar="FILE", help="users whom no reason, `people` or `audience` names")
    parser.add_argument("--dataset", choices=(SHOP, *datasets.NAMES), help=f"in place of files (default: {SHOP})")
    parser.add_argument("--output", metavar="DIR", default=OUTPUT, help="a folder or an address (default: %(default)s)")
    parser.add_argument("--data-dir", metavar="DIR", help="where TFDS keeps datasets")
    parser.add_argument("--manual-dir", metavar="DIR", help="where a dataset's files lie, if downloaded by hand")
    parser.add_argument("--trust-columns", type=names, metavar="A,B,...", help="as --columns, for the trust file")
    parser.add_argument("--item-columns", type=names, metavar="A,B,...", help="as --columns, for the item table")
    parser.add_argument(
        "--block-rows", type=int, default=BLOCK_ROWS, metavar="N", help="rows a worker holds (default: %(default)s)"
    )
    sizes = parser.add_argument_group(f"size of the {SYNTHETIC} dataset, which any of these chooses")
    for name, meaning in SIZES.items():
        sizes.add_argument(f"--{name}", type=int, metavar="N", help=meaning)
    files = add_read_arguments(parser)
    files.add_argument(
        "--time-format", metavar="FORM", help="as for strptime, such as %%y%%m%%d; or count, for numbers"
    )
    files.add_argument("--unrated", type=float, metavar="X", help="a rating that stands for none, such as 0")
    files.add_argument(
        "--missing-ids",
        choices=("refuse", "skip", "keep"),
        default="refuse",
        help="refuse a row whose id is empty or like NULL (the default), skip the row, or keep NULL as an id",
    )
    _add_settings(parser)
    known, beam_options = parser.parse_known_args(arguments)
    known.item_types = dict(known.item_types or ())

    from features.transforms.event_types import GoalNeeded

    try:
        preprocess(**vars(known), beam_options=beam_options)
    except GoalNeeded as error:
        raise GoalNeeded(error.cause, ["python", "-m", "pipeline.preprocess", *arguments, *error.options]) from None
    command.say(f"Wrote {known.output}, with each event's split in splits.parquet.")
    command.say(f"Next: python -m pipeline.train --model kith --data {shlex.quote(known.output)}")


def _add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("settings")
    for name, field in DataSettings.model_fields.items():
        default = " ".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
        shown = "" if default is None or default is False or default == "" else f" (default: {default})"
        group.add_argument(
            f"--{name.replace('_', '-')}",
            default=argparse.SUPPRESS,
            help=f"{field.description}{shown}",
            **SETTING_ARGUMENTS.get(name, {"metavar": "N"}),
        )


if __name__ == "__main__":
    command.run(main)
