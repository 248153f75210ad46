"""The two moments at which a job is refused: before it trains, and once it is measured."""

from collections.abc import Iterator
from typing import Any

from features import storage
from features.core.dataset import Dataset
from features.core.errors import PublishRefused
from pipeline.runs.gate.data import data_faults
from pipeline.runs.gate.quality import quality_faults
from pipeline.runs.gate.served import ServedVersion


class Gate:
    """Guards the newest export under `base`. Everything passes while there is none."""

    def __init__(self, base: storage.Place) -> None:
        self._base, self._served = base, ServedVersion.newest(base)

    def check_data(self, dataset: Dataset, task: str) -> None:
        if self._served:
            self._refuse_first(data_faults(self._served, dataset, task))

    def check_quality(self, figures: dict[str, Any]) -> None:
        if self._served:
            self._refuse_first(quality_faults(self._served, figures))

    def _refuse_first(self, causes: Iterator[str]) -> None:
        if cause := next(causes, None):
            sentence = cause if cause.endswith("?") else f"{cause}."
            raise PublishRefused(
                f"the new model was not published: {sentence} {self._base} is as it was; --force publishes it anyway"
            )
