"""Turning Python functions into graphs. Tracing takes seconds, so nothing is traced twice."""

from collections.abc import Callable
from typing import Any

from models.framework import tf


def traced(function: Any, compiled: bool = False) -> Any:
    """`tf.function` without AutoGraph, which nothing here needs and which would double the time to trace."""
    return tf.function(tf.autograph.experimental.do_not_convert(function), jit_compile=compiled, autograph=False)


def any_length(function: Callable[..., Any]) -> Callable[..., Any]:
    """Trace `function(tables, *rest)` once, for any length of `rest`, and of graphs and other tuples in `tables`."""
    concrete: list[Any] = []

    def call(tables: Any, *rest: Any) -> Any:
        inputs = as_tensors((tables, *rest))
        if not concrete:
            specs = {name: _specs(table, free=isinstance(table, tuple)) for name, table in inputs[0].items()}
            concrete.append(traced(function).get_concrete_function(specs, *_specs(inputs[1:], free=True)))
        return concrete[0](*inputs)

    return call


def as_tensors(arrays: Any) -> Any:
    return tf.nest.map_structure(tf.convert_to_tensor, arrays)


def _specs(tensors: Any, free: bool) -> Any:
    return tf.nest.map_structure(lambda t: tf.TensorSpec([None, *t.shape[1:]] if free else t.shape, t.dtype), tensors)
