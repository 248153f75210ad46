"""The same scoring on Beam workers.

Beam keeps no order, so the driver numbers the blocks and leaves them in a workspace, the workers answer
each beside it, and the driver reads the answers back by number. Workers must see the export at its path.
"""

import functools
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from features.core.command import say
from features.prepared import records
from features.transforms.engine.options import pipeline_options, temp_location
from features.transforms.engine.runner import Report, Runner
from features.transforms.engine.workspace import Workspace, file_name
from pipeline.batch.scoring import Answer, Scorer

if TYPE_CHECKING:
    from serving.loading import Export

__all__ = ["answers", "pipeline_options"]


def answers(version: Path, blocks: Iterator[pa.Table], score: Scorer, options: Any) -> Iterator[Answer]:
    folder = (temp_location(options) or tempfile.gettempdir()).rstrip("/")
    workspace = Workspace(f"{folder}/kith-batch-{uuid.uuid4().hex}")
    try:
        for last, block in enumerate(blocks):
            workspace.put(file_name("asked", last), records.encode(block))
        say(f"scoring {last + 1:,} block(s) on Beam")
        work = functools.partial(_answer, version.resolve(), score, workspace)
        for number, report in enumerate(Runner(options, workspace).map("Score", last + 1, work)):
            yield Answer(records.decode(workspace.get(file_name("answered", number))), **report)
    finally:
        _export.cache_clear()
        workspace.clear()


def _answer(version: Path, score: Scorer, workspace: Workspace, number: int) -> Report:
    answer = score(_export(version), records.decode(workspace.get(file_name("asked", number))))
    workspace.put(file_name("answered", number), records.encode(answer.table))
    return {"asked": answer.asked, "unknown": answer.unknown}


@functools.lru_cache(maxsize=1)
def _export(version: Path) -> "Export":
    """A worker loads the model once, for all its blocks."""
    from serving.loading import Export

    return Export(version, small_calls=True)
