"""One night: preprocess, train from the last run's weights, pass the gate, publish, prune, and write a record."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from features import storage
from features.core.atomic import locked, write_json
from features.core.command import say
from features.core.errors import KithError, PublishRefused, WarmStartImpossible
from features.prepared.manifest import digest
from features.reading import read_users
from models.registry import TASKS, model_class
from pipeline.configuration import read_config
from pipeline.nightly.changes import data_changes
from pipeline.nightly.folder import NightlyFolder
from pipeline.nightly.job_file import JobFile
from pipeline.preprocess import preprocess
from pipeline.runs import publishing
from pipeline.train import train

UNFINISHED = "The job has not finished: it is still running, or it was stopped."


class Night:
    def __init__(self, job: JobFile, force: bool) -> None:
        self._job, self._force, self._folder = job, force or job.train.force, NightlyFolder(Path(job.folder), job.base)
        self._record: dict[str, Any] = {"started": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", "seconds": None}
        self._record |= {"outcome": "unfinished", "published": False, "why": UNFINISHED}
        self._record |= dict.fromkeys(("version", "run", "data", "warm_start", "validation", "forget"))

    def run(self) -> dict[str, Any]:
        """The night's record, which is written whatever happens."""
        folder, record, start = self._folder, self._record, time.monotonic()
        self._check_settings()
        storage.configure(self._job.train.beam_options)
        with locked(Path(self._job.folder)):
            folder.tidy(self._job.train.keep)
            name = folder.new_name()
            write_json(file := folder.nights / f"{name}.json", record)
            try:
                self._work(folder.runs / name)
            except Exception as error:
                outcome = "refused" if isinstance(error, PublishRefused) else "failed"
                record |= {"outcome": outcome, "why": str(error) or repr(error)}
                with suppress(OSError):  # the error to report is the one that came first
                    folder.tidy(self._job.train.keep)
                raise
            finally:
                record["seconds"] = round(time.monotonic() - start, 1)
                with suppress(OSError):
                    write_json(file, record)
                    say(f"The night's record is {file}")
        return record

    def _check_settings(self) -> None:
        """Before the slow work. The task may depend on the data, so the settings need only suit one."""
        options, faults = self._job.train, []
        chosen, tasks = read_config(options.config) | options.settings, [options.task] if options.task else TASKS
        for task in tasks:
            try:
                model_class(options.model, task).Settings.resolve(task, chosen)
            except KithError as error:
                faults.append(error)
        if len(faults) == len(tasks):
            raise KithError(f"[train] in the job file: {faults[-1]}")

    def _work(self, run: Path) -> None:
        job, folder, record = self._job, self._folder, self._record
        users = read_users(job.preprocess.forget, job.preprocess.encoding).to_pylist()
        erasing = not folder.still_erased(digest(users)) and bool(users)
        record["forget"] = {"users": len(users), "erased": not erasing} if job.preprocess.forget else None

        forget = pd.DataFrame({"user": users}) if users else None  # the file is read once, as it may change meanwhile
        preprocess(**job.preprocess.model_dump(exclude={"forget"}), forget=forget, output=folder.data)
        earlier = next(reversed(folder.published_runs()), None)
        record["data"] = data_changes(folder.data, earlier, folder.records())

        found = self._train(run, earlier, erasing)
        gate = "It was forced past the gate." if self._force else "The data and the model passed the gate."
        record |= {"outcome": "published", "published": True, "why": gate, "run": f"runs/{run.name}"}
        record["version"], metric = publishing.exports(folder.base)[-1], found["headline"]
        record["validation"] = {"metric": metric, "model": found["validation"][metric]}
        record["validation"]["baseline"] = found["baseline"]["validation"][metric]

        folder.tidy(job.train.keep)
        if erasing:
            folder.erase(users, digest(users))
            record["forget"]["erased"] = True
            say("Removed every older version and run, as they may hold users who must be forgotten")

    def _train(self, run: Path, earlier: Path | None, erasing: bool) -> dict[str, Any]:
        options = self._job.train.model_dump(exclude={"warm_start"})
        options |= {"data": self._folder.data, "output": run, "export_to": self._folder.base, "force": self._force}
        if not self._job.train.warm_start:
            cause = "the job file turns warm starts off"
        elif earlier is None:
            cause = "no earlier run was published here"
        elif erasing:
            cause = "the earlier weights may have learned from users who must be forgotten"
        else:
            try:
                self._record["warm_start"] = {"from": f"runs/{earlier.name}", "why_not": None}
                return train(**options, warm_start=earlier)
            except WarmStartImpossible as error:
                cause = f"a warm start is impossible: {error}"
        say(f"Training afresh, because {cause}")
        self._record["warm_start"] = {"from": None, "why_not": cause}
        return train(**options)
