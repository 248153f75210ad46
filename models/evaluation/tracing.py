"""Tracing a function that is called with the encodings of several views."""

from collections.abc import Callable
from typing import Any

from models.framework import tf
from models.tracing import _table_specs, any_length, as_tensors


def any_view(function: Callable[..., Any]) -> Callable[..., Any]:
    """`any_length`, traced again only for tables of other shapes, such as an encoding with a value for each link."""
    traces: dict[tuple[tf.TensorSpec, ...], Callable[..., Any]] = {}

    def call(tables: Any, *rest: Any) -> Any:
        tables = as_tensors(tables)
        return traces.setdefault(tuple(tf.nest.flatten(_table_specs(tables))), any_length(function))(tables, *rest)

    return call
