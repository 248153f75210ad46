"""Building `kith`'s lists of neighbours on Beam workers.

The driver leaves each block of items in a workspace, with just the rows that its product reads. So the files, and the
workers' time, are linear in the pairs of items, and no worker holds all the data.
"""

import functools
import io
import tempfile
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from features.transforms.engine.options import pipeline_options, temp_location
from features.transforms.engine.runner import Report, Runner
from features.transforms.engine.workspace import Workspace
from models.data.neighbours import Neighbours, ProductRows
from models.data.threads import rows_of


class BeamWorkers:
    """A `models.data.neighbours.Workers`. Its lists are those of the local threads, byte for byte."""

    def __init__(self, beam_options: Sequence[str]) -> None:
        self._options = pipeline_options(beam_options)

    def __call__(self, tasks: Sequence[ProductRows]) -> list[Neighbours]:
        workspace = Workspace.inside(temp_location(self._options) or tempfile.gettempdir())
        try:
            for number, task in enumerate(tasks):
                _put(workspace, f"task-{number}", *_packed(task))
            Runner(self._options, workspace).map("FindNeighbours", len(tasks), functools.partial(_solve, workspace))
            return [Neighbours(*_get(workspace, f"lists-{number}")) for number in range(len(tasks))]
        finally:
            workspace.clear()


def _packed(task: ProductRows) -> list[np.ndarray]:
    left = rows_of(task.left, task.block)
    read, columns = np.unique(left.indices, return_inverse=True)
    right = task.right[read]
    sizes = np.array([task.first, task.width, right.shape[1]])
    return [sizes, left.data, columns.astype(np.int32), left.indptr, right.data, right.indices, right.indptr]


def _solve(workspace: Workspace, number: int) -> Report:
    sizes, *arrays = _get(workspace, f"task-{number}")
    (first, width, items), rows, read = sizes.tolist(), len(arrays[2]) - 1, len(arrays[5]) - 1
    left, right = sp.csr_array(tuple(arrays[:3]), (rows, read)), sp.csr_array(tuple(arrays[3:]), (read, items))
    _put(workspace, f"lists-{number}", *ProductRows(left, right, slice(0, rows), first, width).strongest())
    return {}


def _put(workspace: Workspace, name: str, *arrays: np.ndarray) -> None:
    np.savez(content := io.BytesIO(), *arrays)
    workspace.put(f"{name}.npz", [content.getvalue()])


def _get(workspace: Workspace, name: str) -> list[np.ndarray]:
    return list(np.load(io.BytesIO(workspace.get(f"{name}.npz"))).values())
