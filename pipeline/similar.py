"""List the items most like each item, and write item,rank,similar,score in the input's order."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from features.core import command
from features.reading import ReadOptions
from pipeline.batch.related import RelatedLists

if TYPE_CHECKING:
    import pandas as pd

    from features.reading import Source

LISTS = RelatedLists("similar", "item", "similar")


def similar(
    run: str | os.PathLike[str],
    items: "Source | None" = None,
    k: int = 20,
    output: str | os.PathLike[str] | None = None,
    *,
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    beam_options: Sequence[str] = (),
) -> "pd.DataFrame | None":
    """List up to `k` alike items for each of `items`, or for every item that may be listed.

    The arguments are those of `recommend`. Without `output`, it returns `item`, `rank`, `similar` and `score`.
    """
    return LISTS.run(run, items, k, output, ReadOptions(encoding, columns), beam_options)


def main(arguments: list[str]) -> None:
    LISTS.main(similar, __doc__, arguments)


if __name__ == "__main__":
    command.run(main)
