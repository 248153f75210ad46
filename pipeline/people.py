"""List whom each user might follow, and write user,rank,friend,score in the input's order."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from features.core import command
from features.reading import ReadOptions
from pipeline.batch.related import RelatedLists

if TYPE_CHECKING:
    import pandas as pd

    from features.reading import Source

LISTS = RelatedLists("people", "user", "friend")


def people(
    run: str | os.PathLike[str],
    users: "Source | None" = None,
    k: int = 20,
    output: str | os.PathLike[str] | None = None,
    *,
    encoding: str = "utf-8",
    columns: Sequence[str] | None = None,
    beam_options: Sequence[str] = (),
) -> "pd.DataFrame | None":
    """List up to `k` people to follow for each of `users`, or for every user of the run.

    The arguments are those of `recommend`. Without `output`, it returns `user`, `rank`, `friend` and `score`.
    """
    return LISTS.run(run, users, k, output, ReadOptions(encoding, columns), beam_options)


def main(arguments: list[str]) -> None:
    LISTS.main(people, __doc__, arguments)


if __name__ == "__main__":
    command.run(main)
