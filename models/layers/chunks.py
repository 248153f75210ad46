"""Running a function over a large batch a chunk at a time, in bounded memory."""

from collections.abc import Callable
from typing import Any

from models.framework import tf
from models.layers.sharing import shared_ops
from models.tracing import traced


def in_chunks(function: Callable[..., Any], size: int | tf.Tensor, *inputs: tf.Tensor) -> Any:
    """Apply `function` to `size` rows of `inputs` at a time, and join its outputs along their first axis.

    `function` never gets an empty chunk: for an empty batch it gets a row of zeros, and its answer is dropped.
    """
    blank = tf.cast(tf.shape(inputs[0])[0] == 0, tf.int32)
    inputs = tuple(tf.pad(rows, [[0, blank], *[[0, 0]] * (rows.shape.rank - 1)]) for rows in inputs)
    chunks = (tf.shape(inputs[0])[0] + size - 1) // size
    size = tf.convert_to_tensor(size)

    def body(start: tf.Tensor, size: tf.Tensor, *whole: tf.Tensor) -> Any:
        with shared_ops():
            return function(*(rows[start : start + size] for rows in whole))

    concrete = traced(body).get_concrete_function(size, size, *inputs)
    shape = concrete.structured_outputs
    empty = [
        tf.TensorArray(output.dtype, chunks, infer_shape=False, element_shape=[None, *output.shape[1:]])
        for output in tf.nest.flatten(shape)
    ]

    def step(chunk: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple[tf.Tensor, list[tf.TensorArray]]:
        outputs = tf.nest.flatten(concrete(chunk * size, size, *inputs))
        return chunk + 1, [array.write(chunk, output) for array, output in zip(arrays, outputs, strict=True)]

    _, arrays = tf.while_loop(lambda chunk, _: chunk < chunks, step, (0, empty), parallel_iterations=2)
    joined = (array.concat() for array in arrays)
    return tf.nest.pack_sequence_as(shape, [output[: tf.shape(output)[0] * (1 - blank)] for output in joined])
