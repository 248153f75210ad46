"""The work folder and its results. A measure asks here for the data, runs and rows that it builds on."""

import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.plan import Key, training
from benchmarks.results import Figures, Results
from benchmarks.timing import timed
from features.core.command import say
from features.core.errors import KithError

Measure = Callable[["Bench", Key], Figures]
SASREC_EPOCHS = 200


@dataclass
class Bench:
    results: Results
    measures: Mapping[str, Measure]
    datasets: Path | None = None
    peers: str | None = None
    lightgcn: dict[str, Any] = field(default_factory=dict)
    sasrec: str | None = None
    sasrec_epochs: int = SASREC_EPOCHS
    _tried: set[Key] = field(default_factory=set)

    def measure(self, key: Key, redo: bool = False) -> None:
        """Record a row that is missing. A failure is a row too, so that it costs no other measurement."""
        if key in self._tried or (self.results.holds(key) and not redo):
            return
        self._tried.add(key)
        say(f"{key} ...")
        try:
            figures = self.measures[key.measure](self, key)
        except Exception as error:
            figures = {"error": f"{type(error).__name__}: {error}"}
        self.results.record(key, figures)
        cost = [
            f"{figures[name]:.2f} {unit}" for name, unit in (("seconds", "s"), ("gibibytes", "GiB")) if name in figures
        ]
        say(f"  FAILED {figures['error']}" if "error" in figures else f"  {key}: {', '.join(cost) or 'done'}")

    def need(self, key: Key, writes: Path | None = None) -> Figures:
        """A row's figures, measured first if it is missing or the file that it `writes` has gone."""
        self.measure(key, redo=writes is not None and not writes.exists())
        if not self.results.holds(key):
            raise KithError(f"it needs {key}, which failed")
        return self.results.rows[key]

    def path(self, key: Key) -> Path:
        return self.results.path.parent / key.input / "-".join(filter(None, (key.measure, key.model, key.task)))

    def fresh(self, key: Key) -> Path:
        """The row's own folder, emptied."""
        shutil.rmtree(self.path(key), ignore_errors=True)
        self.path(key).mkdir(parents=True)
        return self.path(key)

    def data(self, key: Key) -> Path:
        prepared = Key("preprocess", key.input)
        self.need(prepared, self.path(prepared) / "manifest.json")
        return self.path(prepared)

    def run(self, key: Key) -> Path:
        self.need(training(key), self.path(training(key)) / "run.json")
        return self.path(training(key))

    def peer(self, *arguments: object, python: str | None = None) -> Figures:
        """The cost of a script under the peers' Python or another, with the figures on its last line."""
        if not (python or self.peers):
            raise KithError("name the peers' Python with --peers")
        cost, output = timed(python or self.peers, *arguments)
        return cost | {"process_seconds": cost["seconds"]} | json.loads(output.splitlines()[-1])
