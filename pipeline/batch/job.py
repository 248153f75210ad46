"""A batch job from end to end: read a block, score it, write it, and say what happened."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from features.core.command import say
from features.core.errors import KithError
from features.reading import Kind, ReadOptions, Source, match, source_blocks
from pipeline.batch.output import check_output, write
from pipeline.batch.scoring import Answer, Scorer

ALL_USERS = Path("assets.extra", "users.parquet")


@dataclass(frozen=True)
class Job:
    kind: Kind
    score: Scorer
    block_rows: int

    def run(
        self,
        run: Path,
        source: Source | None,
        output: str | os.PathLike[str] | None,
        options: ReadOptions,
        beam_options: Sequence[str],
    ) -> pd.DataFrame | None:
        """Score `source`, or every user of the run if it is None, with the run's newest export."""
        if beam_options:
            from pipeline.batch import distributed

            beam = distributed.pipeline_options(beam_options)
        if source is None:
            version = _newest(run)
            source, options = version / ALL_USERS, ReadOptions()
            path, blocks = self._open(source, output, options)
        else:  # the usual faults are refused before TensorFlow is imported
            path, blocks = self._open(source, output, options)
            version = _newest(run)

        if beam_options:
            answers = distributed.answers(version, blocks, self.score, beam)
        else:
            from serving.loading import Export

            export = Export(version)
            answers = (self.score(export, block) for block in blocks)

        if path is None:
            return pa.concat_tables(self._report(answers)).to_pandas()
        say(f"wrote {write(self._report(answers), path):,} rows to {path}, from {version}")
        return None

    def _open(
        self, source: Source, output: str | os.PathLike[str] | None, options: ReadOptions
    ) -> tuple[Path | None, Iterator[pa.Table]]:
        inputs = [] if isinstance(source, pd.DataFrame) else match(source)
        path = None if output is None else check_output(output, inputs)
        blocks = source_blocks(source, self.kind, options, self.block_rows)
        return path, itertools.chain([next(blocks)], blocks)

    def _report(self, answers: Iterator[Answer]) -> Iterator[pa.Table]:
        asked, unknown = 0, Counter[str]()
        with tqdm(desc="scoring", unit=f" {self.kind.name}", unit_scale=True, delay=1, leave=False) as progress:
            for answer in answers:
                yield answer.table
                asked += answer.asked
                unknown.update(answer.unknown)
                progress.update(answer.asked)
        counts = ", ".join(f"{count:,} with an unknown {column}" for column, count in unknown.items())
        say(f"scored {asked:,} {self.kind.name}: {counts}")
        for column, count in unknown.items():
            if count == asked:
                say(f"warning: the model knows no {column} in the input; check the columns and the form of the ids")


def _newest(run: Path) -> Path:
    """Chosen once, so that a version which appears during the job scores none of its rows."""
    from serving.loading import versions

    if not (found := versions(run / "export")):
        raise KithError(f"{run} holds no export; `python -m pipeline.train --output {run}` writes one")
    return run / "export" / str(found[-1])
