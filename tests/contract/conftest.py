"""One contract for every model in the registry and for the manual's example, on both tasks."""

import ast
import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import models
from models.registry import MODELS, TASKS
from pipeline.refresh import refresh
from serving.loading import Export
from tests import small
from tests.manual.pages import added_model

SOURCE, REGISTRY_LINE = (block.text for block in added_model())
EXAMPLE = ast.literal_eval(f"{{{REGISTRY_LINE}}}")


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

    @cached_property
    def stocked(self):
        """The same model, refreshed with an item table that adds three items."""
        folder = shutil.copytree(self.folder, self.folder.with_name(f"{self.folder.name}-stocked"))
        refresh(folder, small.item_table(added=3))
        return Trained(self.name, self.task, folder)

    def __call__(self, signature, **inputs):
        answer = (self.explainer if signature in ("explain", "reasons") else self.export)(signature, **inputs)
        return {
            name: np.vectorize(bytes.decode, [object])(value) if value.dtype == object else value
            for name, value in answer.items()
        }

    def scores(self, user, items):
        return self("serving_default", user=[user] * len(items), item=items)["score"]


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """Add the example as its page says to: one module, and one line in the registry."""
    folder, (target,) = tmp_path_factory.mktemp("models"), EXAMPLE.values()
    (folder / f"{target.partition(':')[0].removeprefix('models.')}.py").write_text(SOURCE, encoding="utf-8")
    with mock.patch.object(models, "__path__", [*models.__path__, str(folder)]):
        yield mock.patch.dict(MODELS, EXAMPLE)


@pytest.fixture(autouse=True)
def registered(example):
    """For one test at a time, so that tests elsewhere see the true registry."""
    with example:
        yield


@pytest.fixture(scope="session", params=[(name, task) for name in MODELS | EXAMPLE for task in TASKS], ids="-".join)
def run(request, example, trained):
    with example:
        return Trained(*request.param, trained(*request.param))


@pytest.fixture(scope="session")
def rows():
    return small.frames()[0]
