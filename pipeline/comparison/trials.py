"""Training each arm once for each seed, and never twice.

A trial's folder is named after all that decides its result, so one with other settings or data is never found.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from features.core.command import say
from features.core.errors import KithError
from features.prepared.manifest import MANIFEST, Manifest, digest, read_manifest
from features.transforms import GraphChoice
from pipeline.comparison.plan import Arm
from pipeline.runs import record

# TensorFlow never frees compiled code, so processes are replaced. A new one costs a few seconds of imports.
TRIALS_PER_PROCESS = 6
WORKER = Path(__file__).with_name("worker.py")


@dataclass(frozen=True)
class Trial:
    title: str
    data: Path
    folder: Path
    identity: dict[str, Any]  # as in the run's run.json

    def finished(self) -> bool:
        return (self.folder / record.MARKER).is_file() and self.identity.items() <= record.read_run(self.folder).items()


def trials_of(arm: Arm, task: str, seeds: int, data: Path, manifest: Manifest, output: Path) -> list[Trial]:
    """The arm's trials, with the data that they need prepared under `output`."""
    trials = []
    for seed in range(seeds):
        shuffle = seed if arm.graph == "shuffled" else 0  # a shuffle for each seed, so that its luck counts as noise
        folder, fingerprint = rebuilt(arm.label, data, manifest, output, arm.graph, shuffle, arm.data_settings)
        trials.append(trial_of(f"{arm.model} ({arm.label}), seed {seed}", arm, task, seed, folder, fingerprint, output))
    return trials


def trial_of(
    title: str, arm: Arm, task: str, seed: int, data: Path, fingerprint: str, output: Path, cuts: Sequence[float] = ()
) -> Trial:
    identity = {"format": record.FORMAT, "model": arm.model, "task": task, "seed": seed}
    identity |= {"settings": json.loads(json.dumps(arm.settings)), "fingerprint": fingerprint}
    name = digest([identity, cuts] if cuts else identity)[:16]
    return Trial(title, data, output / "trials" / f"{arm.model}-{name}", identity)


def rebuilt(
    title: str,
    data: Path,
    manifest: Manifest,
    output: Path,
    graph: GraphChoice,
    seed: int,
    settings: dict[str, Any],
    cuts: Sequence[float] = (),
) -> tuple[Path, str]:
    """The folder and the fingerprint of `data` with these changes, which are those of `rebuild_from`."""
    if graph == "real" and not settings and not cuts:
        return data, manifest["fingerprint"]
    folder = output / "data" / f"{graph}-{digest([manifest['checksum'], seed, settings, *cuts])[:16]}"
    if not (folder / MANIFEST).is_file():
        from features.transforms.rebuilding import rebuild_from

        say(f"Preparing data for: {title}")
        rebuild_from(data, folder, graph, seed, (), settings, cuts)
        if read_manifest(data) != manifest:
            shutil.rmtree(folder)
            raise _replaced(data)
    return folder, read_manifest(folder)["fingerprint"]


def run_trials(trials: Sequence[Trial], device: str) -> None:
    distinct = list({trial.folder: trial for trial in trials}.values())
    waiting = [trial for trial in distinct if not trial.finished()]
    done = len(distinct) - len(waiting)
    say(f"{len(distinct)} trials, of which {done} are already finished")
    for start in range(0, len(waiting), TRIALS_PER_PROCESS):
        batch = waiting[start : start + TRIALS_PER_PROCESS]
        status = _train(batch, done + start + 1, len(distinct), device)
        unfinished = [trial for trial in batch if not trial.finished()]
        if misled := [trial for trial in unfinished if (trial.folder / record.MARKER).is_file()]:
            for trial in misled:
                shutil.rmtree(trial.folder)
            raise _replaced(misled[0].data)
        if unfinished:
            raise KithError(f"{unfinished[0].title} stopped with status {status}; the finished trials are kept")


def _train(batch: Sequence[Trial], first: int, total: int, device: str) -> int:
    jobs = [
        {key: trial.identity[key] for key in ("model", "task", "seed", "settings")}
        | {"data": str(trial.data), "output": str(trial.folder), "title": f"Trial {number} of {total}: {trial.title}"}
        | {"device": device}
        for number, trial in enumerate(batch, first)
    ]
    with subprocess.Popen([sys.executable, "-P", WORKER, *sys.path], stdin=subprocess.PIPE, text=True) as worker:
        try:
            worker.communicate(json.dumps(jobs))
        finally:
            worker.terminate()  # if we are stopped, it saves a checkpoint and stops too
    return worker.returncode


def _replaced(data: Path) -> KithError:
    return KithError(f"{data} was replaced while the trials ran; run the command again")
