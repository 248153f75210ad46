"""Starting a new model from an earlier run's weights.

The measured weights are used, not the served ones, which have learned from held-out rows.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import Dataset
from features.core.errors import KithError
from models.layers.embedding import NodeEmbedding
from models.recommender import Recommender
from pipeline.runs.record import Record, measured_folder
from pipeline.training.checkpoint import read_arrays

WEIGHTS = "weights.npz"


def named_weights(model: Recommender) -> dict[str, Any]:
    return {path: weight for path, weight in model.get_weight_paths().items() if "optimizer" not in path}


class WarmStart:
    def __init__(self, run: Path, model: str, task: str, dataset: Dataset) -> None:
        self._run, self._record, self._dataset = run, Record.read(run), dataset
        earlier = self._record.run
        if (earlier["model"], earlier["task"]) != (model, task):
            raise KithError(f"--warm-start {run} is {earlier['model']} for {earlier['task']}, not {model} for {task}")
        # Each new node's earlier position, or -1.
        self._earlier = {
            side: pd.Index(getattr(self._record, side)["id"]).get_indexer(getattr(dataset, side).ids)
            for side in ("users", "items")
        }

    def learned_rows(self) -> np.ndarray:
        """Which of the new data's rows the earlier weights have already seen."""
        old, new, span = (
            self._record.rows[self._record.rows["learned"]],
            self._dataset.rows,
            np.int64(len(self._record.items)),
        )
        user, item = self._earlier["users"][new.user], self._earlier["items"][new.item]
        seen = np.isin(user * span + item, old["user"].to_numpy() * span + old["item"].to_numpy())
        return seen & (user > 0) & (item > 0)

    def apply(self, model: Recommender) -> None:
        """Nodes that have left are dropped; new ones keep their fresh vectors."""
        stored = read_arrays(measured_folder(self._run, self._record.run) / WEIGHTS)
        sides = {layer.table.ref(): layer.side for layer in model.submodules if isinstance(layer, NodeEmbedding)}
        for path, weight in named_weights(model).items():
            side, value = sides.get(weight.ref()), stored.get(path)
            if value is None or value.shape[bool(side) :] != tuple(weight.shape[bool(side) :]):
                raise KithError(
                    f"--warm-start {self._run} has another shape of {path}; use the same settings as that run"
                )
            if side:
                earlier = self._earlier[side]
                value = np.where(earlier[:, None] >= 0, value[earlier], weight.numpy())
            weight.assign(value)
