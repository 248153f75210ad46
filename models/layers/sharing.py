"""Making each op of a traced function once, however often the code asks for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from models.framework import tf

# These have no state, but each stands for something of its own: an input, an order of execution, or a gradient.
DISTINCT = frozenset({"Placeholder", "PlaceholderWithDefault", "Identity", "IdentityN", "NoOp"})
SHARED = frozenset({"Const", "ReadVariableOp"})


@contextmanager
def shared_ops() -> Iterator[None]:
    """In the graph being traced, a stateless op with the type, inputs and attributes of an earlier one is that one.

    The code inside must not assign to a variable, since reads are shared too.
    Much of a list's graph is such repeats, and the time to trace, save and load a graph follows its number of ops.
    TensorFlow has no public hook for this. Its constants and its generated ops all pass through the method below.
    """
    graph, made = tf.compat.v1.get_default_graph(), dict[Any, tf.Operation]()
    create = graph._create_op_internal

    def create_once(kind: str, inputs: list[tf.Tensor], *rest: Any, **options: Any) -> tf.Operation:
        definition = options.get("op_def")
        if kind not in SHARED and (definition is None or definition.is_stateful or kind in DISTINCT):
            return create(kind, inputs, *rest, **options)
        attributes = tuple((name, value.SerializeToString()) for name, value in options["attrs"].items())
        key = kind, tuple(tensor.ref() for tensor in inputs), attributes, tuple(graph._control_dependencies_stack)
        if key not in made:
            made[key] = create(kind, inputs, *rest, **options)
        return made[key]

    graph._create_op_internal = create_once
    try:
        yield
    finally:
        del graph._create_op_internal
