"""Starting a new model from an earlier run's weights.

The measured weights are used, not the served ones, which have learned from held-out rows.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import Dataset
from features.core.errors import KithError
from models.labels import labelled_axes
from models.recommender import Recommender
from pipeline.runs import migration
from pipeline.runs.record import WEIGHTS, Record, measured_folder
from pipeline.training.checkpoint import read_arrays


def named_weights(model: Recommender) -> dict[str, Any]:
    return {path: weight for path, weight in model.get_weight_paths().items() if "optimizer" not in path}


def carry_over(
    model: Recommender, stored: Mapping[str, np.ndarray], run: dict[str, Any], nodes: dict[str, np.ndarray], source: str
) -> None:
    """Give the model the weights that `run` stored. `nodes` has each present user's and item's position then, or -1.

    Nodes, signals and rating levels that have left are dropped. New nodes and levels keep their fresh weights, and
    new signals have no effect yet.
    """
    labelled = {axis.weight.ref(): axis for axis in labelled_axes(model)}
    for path, weight in named_weights(model).items():
        value, axis = stored.get(path), labelled.get(weight.ref())
        if value is None and not weight.shape.rank:  # the worth of evidence, which the earlier data did not have
            continue
        if value is not None and axis and axis.kind in nodes | run:
            earlier = (
                nodes[axis.kind] if axis.kind in nodes else pd.Index(run[axis.kind]).get_indexer(list(axis.labels))
            )
            value, fresh = np.take(value, earlier, axis.axis), weight.numpy() * (not axis.starts_at_zero)
            if value.shape == fresh.shape:
                other_axes = tuple(n for n in range(value.ndim) if n != axis.axis)
                value = np.where(np.expand_dims(earlier >= 0, other_axes), value, fresh)
        if value is None or value.shape != weight.shape:
            raise KithError(f"{source} has another shape of {path}; use the same settings as that run")
        weight.assign(value)


class WarmStart:
    def __init__(self, run: Path, model: str, task: str, dataset: Dataset) -> None:
        self._run, self._record, self._dataset = run, Record.read(run), dataset
        earlier = self._record.run
        if (earlier["model"], earlier["task"]) != (model, task):
            raise KithError(f"--warm-start {run} is {earlier['model']} for {earlier['task']}, not {model} for {task}")
        self._earlier = {
            side: pd.Index(getattr(self._record, side)["id"]).get_indexer(getattr(dataset, side).ids)
            for side in ("users", "items")
        }

    def learned_rows(self) -> np.ndarray:
        """Which of the new data's rows the earlier weights have already seen."""
        old, new = self._record.rows[self._record.rows["learned"]], self._dataset.rows
        span = np.int64(len(self._record.items))
        user, item = self._earlier["users"][new.user], self._earlier["items"][new.item]
        seen = np.isin(user * span + item, old["user"].to_numpy() * span + old["item"].to_numpy())
        return seen & (user > 0) & (item > 0)

    def apply(self, model: Recommender) -> None:
        stored = read_arrays(measured_folder(self._run, self._record.run) / WEIGHTS)
        run, stored = migration.run(self._record, stored)
        carry_over(model, stored, run, self._earlier, f"--warm-start {self._run}")
