"""One training job, from prepared data to a published run."""

import contextlib
import gc
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from features.core.atomic import claimed
from features.core.command import say
from features.core.dataset import Dataset
from features.core.errors import KithError, WarmStartImpossible
from models.data.neighbours import Workers
from models.data.problem import Problem
from models.framework import keras, tf
from models.labels import labels_of
from models.recommender import Recommender
from models.registry import model_class
from models.tasks.registry import TASKS
from pipeline.runs import figures, publishing, record, storing
from pipeline.runs.answers import record_answers
from pipeline.runs.gate.checks import Gate
from pipeline.runs.gate.data import counts
from pipeline.runs.resuming import Choices
from pipeline.runs.storing import Publication
from pipeline.training.checkpoint import Checkpoint
from pipeline.training.devices import default_strategy, describe_device, is_chief, out_of_memory_explained
from pipeline.training.stopwatch import Stopwatch
from pipeline.training.trainer import Trainer
from pipeline.training.warm_start import WarmStart, named_weights

# What TensorFlow raises in place of OSError.
FILE_ERRORS = tf.errors.ResourceExhaustedError, tf.errors.PermissionDeniedError, tf.errors.OutOfRangeError


class TrainingJob:
    def __init__(
        self,
        name: str,
        task: str,
        dataset: Dataset,
        chosen: dict[str, Any],
        seed: int,
        output: Path,
        watch: Stopwatch,
        workers: Workers,
    ) -> None:
        self._kind = model_class(name, task)
        self._settings = self._kind.Settings.resolve(task, chosen)
        self._dataset = dataset if self._kind.reads_graph_features else dataset.without_graph_features()
        self._output, self._watch, self._workers = output, watch, workers
        self._run: dict[str, Any] = {
            "format": record.FORMAT,
            "model": name,
            "task": task,
            "seed": seed,
            "settings": self._settings.model_dump(),
            "fingerprint": dataset.fingerprint,
        }

    def run(
        self,
        resume: bool,
        warm_start: Path | None,
        publication: Publication | None,
        strategy: tf.distribute.Strategy | None,
        callbacks: Sequence[keras.callbacks.Callback],
    ) -> dict[str, Any]:
        strategy = strategy or default_strategy()
        chief, output = is_chief(strategy), self._output
        with claimed(output, record.MARKER) if chief else contextlib.nullcontext():
            gate = Gate(publication.export_to or output / "export") if publication and not publication.force else None
            if not publication and publishing.exports(output / "export"):
                raise KithError(f"{output} holds an export, which --no-export would leave stale; name another --output")
            if gate:
                gate.check_data(self._dataset, self._run["task"])
            with self._timed("tables"):
                trainer = self._trainer(strategy, resume, warm_start)
            if chief and (publication or not resume):
                Choices.of(self._run["task"], publication).write(output)
            with self._timed("steps"):
                trainer.fit(callbacks)
            with self._timed("evaluation"):
                learned = trainer.model.learned(trainer.evaluator.encoding)
                answers = record_answers(trainer.evaluator, self._run, trainer.refit)
                found = figures.figures(answers) | self._training_figures(trainer, learned)
            say(figures.table(found))
            if gate:
                gate.check_quality(found)
            weights = {path: weight.numpy() for path, weight in named_weights(trainer.model).items()}
            if publication and publication.refit:
                with self._timed("refit"):
                    trainer.refit()
            if chief:
                model, version = trainer.model, storing.next_version(output)
                with storing.stored(output, version, answers.run, found) as draft:
                    answers.write(draft)
                    np.savez(draft / record.WEIGHTS, **weights)
                    del trainer, answers  # and with them the folds' tables, before the export needs the memory
                    gc.collect()
                    if publication:
                        with self._timed("export"):
                            self._export(model, found, version, publication)
                    found["seconds"] = {stage: round(seconds, 2) for stage, seconds in self._watch.seconds.items()}
        return found

    def _trainer(self, strategy: tf.distribute.Strategy, resume: bool, warm_start: Path | None) -> Trainer:
        run = self._run
        with _blamed_on(warm_start):
            earlier = WarmStart(warm_start, run["model"], run["task"], self._dataset) if warm_start else None
            spent = earlier.learned_rows() if earlier else None
            problem = Problem(self._dataset, TASKS[run["task"]], self._settings.liked, spent, self._workers)
        if problem.spent.any():
            say(f"{problem.spent.sum():,} held-out rows were train rows of {warm_start}, so they are not measured")
        keras.utils.set_random_seed(run["seed"])
        with strategy.scope():
            model = self._kind(problem, self._settings)
            model.compile()
        run |= {"signals": []} | labels_of(model)
        identity = {key: run[key] for key in ("model", "task", "seed", "settings")}
        identity |= {
            "data": run["fingerprint"],
            "warm start": str(warm_start),
            "devices": strategy.num_replicas_in_sync,
        }
        checkpoint = Checkpoint(self._output / "checkpoints" / "latest.npz", identity, labels_of(model))
        logs = self._output / "logs" / str(publishing.next_version(self._output / "measured"))
        trainer = Trainer(model, run["seed"], checkpoint, logs, self._watch)
        if resume and checkpoint.path.exists():
            trainer.resume()
        elif earlier:
            with _blamed_on(warm_start):
                trainer.start_warm(earlier)
        return trainer

    def _training_figures(self, trainer: Trainer, learned: dict[str, Any]) -> dict[str, Any]:
        history = trainer.progress.history
        epoch = statistics.median(entry["seconds"] + entry["validation_seconds"] for entry in history)
        return {
            "device": describe_device(),
            "epochs": len(history),
            "best_epoch": trainer.progress.best_epoch,
            "stopping_metric": trainer.progress.decides,
            "history": history,
            "examples_per_second": trainer.batches.rows / epoch,
            "learned": learned,
            "synthetic": bool(self._dataset.manifest["source"]["synthetic"]),
        }

    def _export(self, model: Recommender, found: dict[str, Any], version: int, publication: Publication) -> None:
        if model.distribute_strategy.num_replicas_in_sync > 1:  # an export holds plain variables
            trained, model = model, self._kind(model.problem, self._settings)
            model.set_weights(trained.get_weights())
        metadata = {key: self._run[key] for key in ("model", "task", "fingerprint")}
        metadata |= {"counts": counts(self._dataset), "synthetic": found["synthetic"]}
        metadata["metrics"] = {key: found[key] for key in ("validation", "test", "baseline", "against_baseline")}
        storing.publish(self._output, version, model, metadata, publication)

    @contextlib.contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        try:
            with self._watch.stage(stage), out_of_memory_explained():
                yield
        except FILE_ERRORS as error:
            raise KithError(f"{stage} in {self._output} failed: {error.message.strip().splitlines()[-1]}") from error


@contextlib.contextmanager
def _blamed_on(warm_start: Path | None) -> Iterator[None]:
    try:
        yield
    except KithError as error:
        if warm_start is None:
            raise
        raise WarmStartImpossible(str(error)) from error
