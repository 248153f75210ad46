"""The driver: runs each stage as a pipeline of its own, and publishes.

One pipeline could run them all, as `ptransforms.PrepareData` does. Between pipelines, though, the driver can refuse bad
data with a plain message, a local runner frees a shuffle's memory, and Dask learns how many tasks there are.
"""

import os
import tempfile

import pyarrow as pa

from features import storage
from features.core.command import say
from features.prepared import publishing
from features.prepared.manifest import Manifest
from features.transforms import ptransforms
from features.transforms.engine.options import PipelineOptions, is_local, temp_location, threaded
from features.transforms.engine.runner import Runner
from features.transforms.engine.workspace import Workspace
from features.transforms.settings import DataSettings
from features.transforms.stages.reading import first_plan
from features.transforms.stages.staging import Source
from features.transforms.stages.writing import write

THREADED_ROWS = 2_000_000  # below this there are too few shards to pay for starting threads


def prepare(
    sources: list[Source],
    output: storage.Place,
    settings: DataSettings,
    origin: Manifest,
    options: PipelineOptions,
    block_rows: int,
    earlier: Manifest | None = None,
    item_table: pa.Table | None = None,
    private: pa.Array | None = None,
) -> Manifest:
    """Turn the sources into prepared data in `output`.

    `origin` goes into the manifest as it is. `earlier` is the manifest of the data that the sources came from.
    `private` has the ids of the users whom no answer may name.
    """
    stages = ptransforms.stages()
    with publishing.claimed(output):
        workspace = Workspace.inside(_scratch_folder(output, options))
        try:
            for number, stage in enumerate(stages, 1):
                say(f"[{number}/{len(stages)}] {stage.progress}")
                if number == 1:
                    plan = first_plan(workspace, sources, item_table, settings, origin, block_rows, earlier, private)
                in_threads = plan.counts["rows_read"] >= THREADED_ROWS
                plan = stage.run_alone(plan, Runner(threaded(options) if in_threads else options, workspace))
            return write(plan, output)
        finally:
            workspace.clear()


def _scratch_folder(output: storage.Place, options: PipelineOptions) -> str:
    """Local workers need not go through the network for their scratch files."""
    nearby = tempfile.gettempdir() if storage.is_address(output) and is_local(options) else os.fspath(output)
    return temp_location(options) or nearby
