"""The gradient of one large batch, in the memory of a small one.

Encoding costs the whole graph, so a batch grows with the data. Its examples then go through the model a slice at a
time, which keeps them in a CPU's cache, and their summed gradient goes back through the encoding once.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from models.framework import tf
from models.layers.noise import Noise
from models.tracing import traced

Tables = Mapping[str, Any]
Losses = Callable[[Tables, Tables, Noise], tuple[tf.Tensor, tf.Tensor]]


def summed_losses(
    losses: Losses, nodes: Tables, sources: dict[str, Any], batch: Tables, most: int
) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
    """The batch's reported loss, and its objective's slope in each of the `sources` that it depends on."""
    size = batch["share"].shape[0]
    slices = math.ceil(size / most)
    rows = math.ceil(size / slices)
    columns = {name: column for name, column in batch.items() if name != "seeds"}

    def one(index: tf.Tensor) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        positions = index * rows + tf.range(rows)
        examples = {name: tf.gather(column, positions % size) for name, column in columns.items()}
        examples["share"] *= tf.cast(positions < size, tf.float32)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            noise = Noise(batch["seeds"] + tf.stack([(index + 1) * 4096, 0]))
            reported, minimised = (tf.reduce_sum(loss * examples["share"]) for loss in losses(nodes, examples, noise))
        slopes = tape.gradient(minimised, sources)
        return reported, {name: slope for name, slope in slopes.items() if slope is not None}

    if slices == 1:
        loss, slopes = one(tf.constant(0))
        return loss, {name: tf.convert_to_tensor(slope) for name, slope in slopes.items()}
    concrete = traced(one).get_concrete_function(tf.TensorSpec([], tf.int32))

    def add(index: tf.Tensor, loss: tf.Tensor, totals: dict[str, tf.Tensor]) -> Any:
        more, slopes = concrete(index)
        return index + 1, loss + more, {name: _added(total, slopes[name]) for name, total in totals.items()}

    zeros = {name: tf.zeros(sources[name].shape) for name in concrete.structured_outputs[1]}
    return tf.while_loop(lambda index, *_: index < slices, add, (0, 0.0, zeros))[1:]


def _added(total: tf.Tensor, slope: tf.Tensor | tf.IndexedSlices) -> tf.Tensor:
    if isinstance(slope, tf.IndexedSlices):  # a slice touches few rows of a table
        return tf.tensor_scatter_nd_add(total, slope.indices[:, None], slope.values)
    return total + slope
