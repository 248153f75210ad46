"""What a user can tell the reader when a file does not say it."""

import argparse
import io
from collections.abc import Sequence
from dataclasses import dataclass

from features.core.errors import KithError


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    columns: Sequence[str] | None = None  # names by position, in place of any header; other names are skipped
    day_first: bool | None = None  # how to read 01/02/2024; None lets the other dates decide
    extra: tuple[str, ...] = ()  # numeric columns to keep, as edge features
    columns_option: str = "--columns"  # how messages spell the option behind `columns`
    time_format: str | None = None  # as for `strptime`, or "count"
    missing_ids: str = "refuse"  # or "skip" their rows, or "keep" markers such as NULL as ids
    unrated: float | None = None  # a rating that stands for none

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise KithError(f"--encoding {self.encoding} is unknown; try utf-8, utf-16 or cp1252") from None
        if self.missing_ids not in ("refuse", "skip", "keep"):
            raise KithError(f"--missing-ids is refuse, skip or keep, not {self.missing_ids!r}")
        for field in ("columns", "extra"):
            if (value := getattr(self, field)) is not None:
                object.__setattr__(self, field, names(value) if isinstance(value, str) else tuple(value))

    @property
    def lists(self) -> bool:
        """`user,item...` says that a line is one id and then any number of others."""
        return bool(self.columns and self.columns[-1].endswith("..."))


def names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def add_read_arguments(parser: argparse.ArgumentParser, dates: bool = True) -> "argparse._ArgumentGroup":
    """Add the options that fill `encoding`, `columns` and, for files that may hold dates, `day_first`."""
    group = parser.add_argument_group("reading files")
    group.add_argument("--encoding", default="utf-8", help="of text files, such as cp1252 or utf-16 (default: utf-8)")
    group.add_argument("--columns", type=names, metavar="A,B,...", help="name the columns by position; _ skips one")
    if dates:
        order = group.add_mutually_exclusive_group()
        order.add_argument("--day-first", action="store_const", const=True, help="01/02/2024 is 1 February")
        order.add_argument(
            "--month-first", dest="day_first", action="store_const", const=False, help="01/02/2024 is 2 January"
        )
    return group


def add_item_types_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--item-types",
        nargs="+",
        action="extend",
        type=_column_and_type,
        metavar="COLUMN=TYPE",
        help="read a column of the item table as category, list, number or boolean, or skip it",
    )


def _column_and_type(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column:
        raise argparse.ArgumentTypeError(f"{text!r} is not COLUMN=TYPE, such as size=category")
    return column, kind
