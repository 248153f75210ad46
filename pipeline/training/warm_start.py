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
from models.recommender import Recommender
from pipeline.runs.migration import format_1_signals
from pipeline.runs.record import Record, measured_folder
from pipeline.training.checkpoint import read_arrays

WEIGHTS = "weights.npz"


def named_weights(model: Recommender) -> dict[str, Any]:
    return {path: weight for path, weight in model.get_weight_paths().items() if "optimizer" not in path}


def carry_over(
    model: Recommender, stored: Mapping[str, np.ndarray], run: dict[str, Any], nodes: dict[str, np.ndarray], source: str
) -> None:
    """Give the model the weights that `run` stored. `nodes` has each present user's and item's position then, or -1.

    Nodes and signals that have left are dropped. New nodes keep their fresh vectors; new signals have no effect yet.
    """
    earlier = dict(nodes)
    if model.signal_names:
        signals = run.get("signals") or format_1_signals(run, len(stored["centre"]))
        earlier["signals"] = pd.Index(signals).get_indexer(list(model.signal_names))
    labelled = {weight.ref(): (earlier[label], zero) for weight, label, zero in model.labelled_weights()}
    for path, weight in named_weights(model).items():
        (rows, zero), value = labelled.get(weight.ref(), (None, False)), stored.get(path)
        fixed = int(rows is not None)
        if value is None or value.shape[fixed:] != tuple(weight.shape[fixed:]):
            raise KithError(f"{source} has another shape of {path}; use the same settings as that run")
        if rows is not None:
            value = np.where(rows >= 0, value[rows].T, 0 if zero else weight.numpy().T).T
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
        carry_over(model, stored, self._record.run, self._earlier, f"--warm-start {self._run}")
