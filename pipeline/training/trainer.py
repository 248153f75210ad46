"""Keras's `fit`, twice: with early stopping for the measured model, then a short continuation for the served one."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from features.core.command import say
from models.evaluation.registry import EVALUATORS
from models.framework import keras, tf
from models.recommender import Recommender
from pipeline.runs import migration
from pipeline.training import callbacks
from pipeline.training.batches import Batches
from pipeline.training.checkpoint import Checkpoint, Progress
from pipeline.training.devices import is_chief
from pipeline.training.stopwatch import Stopwatch
from pipeline.training.warm_start import WarmStart, carry_over, named_weights

WARM_RATE = 0.2  # of the first learning rate


class Trainer:
    """Trains a compiled `model`, from its fresh weights unless `start_warm` or `resume` is called first."""

    def __init__(self, model: Recommender, seed: int, checkpoint: Checkpoint, logs: Path, watch: Stopwatch) -> None:
        self.model, self.settings, self.progress = model, model.settings, Progress()
        self.evaluator, self.batches = EVALUATORS[model.problem.task.name](model), Batches(model, seed, watch)
        self._checkpoint, self._logs, self._watch = checkpoint, logs, watch
        self._chief = is_chief(model.distribute_strategy)
        self._stopping = callbacks.EarlyStopping(self.progress, self.settings.patience, model.get_weights())
        self._unfinished_refit: list[np.ndarray] | None = None

    def start_warm(self, earlier: WarmStart) -> None:
        """Steps of the full size would undo what the earlier run learned."""
        earlier.apply(self.model)
        self.model.optimizer.learning_rate.assign(self.settings.learning_rate * WARM_RATE)

    def resume(self) -> None:
        model, saved = self.model, self._checkpoint.load()
        stopped, best = migration.checkpoint(saved.identity, saved.best)
        self._checkpoint.check(stopped)
        if len(best) != len(saved.best) or not self._checkpoint.has_labels_of(stopped):
            say(f"An earlier Kith wrote {self._checkpoint.path}, for another network; training starts from its weights")
            position = {weight.ref(): n for n, weight in enumerate(model.weights)}
            stored = {path: best[position[weight.ref()]] for path, weight in named_weights(model).items()}
            carry_over(model, stored, stopped, {}, str(self._checkpoint.path))
            return
        self.progress = saved.progress
        self._stopping = callbacks.EarlyStopping(self.progress, self.settings.patience, best)
        model.set_weights(saved.weights)
        for variable, value in zip(self._optimizer_state(), saved.optimizer, strict=True):
            variable.assign(value)

    def fit(self, own_callbacks: Sequence[keras.callbacks.Callback] = ()) -> None:
        """Train until validation stops improving, and leave the best epoch's weights in the model."""
        progress, settings = self.progress, self.settings

        def annealed(epoch: int, rate: float) -> float:
            return rate * settings.anneal if epoch and not progress.step else rate

        while not progress.measured:
            epochs = callbacks.Epochs(progress, self._watch, self.batches.steps(), "epoch")
            others = [callbacks.Validate(progress, self.evaluator, epochs, self._watch), self._stopping]
            others += [callbacks.ReduceOnPlateau(progress, settings.decay)] if settings.decay < 1 else []
            others += [keras.callbacks.LearningRateScheduler(annealed)]
            others += [callbacks.TensorBoard(str(self._logs), write_graph=False)] if self._chief else []
            self._fit(epochs, [*others, *own_callbacks], settings.epochs, refit=False)
        if progress.epoch > len(progress.history) or progress.step:
            self._unfinished_refit = self.model.get_weights()
        if progress.best_epoch != progress.epoch or progress.step:
            self.evaluator.forget()
            self.model.set_weights(self._stopping.best_weights)

    def refit(self) -> None:
        """Continue from the measured model, with the held-out rows as one more fold."""
        progress, settings, first = self.progress, self.settings, len(self.progress.history)
        self.evaluator.forget()
        if self._unfinished_refit:
            self.model.set_weights(self._unfinished_refit)

        def rate(epoch: int, _: float) -> float:
            decay, anneal = settings.decay ** (epoch - first + 1), settings.anneal ** (epoch - progress.best_epoch + 1)
            return progress.best_rate * decay * anneal

        while progress.epoch < first + settings.refit_epochs:
            with self._watch.stage("tables"):
                epochs = callbacks.Epochs(progress, self._watch, self.batches.steps(refit=True), "refit, epoch")
            self._fit(epochs, [keras.callbacks.LearningRateScheduler(rate)], first + settings.refit_epochs, refit=True)

    def _fit(self, epochs: callbacks.Epochs, others: list[keras.callbacks.Callback], last: int, refit: bool) -> None:
        """Train up to the epoch `last` or, if an epoch was interrupted, only the rest of that one."""
        progress, steps = self.progress, self.batches.steps(refit)
        progress.step = min(progress.step, steps - 1)  # an earlier release may have counted other steps
        saving = callbacks.Checkpoints(progress, epochs, self._save, None if refit else last)
        with _holding_sigterm(saving):
            self.model.fit(
                self.batches.dataset(progress.epoch, progress.step, refit),
                initial_epoch=progress.epoch,
                epochs=progress.epoch + 1 if progress.step else last,
                steps_per_epoch=steps - progress.step,
                callbacks=[epochs, *others, saving],
                verbose=0,
            )

    def _optimizer_state(self) -> list[tf.Variable]:
        return [*self.model.optimizer.variables, self.model.optimizer.learning_rate]

    def _save(self) -> str:
        if self._chief:
            optimizer = [variable.numpy() for variable in self._optimizer_state()]
            self._checkpoint.save(self.progress, self.model.get_weights(), self._stopping.best_weights, optimizer)
        return str(self._checkpoint.path)


@contextmanager
def _holding_sigterm(saving: callbacks.Checkpoints) -> Iterator[None]:
    """Hold a SIGTERM back until the present step is done and saved. Only the main thread can take signals."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: setattr(saving, "terminated", True))
    try:
        yield
        saving.stop_if_terminated()
    finally:
        signal.signal(signal.SIGTERM, previous)
