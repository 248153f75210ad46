"""A model's training set as a `tf.data.Dataset`, whose order and seeds depend only on the seed and the epoch."""

import itertools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from models.framework import tf
from models.tracing import as_tensors, free_specs, without_autograph
from models.trainable import Batch, Examples, Part, Trainable
from pipeline.training.stopwatch import Stopwatch

CACHE_BYTES = 1 << 30  # if all the parts' tables need more, each is built again for each epoch


class Steps(NamedTuple):
    """Consecutive steps on one part. Each array has a row for each step of each local replica."""

    examples: Any  # `[steps, B]` positions among the part's examples
    share: Any
    seeds: Any


class Batches:
    """The batches of `model`'s training set. Every part's tables are padded to one shape, so the step compiles once.

    Example:
        batches = Batches(model, seed=0)
        model.compile()
        model.fit(batches.dataset(), steps_per_epoch=batches.steps(), epochs=3)

    Attributes:
        size: The examples in a batch, over all replicas.
        rows: The train rows that one epoch covers.
    """

    def __init__(self, model: Trainable, seed: int = 0, watch: Stopwatch | None = None) -> None:
        self._set, self._seed, self._watch = model.training_set(), seed, watch or Stopwatch()
        self._strategy, self.rows = model.distribute_strategy, self._set.rows
        parts, replicas, settings = self._set.parts(False), self._strategy.num_replicas_in_sync, model.settings
        # Each step encodes the whole graph, so the batch grows with the data and an epoch stays linear in it.
        largest, steps = (
            max(part.size for part in parts),
            max(round(settings.steps / len(parts)), 1),
        )
        self.size = 8 * replicas * max(math.ceil(largest / steps / 8 / replicas), 1)
        if settings.batch_size:
            self.size = replicas * math.ceil(settings.batch_size / replicas)

        self._built: dict[Part, Future[Examples]] = {}
        specs = [_specs(part.build()) for part in self._set.largest or parts[:1]]
        self._specs = tf.nest.map_structure(lambda *each: max(each, key=lambda spec: spec.shape[0]), *specs)
        size = sum(spec.shape.num_elements() * spec.dtype.size for spec in tf.nest.flatten(self._specs.tables))
        self._builder = ThreadPoolExecutor(1) if size * len(parts) <= CACHE_BYTES else None

    def steps(self, refit: bool = False) -> int:
        """The steps of one epoch."""
        return sum(map(self._steps_of, self._set.parts(refit)))

    def dataset(self, epoch: int = 0, step: int = 0, refit: bool = False) -> Any:
        """Endless batches from that `step` of that `epoch` on. With `refit`, the held-out rows are among them."""
        if self._strategy.num_replicas_in_sync == 1:
            return self._dataset(epoch, step, refit, [0])

        def of_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
            replicas = np.array_split(range(context.num_replicas_in_sync), context.num_input_pipelines)
            return self._dataset(epoch, step, refit, replicas[context.input_pipeline_id].tolist())

        return self._strategy.distribute_datasets_from_function(of_worker)

    def _dataset(self, epoch: int, step: int, refit: bool, replicas: list[int]) -> tf.data.Dataset:
        parts, shared = self._set.parts(refit), as_tensors(self._set.shared(refit))
        for part in parts:
            if self._builder and part not in self._built:  # they are built while the step compiles
                self._built[part] = self._builder.submit(self._build, part)
        width = self.size // self._strategy.num_replicas_in_sync
        shapes = ((width, tf.int32), (width, tf.float32), (2, tf.int32))
        steps = Steps(*(tf.TensorSpec([None, length], dtype) for length, dtype in shapes))
        specs = Examples(free_specs(self._specs.columns), self._specs.tables), steps

        def runs() -> Iterator[tuple[Examples, Steps]]:
            for number in itertools.count(epoch):
                yield from self._epoch(parts, number, step if number == epoch else 0, replicas)

        def batches(examples: Examples, steps: Steps) -> tf.data.Dataset:
            def batch(step: Steps) -> Batch:
                columns = tf.nest.map_structure(lambda column: tf.gather(column, step.examples), examples.columns)
                return Batch(columns, step.share, step.seeds, examples.tables, shared)

            return tf.data.Dataset.from_tensor_slices(steps).map(without_autograph(batch))

        options = tf.data.Options()
        options.experimental_optimization.inject_prefetch = False  # it would hold several parts' tables at once
        parts_in_turn = tf.data.Dataset.from_generator(runs, output_signature=specs)
        return parts_in_turn.flat_map(without_autograph(batches)).repeat().with_options(options)

    def _epoch(
        self, parts: Sequence[Part], epoch: int, done: int, replicas: list[int]
    ) -> Iterator[tuple[Examples, Steps]]:
        random = np.random.default_rng([self._seed, epoch])
        lasting = int(random.integers(2**31))
        for number in range(len(parts)) if self._set.in_order else random.permutation(len(parts)):
            part, skipped, done = parts[number], done, max(done - self._steps_of(parts[number]), 0)
            if skipped < self._steps_of(part):
                with self._watch.stage("tables"):
                    examples = self._built[part].result() if part in self._built else self._build(part)
                count = len(tf.nest.flatten(examples.columns)[0])
                shuffle = np.random.default_rng([self._seed, epoch, number, 1])
                yield examples, self._deal(count, self._steps_of(part), shuffle, lasting, skipped, replicas)
                del examples

    def _deal(
        self, count: int, steps: int, random: np.random.Generator, lasting: int, skipped: int, replicas: list[int]
    ) -> Steps:
        """Deal `count` examples out evenly. Each replica takes its own slice of a batch, with a seed of its own."""
        dealt, every = [], self._strategy.num_replicas_in_sync
        for rows in np.array_split(random.permutation(count), steps):
            examples, share = np.resize(rows, self.size), (np.arange(self.size) < len(rows)) / max(len(rows), 1)
            seed = random.integers(2**30)
            dealt += [(examples[n::every], share[n::every], (seed + n, lasting)) for n in replicas]
        columns = zip(*dealt[skipped * len(replicas) :], strict=True)
        return Steps._make(map(np.array, columns, (np.int32, np.float32, np.int32), strict=True))

    def _steps_of(self, part: Part) -> int:
        return max(math.ceil(part.size / self.size), 1)

    def _build(self, part: Part) -> Examples:
        with tf.device("CPU"):  # where `tf.data` runs
            columns, tables = part.build()
            if not len(tf.nest.flatten(columns)[0]):  # the padding of a batch must be some example
                columns = tf.nest.map_structure(lambda column: np.zeros((1, *column.shape[1:]), column.dtype), columns)
            return as_tensors(Examples(columns, tf.nest.map_structure(_padded, tables, self._specs.tables)))


def _specs(examples: Examples) -> Examples:
    return tf.nest.map_structure(lambda array: tf.TensorSpec(array.shape, tf.as_dtype(array.dtype)), examples)


def _padded(array: Any, like: tf.TensorSpec) -> Any:
    """Zeros are queries of user 0 and edges from node 0 to node 0, which count for nothing."""
    missing = like.shape[0] - len(array)
    return np.pad(array, [(0, missing)] + [(0, 0)] * (len(array.shape) - 1)) if missing else array
