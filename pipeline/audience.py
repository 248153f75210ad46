"""List the users who would want each item, and write item,rank,user,score in the input's order."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from features.core import command
from features.reading import ReadOptions
from pipeline.batch.related import RelatedLists

if TYPE_CHECKING:
    import pandas as pd

    from features.reading import Source

LISTS = RelatedLists("audience", "item", "user")


def audience(
    run: str | os.PathLike[str],
    items: "Source | None" = None,
    k: int = 20,
    output: str | os.PathLike[str] | None = None,
    *,
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    beam_options: Sequence[str] = (),
) -> "pd.DataFrame | None":
    """List up to `k` users who would want it for each of `items`, or for every item that may be listed.

    The arguments are those of `recommend`. Without `output`, it returns `item`, `rank`, `user` and `score`.
    """
    return LISTS.run(run, items, k, output, ReadOptions(encoding, columns), beam_options)


def main(arguments: list[str]) -> None:
    LISTS.main(audience, __doc__, arguments)


if __name__ == "__main__":
    command.run(main)
