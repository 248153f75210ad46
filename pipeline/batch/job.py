"""A batch job from end to end: read a block, score it, write it, and say what happened."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from features import storage
from features.core.command import say
from features.core.errors import KithError
from features.reading import match
from kith.versions import USER_IDS, read_metadata, versions
from pipeline.batch.output import check_output, write
from pipeline.batch.scoring import Answer, Scorer


class BatchJob:
    """Scores with a run's newest export, here or on Beam, into a file or a frame."""

    def __init__(self, run: storage.Place, output: storage.Place | None, beam_options: Sequence[str]) -> None:
        self._run, self._output, self._beam = storage.local(run, "--run"), output, None
        if beam_options:
            from pipeline.batch import distributed

            self._beam = distributed.pipeline_options(beam_options)
            storage.configure(self._beam)

    @cached_property
    def version(self) -> Path:
        """Chosen once, so that a version which appears during the job scores none of its rows."""
        if not (found := versions(self._run / "export")):
            raise KithError(f"{self._run} holds no export; `python -m pipeline.train --output {self._run}` writes one")
        return self._run / "export" / str(found[-1])

    @cached_property
    def metadata(self) -> dict[str, Any]:
        return read_metadata(self.version)

    @property
    def all_users(self) -> Path:
        return self.version / USER_IDS

    def run(self, noun: str, source: object, blocks: Iterator[pa.Table], score: Scorer) -> pd.DataFrame | None:
        """Score `blocks`, which are read from `source`. Messages call their rows by the plural `noun`."""
        inputs = match(source) if isinstance(source, str | os.PathLike) else []
        place = None if self._output is None else check_output(self._output, inputs)
        blocks = itertools.chain([next(blocks)], blocks)
        tables = _reported(self._answers(blocks, score), noun)
        if place is None:
            return pa.concat_tables(tables).to_pandas()
        say(f"wrote {write(tables, place):,} rows to {place}, from {self.version}")
        return None

    def _answers(self, blocks: Iterator[pa.Table], score: Scorer) -> Iterator[Answer]:
        if self._beam is not None:
            from pipeline.batch import distributed

            return distributed.answers(self.version, blocks, score, self._beam)
        from serving.loading import Export

        export = Export(self.version, small_calls=True)
        return (score(export, block) for block in blocks)


def _reported(answers: Iterator[Answer], noun: str) -> Iterator[pa.Table]:
    asked, unknown = 0, Counter[str]()
    with tqdm(desc="scoring", unit=f" {noun}", unit_scale=True, delay=1, leave=False) as progress:
        for answer in answers:
            yield answer.table
            asked += answer.asked
            unknown.update(answer.unknown)
            progress.update(answer.asked)
    counts = ", ".join(f"{count:,} with an unknown {column}" for column, count in unknown.items())
    say(f"scored {asked:,} {noun}: {counts}")
    for column, count in unknown.items():
        if count == asked:
            say(f"warning: the model knows no {column} in the input; check the columns and the form of the ids")
