"""Everything that the rest of a training depends on, in one file that appears by rename."""

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from features.core.atomic import staged
from features.core.errors import KithError
from pipeline.runs.record import FORMAT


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
    decides: str = ""  # the validation metric behind `best_quality`
    measured: bool = False  # early stopping has ended
    history: list[dict[str, float]] = field(default_factory=list)


class Saved(NamedTuple):
    identity: dict[str, Any]
    progress: Progress
    weights: list[np.ndarray]
    best: list[np.ndarray]  # the weights of the best epoch so far
    optimizer: list[np.ndarray]


class Checkpoint:
    """A resumed job must share its `identity` with the one that was stopped. `labels` are those of `models.labels`."""

    def __init__(self, path: Path, identity: dict[str, Any], labels: dict[str, list[str]]) -> None:
        self.path, self._identity, self._labels = path, json.loads(json.dumps(identity)), labels

    def save(self, progress: Progress, *arrays: list[np.ndarray]) -> None:
        """`arrays` are the last three fields of `Saved`."""
        groups = zip(Saved._fields[2:], arrays, strict=True)
        named: dict[str, Any] = {f"{group}/{n}": array for group, members in groups for n, array in enumerate(members)}
        state = {"identity": self._identity | self._labels | {"format": FORMAT}, "progress": asdict(progress)}
        with staged(self.path) as draft:
            np.savez(draft, state=json.dumps(state), **named)

    def load(self) -> Saved:
        stored = read_arrays(self.path)
        state = json.loads(stored.pop("state").item())
        groups = (
            [array for name, array in stored.items() if name.startswith(f"{group}/")] for group in Saved._fields[2:]
        )
        return Saved(state["identity"], Progress(**state["progress"]), *groups)

    def check(self, stopped: dict[str, Any]) -> None:
        """Refuse another job's checkpoint. A setting that only one of two releases has does not count."""
        ours = self._identity
        settings = {key: stopped["settings"].get(key, value) for key, value in ours["settings"].items()}
        for key in ours:
            if ((stopped | {"settings": settings}).get(key) or None) != (ours[key] or None):
                raise KithError(
                    f"cannot resume from {self.path}: the stopped job had other {key}; drop --resume to start again"
                )

    def has_labels_of(self, stopped: dict[str, Any]) -> bool:
        return all(stopped.get(kind, labels) == labels for kind, labels in self._labels.items())


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as stored:
            return dict(stored)
    except (zipfile.BadZipFile, EOFError, ValueError) as error:
        raise KithError(f"{path} is damaged: {error}") from error
