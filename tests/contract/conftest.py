"""One contract for every model in the registry, on both tasks. Each is trained and exported once."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

from models.registry import MODELS, TASKS
from pipeline.train import train
from serving.loading import Export
from tests import small

SETTINGS = {"epochs": 3, "steps": 12, "candidates": 60}


@dataclass
class Trained:
    name: str
    task: str
    folder: Path

    @cached_property
    def export(self):
        return Export.newest(self.folder / "export")

    @cached_property
    def explainer(self):
        return Export.newest(self.folder / "explain")

    @cached_property
    def metrics(self):
        return json.loads((self.folder / "metrics.json").read_text())

    def __call__(self, signature, **inputs):
        answer = (self.explainer if signature == "explain" else self.export)(signature, **inputs)
        return {
            name: np.vectorize(bytes.decode, [object])(value) if value.dtype == object else value
            for name, value in answer.items()
        }

    def scores(self, user, items):
        return self("serving_default", user=[user] * len(items), item=items)["score"]


@pytest.fixture(scope="session", params=[(name, task) for name in MODELS for task in TASKS], ids="-".join)
def run(request, small_data, tmp_path_factory):
    """Exported without the refit, so that the export can be held to the measured model."""
    name, task = request.param
    folder = tmp_path_factory.mktemp(f"{name}-{task}")
    train(name, small_data, folder, task=task, settings=SETTINGS, refit=False)
    return Trained(name, task, folder)


@pytest.fixture(scope="session")
def rows():
    return small.frames()[0]
