"""An epoch's batches: fold by fold, in an order and with seeds that depend only on the seed and the epoch."""

import math
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from features.core.dataset import TRAIN
from models.framework import tf
from models.recommender import Lesson, Recommender, Tables
from models.tracing import as_tensors
from pipeline.training.stopwatch import Stopwatch

CACHE_BYTES = 1 << 30  # if all folds' tables need more, each is built again for each epoch


class Curriculum:
    """`shapes` are the train view's tables. No fold's are larger, so padding to them gives one compiled step."""

    def __init__(self, model: Recommender, shapes: Tables, watch: Stopwatch | None = None) -> None:
        self._model, self._shapes, self._watch = model, shapes, watch or Stopwatch()
        self._folds = [(view, rows) for view, rows in model.lessons() if len(rows)]
        self._train_folds: int = sum(model.problem.rows.split[rows[0]] == TRAIN for _, rows in self._folds)
        self.rows = sum(len(rows) for _, rows in self._folds[: self._train_folds])
        self._kept: dict[int, Lesson] = {}

    def folds(self, refit: bool) -> int:
        return len(self._folds) if refit else self._train_folds

    def batch_size(self, replicas: int) -> int:
        """Each step encodes the whole graph, so the batch grows with the data and an epoch stays linear in it."""
        settings = self._model.settings
        if settings.batch_size:
            return replicas * math.ceil(settings.batch_size / replicas)
        if not self._model.signal_names:
            examples = max(len(rows) for _, rows in self._folds[: self._train_folds])
            steps = max(round(settings.steps / self._train_folds), 1)
        else:
            examples = sum(len(self.lesson(fold).examples["label"]) for fold in range(self._train_folds))
            steps = settings.steps
        return 8 * replicas * max(math.ceil(examples / steps / 8 / replicas), 1)

    def epoch(
        self, seed: int, epoch: int, size: int, refit: bool
    ) -> Iterator[tuple[Tables, Iterator[dict[str, np.ndarray]]]]:
        """Each fold's tables and batches. `share` is an example's weight in its batch's mean, 0 in the padding."""
        random = np.random.default_rng([seed, epoch])
        shared = as_tensors(self._model.shared_tables(refit))
        lasting = int(random.integers(2**31))
        if self._model.signal_names:  # examples that carry their signals can mix across folds
            parts = [self.lesson(fold).examples for fold in range(self.folds(refit))]
            if len(parts) > 1:
                parts = [{name: np.concatenate([part[name] for part in parts]) for name in parts[0]}]
            yield shared, _batches(parts[0], size, random, lasting)
            return
        order = random.permutation(self.folds(refit))
        with ThreadPoolExecutor(1) as ahead:
            coming: dict[int, Future[Lesson]] = {}
            for fold in order:
                with self._watch.stage("tables"):
                    tables, examples = coming.pop(fold).result() if fold in coming else self._built(fold)
                if fold == order[0] and fold in self._kept:  # all will be kept, so build them while the step compiles
                    coming = {later: ahead.submit(self._built, later) for later in order[1:]}
                shuffle = np.random.default_rng([seed, epoch, fold, 1])
                yield {**tables, **shared}, _batches(examples, size, shuffle, lasting)

    def lesson(self, fold: int) -> Lesson:
        with self._watch.stage("tables"):
            return self._built(fold)

    def _built(self, fold: int) -> Lesson:
        if fold in self._kept:
            return self._kept[fold]
        tables, examples = self._model.lesson(*self._folds[fold])
        tables = {
            name: tf.nest.map_structure(_padded, table, self._shapes.get(name, table)) for name, table in tables.items()
        }
        size = sum(array.nbytes for array in tf.nest.flatten((tables, examples)))
        lesson = Lesson(as_tensors(tables), examples)
        if not tables or size * self._train_folds <= CACHE_BYTES:
            self._kept[fold] = lesson
        return lesson


def _padded(array: np.ndarray, like: Any) -> np.ndarray:
    """Zeros are edges from node 0 to node 0, which count for nothing."""
    missing = like.shape[0] - len(array)
    return np.pad(array, [(0, missing)] + [(0, 0)] * (array.ndim - 1)) if missing > 0 else array


def _batches(
    examples: dict[str, np.ndarray], size: int, random: np.random.Generator, lasting: int
) -> Iterator[dict[str, np.ndarray]]:
    count = len(examples["label"])
    for rows in np.array_split(random.permutation(count), math.ceil(count / size)) if count else ():
        batch = {name: column[np.resize(rows, size)] for name, column in examples.items()}
        share = (np.arange(size) < len(rows)).astype(np.float32) / len(rows)
        yield batch | {"share": share, "seeds": np.array([random.integers(2**30), lasting], np.int32)}
