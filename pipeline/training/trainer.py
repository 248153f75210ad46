"""The training loop: early stopping for the measured model, then a short continuation for the served one."""

import itertools
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
from tqdm import tqdm

from features.core.command import say
from features.core.errors import KithError
from models.framework import tf
from models.recommender import Recommender
from models.tasks.examiner import Examiner
from pipeline.training.batches import Curriculum
from pipeline.training.checkpoint import Checkpoint, Progress
from pipeline.training.devices import Step, is_chief
from pipeline.training.stopwatch import Stopwatch
from pipeline.training.warm_start import WarmStart, carry_over, named_weights

SECONDS_BETWEEN_CHECKPOINTS = 30
WARM_RATE = 0.2  # of the first learning rate


class Trainer:
    def __init__(
        self,
        model: Recommender,
        strategy: tf.distribute.Strategy,
        seed: int,
        checkpoint: Checkpoint,
        logs: Path,
        watch: Stopwatch,
    ) -> None:
        self.model, self.settings, self.examiner, self.progress = model, model.settings, Examiner(model), Progress()
        self._seed, self._checkpoint, self._chief, self._watch = seed, checkpoint, is_chief(strategy), watch
        self._logs = tf.summary.create_file_writer(str(logs)) if self._chief else tf.summary.create_noop_writer()
        self._step = Step(model, strategy)
        self._curriculum = Curriculum(model, self.examiner.tables, watch)
        self._size = self._curriculum.batch_size(strategy.num_replicas_in_sync)
        self._best = model.get_weights()
        self._unfinished_refit: list[np.ndarray] | None = None
        self._saved_at, self._terminated = time.monotonic(), False

    @property
    def examples(self) -> int:
        """The train rows that one epoch covers."""
        return self._curriculum.rows

    def start_fresh(self) -> None:
        if self.model.signal_names:
            self.model.adapt(self._curriculum.lesson(0).examples)

    def start_warm(self, earlier: WarmStart) -> None:
        """Steps of the full size would undo what the earlier run learned."""
        self.start_fresh()
        earlier.apply(self.model)
        self.model.optimizer.learning_rate.assign(self.settings.learning_rate * WARM_RATE)

    def resume(self) -> None:
        stopped, progress, arrays = self._checkpoint.load()
        if self.model.signal_names and "signals" not in stopped:
            self._checkpoint.check(stopped, but=("settings", "signals"))
            say(f"{self._checkpoint.path} is of format 1, which read other signals; training starts from its weights")
            position = {weight.ref(): n for n, weight in enumerate(self.model.weights)}
            stored = {
                path: arrays["best"][position[weight.ref()]] for path, weight in named_weights(self.model).items()
            }
            self.start_fresh()
            carry_over(self.model, stored, stopped, {}, str(self._checkpoint.path))
            return
        self._checkpoint.check(stopped)
        self.progress = progress
        self._best = arrays["best"]
        self.model.set_weights(arrays["weights"])
        for variable, value in zip(self._optimizer_state(), arrays["optimizer"], strict=True):
            variable.assign(value)

    def fit(self) -> None:
        """Train until validation stops improving, and leave the best epoch's weights in the model."""
        progress, settings, rate = self.progress, self.settings, self.model.optimizer.learning_rate
        while not progress.measured:
            with self._saving_on_sigterm():
                entry = self._epoch(f"epoch {progress.epoch + 1}", refit=False)
                start = time.perf_counter()
                with self._watch.stage("validation"):
                    quality, found = self.examiner.validate()
                self._check_finite(quality)
                if quality > progress.best_quality:
                    progress.best_epoch, progress.best_quality = progress.epoch, quality
                    progress.best_rate = float(rate.numpy())
                    self._best = self.model.get_weights()
                else:
                    rate.assign(rate.numpy() * settings.decay)
                rate.assign(rate.numpy() * settings.anneal)
                progress.measured = progress.epoch >= min(settings.epochs, progress.best_epoch + settings.patience)
                self._record(entry | found | {"validation_seconds": time.perf_counter() - start})
                if progress.measured or time.monotonic() - self._saved_at > SECONDS_BETWEEN_CHECKPOINTS:
                    self._save()
        if progress.epoch > len(progress.history) or progress.step:
            self._unfinished_refit = self.model.get_weights()
        if progress.best_epoch != progress.epoch or progress.step:
            self.examiner.forget()
            self.model.set_weights(self._best)

    def refit(self) -> None:
        """Continue from the measured model, with the held-out rows as one more fold."""
        progress, first = self.progress, len(self.progress.history)
        if self._unfinished_refit:
            self.model.set_weights(self._unfinished_refit)
        while progress.epoch < first + self.settings.refit_epochs:
            decay = self.settings.decay ** (progress.epoch - first + 1)
            anneal = self.settings.anneal ** (progress.epoch - progress.best_epoch + 1)
            self.model.optimizer.learning_rate.assign(progress.best_rate * decay * anneal)
            with self._saving_on_sigterm():
                self._epoch(f"refit {progress.epoch - first + 1}", refit=True)

    def _epoch(self, title: str, refit: bool) -> dict[str, float]:
        self.examiner.forget()
        progress, position = self.progress, itertools.count()
        start = time.perf_counter() - progress.seconds
        folds = self._curriculum.epoch(self._seed, progress.epoch, self._size, refit)
        for tables, batches in tqdm(
            folds, title, self._curriculum.folds(refit), leave=False, unit="fold", disable=None
        ):
            for batch in batches:
                if next(position) < progress.step:
                    continue
                with nullcontext() if self._step.warm else self._watch.stage("compiling"):
                    progress.loss += float(self._step(tables, batch))
                progress.step, progress.seconds = progress.step + 1, time.perf_counter() - start
                self._check_finite(progress.loss)
                self._stop_if_terminated()
        entry = {
            "epoch": progress.epoch + 1,
            "loss": progress.loss / max(progress.step, 1),
            "seconds": progress.seconds,
        }
        progress.epoch, progress.step, progress.loss, progress.seconds = progress.epoch + 1, 0, 0.0, 0.0
        self._check_finite(sum(float(np.abs(weight).max(initial=0)) for weight in self.model.get_weights()))
        return entry

    def _record(self, entry: dict[str, float]) -> None:
        self.progress.history.append(entry)
        figures = {name: value for name, value in entry.items() if name != "epoch" and "seconds" not in name}
        with self._logs.as_default(entry["epoch"]):
            for name, value in figures.items():
                tf.summary.scalar(f"train/{name}" if name == "loss" else f"validation/{name}", value)
        self._logs.flush()
        shown = "  ".join(f"{name} {value:.4f}" for name, value in list(figures.items())[:3])
        say(f"epoch {entry['epoch']:>2}  {shown}  ({entry['seconds']:.1f} s + {entry['validation_seconds']:.1f} s)")

    def _check_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise KithError(
                f"the loss stopped being a number (NaN) near epoch {self.progress.epoch + 1}, so nothing was exported; "
                f"lower --set learning_rate={self.settings.learning_rate}"
            )

    def _optimizer_state(self) -> list[tf.Variable]:
        return [*self.model.optimizer.variables, self.model.optimizer.learning_rate]

    def _save(self) -> None:
        if self._chief:
            optimizer = [variable.numpy() for variable in self._optimizer_state()]
            self._checkpoint.save(
                self.progress, {"weights": self.model.get_weights(), "best": self._best, "optimizer": optimizer}
            )
        self._saved_at = time.monotonic()

    @contextmanager
    def _saving_on_sigterm(self) -> Iterator[None]:
        """Hold a SIGTERM back until the present step is done and saved. Only the main thread can take signals."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_terminated", True))
        try:
            yield
            self._stop_if_terminated()
        finally:
            signal.signal(signal.SIGTERM, previous)

    def _stop_if_terminated(self) -> None:
        if self._terminated:
            self._save()
            say(f"stopped; saved {self._checkpoint.path}. Run the same command with --resume to go on")
            raise SystemExit(128 + signal.SIGTERM)
