"""What the commands `similar`, `people` and `audience` share: a list for each of some ids, or for all of them."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from features.core import command
from features.core.limits import MAX_K
from features.reading import CATALOGUE, USERS, ReadOptions, add_read_arguments
from pipeline.batch.lists import check_length

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from features.reading import Source
    from pipeline.batch.job import BatchJob

BLOCK_IDS = 2048


@dataclass(frozen=True)
class RelatedLists:
    signature: str
    asked: str  # "user" or "item"
    listed: str  # the output's column for the listed ids

    def run(
        self,
        run: str | os.PathLike[str],
        source: "Source | None",
        k: int,
        output: str | os.PathLike[str] | None,
        options: ReadOptions,
        beam_options: Sequence[str],
    ) -> "pd.DataFrame | None":
        check_length(k)
        from kith.requests import FIRST_FORMAT_WITH_CATALOGUE, too_old
        from pipeline.batch.job import BatchJob
        from pipeline.batch.scoring import list_related

        job = BatchJob(run, output, beam_options)
        if job.metadata["format"] < FIRST_FORMAT_WITH_CATALOGUE and (self.signature != "similar" or source is None):
            raise too_old("list of its items" if self.signature == "similar" else f"'{self.signature}' signature")
        score = functools.partial(list_related, signature=self.signature, asked=self.asked, listed=self.listed, k=k)
        return job.run(f"{self.asked}s", source, self._blocks(job, source, options), score)

    def _blocks(self, job: "BatchJob", source: "Source | None", options: ReadOptions) -> Iterator["pa.Table"]:
        import pandas as pd

        from features.reading import source_blocks
        from serving.catalogue_file import listed_items

        if source is None:
            everyone = job.all_users if self.asked == "user" else pd.DataFrame({"item": listed_items(job.version)})
            source, options = everyone, ReadOptions()
        return source_blocks(source, USERS if self.asked == "user" else CATALOGUE, options, BLOCK_IDS)

    def main(self, function: Callable[..., object], description: str | None, arguments: list[str]) -> None:
        parser = command.parser(self.signature, description)
        parser.epilog = "Any other option goes to Apache Beam, whose workers then do the scoring."
        add = parser.add_argument
        add("--run", required=True, metavar="DIR", help="a folder that train wrote")
        add(f"--{self.asked}s", metavar="FILE", help=f"a file or glob with the column {self.asked} (default: all)")
        add("--k", type=int, default=20, metavar="N", help=f"the length of a list, up to {MAX_K} (default: 20)")
        add("--output", required=True, metavar="FILE", help="a .csv, .tsv, .csv.gz or .parquet file or address")
        add_read_arguments(parser, dates=False)
        options, beam_options = parser.parse_known_args(arguments)
        function(**vars(options), beam_options=beam_options)
