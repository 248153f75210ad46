"""Turning Python functions into graphs. Tracing takes seconds, so nothing is traced twice."""

from collections.abc import Callable
from typing import Any, NamedTuple

from features.core.graph import Bundles, Graph
from models.framework import tf

# Nothing here needs AutoGraph, which would double the time to trace.
without_autograph = tf.autograph.experimental.do_not_convert


class AnyLength(NamedTuple):
    """A table whose length differs between views, as that of a graph's arrays does."""

    values: Any


def traced(function: Any, compiled: bool = False) -> Any:
    """`tf.function` without AutoGraph."""
    return tf.function(without_autograph(function), jit_compile=compiled, autograph=False)


def any_length(function: Callable[..., Any]) -> Callable[..., Any]:
    """Trace `function(tables, *rest)` once, for any length of the arrays in `rest` and of the graphs in `tables`.

    It is traced again only if one of the other tables changes its shape.
    """
    traces: dict[tuple[tf.TensorSpec, ...], Any] = {}

    def call(tables: Any, *rest: Any) -> Any:
        tables, rest = as_tensors((tables, rest))
        specs = _table_specs(tables), *free_specs(rest)
        if (key := tuple(tf.nest.flatten(specs))) not in traces:
            traces[key] = traced(function).get_concrete_function(*specs)
        return traces[key](tables, *rest)

    return call


def as_tensors(arrays: Any) -> Any:
    return tf.nest.map_structure(_as_tensor, arrays)


def _as_tensor(array: Any) -> tf.Tensor:
    tensor = tf.convert_to_tensor(array)
    if tensor is not array and tf.executing_eagerly():
        tf.constant(())  # TensorFlow holds on to a second copy of the array until it next frees any tensor
    return tensor


def free_specs(tensors: Any) -> Any:
    """The tensors' types and shapes, with the first dimension left open."""
    return tf.nest.map_structure(lambda tensor: tf.TensorSpec([None, *tensor.shape[1:]], tensor.dtype), tensors)


def _table_specs(tables: Any) -> Any:
    if isinstance(tables, Graph | Bundles | AnyLength):
        return free_specs(tables)
    if isinstance(tables, dict):
        return {name: _table_specs(table) for name, table in tables.items()}
    if isinstance(tables, tuple):
        specs = [_table_specs(table) for table in tables]
        return type(tables)(*specs) if hasattr(tables, "_fields") else tuple(specs)
    return tf.TensorSpec.from_tensor(tables)
