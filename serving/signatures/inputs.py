"""The signatures' inputs, and what the graph asserts of them. TF Serving checks only their types and ranks."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from features.core.limits import MAX_K, MAX_LIST
from kith.requests import MAX_SECONDS, FeedRequest
from models.framework import tf
from models.layers.checks import require
from models.layers.sharing import shared_ops
from models.tracing import traced

LISTS = ("items", "exclude", "history", "friends", "events", "where")
INPUTS = {
    **{name: tf.TensorSpec([None], tf.string, name) for name in ("user", "item")},
    **{name: tf.TensorSpec([None, None], tf.string, name) for name in LISTS},
    "times": tf.TensorSpec([None, None], tf.float64, "times"),
    "now": tf.TensorSpec([None], tf.float64, "now"),
    "k": tf.TensorSpec([None], tf.int32, "k"),
    "repeats": tf.TensorSpec([None], tf.bool, "repeats"),
    "diversity": tf.TensorSpec([None], tf.float32, "diversity"),
}


def signature(method: Callable[..., dict[str, tf.Tensor]]) -> Any:
    """Trace a method whose parameters are named as in `INPUTS`; `**fields` stands for those of a feed request.

    It runs only on inputs that pass the assertions.
    """
    names = list(inspect.signature(method).parameters)
    names = list(FeedRequest._fields) if names == ["fields"] else names

    def checked(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        inputs = dict(zip(names, tensors, strict=True))
        with shared_ops(), tf.control_dependencies([require(*rule) for rule in _rules(inputs)]):
            return method(**{name: tf.identity(tensor) for name, tensor in inputs.items()})

    return traced(checked).get_concrete_function(*(INPUTS[name] for name in names))


def _rules(inputs: dict[str, tf.Tensor]) -> Iterator[tuple[tf.Tensor, str]]:
    rows = tf.stack([tf.shape(tensor)[0] for tensor in inputs.values()])
    yield rows == rows[0], f"the inputs {', '.join(inputs)} must have the same number of rows"
    for name, tensor in inputs.items():
        if tensor.shape.rank == 2:
            yield tf.shape(tensor)[1] <= MAX_LIST, f"`{name}` may hold at most {MAX_LIST} entries a row"
        if name in ("times", "events"):
            width = tf.shape(tensor)[1]
            yield (width == 0) | (width == tf.shape(inputs["history"])[1]), f"`{name}` must be empty or match `history`"
        if name in ("times", "now"):
            yield tensor < MAX_SECONDS, f"`{name}` takes seconds since 1970"
    if "k" in inputs:
        yield (inputs["k"] >= 0) & (inputs["k"] <= MAX_K), f"k must be at most {MAX_K}, and not negative"
    if "diversity" in inputs:
        yield (inputs["diversity"] >= 0) & (inputs["diversity"] <= 1), "`diversity` must be from 0 to 1"
