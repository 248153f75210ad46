"""The Keras callbacks of a training. Each keeps its state in a `Progress`, so that a stopped job can go on."""

import math
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from tqdm import tqdm

from features.core.command import say
from features.core.errors import KithError
from models.evaluation.evaluator import Evaluator
from models.framework import keras
from models.tasks.metrics import LOWER_IS_BETTER
from pipeline.training.checkpoint import Progress
from pipeline.training.stopwatch import Stopwatch

QUALITY = "val_quality"  # in the logs: the metric that decides, negated if lower is better
SECONDS_BETWEEN_CHECKPOINTS = 30

Logs = dict[str, Any]


class Callback(keras.callbacks.Callback):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress = progress
        self._supports_tf_logs = True  # or else Keras waits for each step's loss, to hand it over as a number


class Epochs(Callback):
    """Counts and times the steps, and stops a training whose loss is no longer a number."""

    def __init__(self, progress: Progress, watch: Stopwatch, steps: int, title: str) -> None:
        super().__init__(progress)
        self._watch, self._steps, self._title, self._compiling = watch, steps, title, ExitStack()

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._start, self._first_step = time.perf_counter() - self.progress.seconds, self.progress.step
        title = f"{self._title} {epoch + 1}"
        self._bar = tqdm(desc=title, initial=self._first_step, total=self._steps, leave=False, disable=None)
        if "compiling" not in self._watch.seconds:
            self._compiling.enter_context(self._watch.stage("compiling"))

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self._compiling.close()
        self._bar.update()
        self.progress.step, self.progress.seconds = self.progress.step + 1, time.perf_counter() - self._start

    def add_loss(self) -> None:
        """Add the steps that this process made to the epoch's sum. It waits for the device."""
        self.progress.loss += float(self.model.mean_loss.result()) * (self.progress.step - self._first_step)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        progress = self.progress
        self._bar.close()
        self.add_loss()
        logs["loss"], self.seconds = progress.loss / progress.step, time.perf_counter() - self._start
        check_finite(self.model, logs["loss"] + sum(np.abs(w).max(initial=0) for w in self.model.get_weights()), epoch)
        progress.epoch, progress.step, progress.loss, progress.seconds = epoch + 1, 0, 0.0, 0.0


class Validate(Callback):
    """Adds each validation metric to the logs, as `val_NAME`, and prints and records the epoch."""

    def __init__(self, progress: Progress, evaluator: Evaluator, epochs: Epochs, watch: Stopwatch) -> None:
        super().__init__(progress)
        self._evaluator, self._epochs, self._watch = evaluator, epochs, watch

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._evaluator.forget()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        progress, start = self.progress, time.perf_counter()
        with self._watch.stage("validation"):
            metrics, decides = self._evaluator.validate()
        check_finite(self.model, metrics[decides], epoch)
        logs.update({f"val_{name}": value for name, value in metrics.items()})
        logs[QUALITY] = -metrics[decides] if decides in LOWER_IS_BETTER else metrics[decides]
        seconds = {"seconds": self._epochs.seconds, "validation_seconds": time.perf_counter() - start}
        progress.history.append({"epoch": epoch + 1, "loss": logs["loss"], **metrics, **seconds})
        if progress.decides != decides:
            progress.decides = decides
            say(f"The epoch with the best validation {decides} is kept.")
        shown = list(({"loss": logs["loss"], decides: metrics[decides]} | metrics).items())[:4]
        figures = "  ".join(f"{name} {value:.4f}" for name, value in shown)
        say(f"epoch {epoch + 1:>2}  {figures}  ({' + '.join(f'{value:.1f} s' for value in seconds.values())})")


class EarlyStopping(keras.callbacks.EarlyStopping):
    """Keras's own, which goes on from a `Progress`. The best weights stay in `best_weights`."""

    def __init__(self, progress: Progress, patience: int, best_weights: list[np.ndarray]) -> None:
        super().__init__(QUALITY, patience=patience, mode="max", restore_best_weights=True)
        self.progress, self.best_weights = progress, best_weights

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.best, self.wait = self.progress.best_quality, self.progress.epoch - self.progress.best_epoch

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        super().on_epoch_end(epoch, logs)
        if self.best > self.progress.best_quality:
            self.progress.best_epoch, self.progress.best_quality = epoch + 1, self.best
            self.progress.best_rate = float(self.model.optimizer.learning_rate.numpy())

    def on_train_end(self, logs: Logs | None = None) -> None:
        """`fit` also ends after the rest of an interrupted epoch, so the trainer restores the weights."""


class ReduceOnPlateau(keras.callbacks.ReduceLROnPlateau):
    """Keras's own, which goes on from a `Progress`."""

    def __init__(self, progress: Progress, factor: float) -> None:
        super().__init__(QUALITY, factor, patience=1, mode="max", min_delta=0)
        self.progress = progress

    def on_train_begin(self, logs: Logs | None = None) -> None:
        super().on_train_begin(logs)
        self.best = self.progress.best_quality


class TensorBoard(keras.callbacks.TensorBoard):
    """Keras's own, for epochs only."""

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        """Keras would prepare a summary of every step, and then drop it."""


class Checkpoints(Callback):
    """Saves between epochs now and then, when early stopping ends, and after the step in which a SIGTERM came.

    Args:
        last_epoch: Where early stopping ends at the latest; None in the refit.
    """

    def __init__(self, progress: Progress, epochs: Epochs, save: Callable[[], str], last_epoch: int | None) -> None:
        super().__init__(progress)
        self._epochs, self._save, self._last_epoch = epochs, save, last_epoch
        self._saved_at, self.terminated = time.monotonic(), False

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        if self.terminated and batch + 1 < self.params["steps"]:
            self._epochs.add_loss()
            self.stop_if_terminated()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if self._last_epoch:
            self.progress.measured = self.model.stop_training or epoch + 1 >= self._last_epoch
            if self.progress.measured or time.monotonic() - self._saved_at > SECONDS_BETWEEN_CHECKPOINTS:
                self._save()
                self._saved_at = time.monotonic()
        self.stop_if_terminated()

    def stop_if_terminated(self) -> None:
        if self.terminated:
            say(f"stopped; saved {self._save()}. Run the same command with --resume to go on")
            raise SystemExit(128 + signal.SIGTERM)


def check_finite(model: keras.Model, value: float, epoch: int) -> None:
    if not math.isfinite(value):
        raise KithError(
            f"the loss stopped being a number (NaN) in epoch {epoch + 1}, so nothing was exported; "
            f"lower --set learning_rate={model.settings.learning_rate}"
        )
