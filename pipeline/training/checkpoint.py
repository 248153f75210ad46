"""Everything that the rest of a training depends on, in one file that appears by rename."""

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from features.core.atomic import staged
from features.core.errors import KithError


@dataclass
class Progress:
    """Where a training stands. The refit's epochs are numbered on from the last measured one."""

    epoch: int = 0
    step: int = 0  # batches done in this epoch
    loss: float = 0.0  # their sum
    seconds: float = 0.0  # and their time
    best_epoch: int = 0
    best_quality: float = -np.inf
    best_rate: float = 0.0
    measured: bool = False  # early stopping has ended
    history: list[dict[str, float]] = field(default_factory=list)


class Checkpoint:
    """`identity` is what a resumed job must share with the one that was stopped."""

    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        self.path, self._identity = path, json.loads(json.dumps(identity))

    def save(self, progress: Progress, arrays: dict[str, list[np.ndarray]]) -> None:
        named: dict[str, Any] = {
            f"{group}/{n}": array for group, members in arrays.items() for n, array in enumerate(members)
        }
        with staged(self.path) as draft:
            np.savez(draft, state=json.dumps({"identity": self._identity, "progress": asdict(progress)}), **named)

    def load(self) -> tuple[dict[str, Any], Progress, dict[str, list[np.ndarray]]]:
        """The stopped job's identity, progress and arrays."""
        stored = read_arrays(self.path)
        state = json.loads(stored.pop("state").item())
        arrays: dict[str, list[np.ndarray]] = {}
        for name, array in stored.items():
            arrays.setdefault(name.split("/")[0], []).append(array)
        return state["identity"], Progress(**state["progress"]), arrays

    def check(self, stopped: dict[str, Any], but: tuple[str, ...] = ()) -> None:
        """Refuse another job's checkpoint. A setting that a later release has dropped does not count."""
        ours = self._identity
        stopped = stopped | {"settings": {key: stopped["settings"].get(key) for key in ours["settings"]}}
        for key in ours:
            if key not in but and (stopped.get(key) or None) != (ours[key] or None):
                raise KithError(
                    f"cannot resume from {self.path}: the stopped job had other {key}; drop --resume to start again"
                )


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as stored:
            return dict(stored)
    except (zipfile.BadZipFile, EOFError, ValueError) as error:
        raise KithError(f"{path} is damaged: {error}") from error
