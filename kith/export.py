"""Loading an export, with the session loader that TF Serving uses."""

import re
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from kith import feed
from kith.backend import tf
from kith.errors import BadRequest, KithError
from kith.feed import Arrays
from kith.requests import FEED, FeedRequest
from kith.versions import read_metadata

# isort: split
from tensorflow.core.protobuf import config_pb2
from tensorflow.core.protobuf.rewriter_config_pb2 import RewriterConfig


class LoadedExport:
    """One loaded version. Calls are thread-safe.

    Args:
        small_calls: Run a call's ops in the caller's thread, one after the other. A list is thousands of tiny ops, so
            on a CPU that saves a third of its work, but only several callers at once keep all cores busy.
    """

    def __init__(self, path: Path, small_calls: bool = False) -> None:
        self.path = path
        self.metadata = read_metadata(path)
        config = config_pb2.ConfigProto(allow_soft_placement=True)
        config.gpu_options.allow_growth = True
        if not tf.config.get_visible_devices("GPU"):  # a session would otherwise take a GPU that was turned down
            config.device_count["GPU"] = 0
            if small_calls:
                config.experimental.executor_type, config.inter_op_parallelism_threads = "SINGLE_THREADED_EXECUTOR", -1
                config.intra_op_parallelism_threads = 1
        # Each signature's graph is optimised at its first call. The other passes double that wait, and gain nothing.
        config.graph_options.rewrite_options.optimizers.extend(["pruning", "function", "dependency"])
        config.graph_options.rewrite_options.meta_optimizer_iterations = RewriterConfig.ONE
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        try:
            with self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(path))
        except (OSError, RuntimeError, ValueError, DecodeError, tf.errors.OpError) as error:
            raise KithError(f"{path} is damaged and does not load: {str(error).splitlines()[0]}") from error
        self.signatures = {name: spec for name, spec in graph.signature_def.items() if not name.startswith("__")}
        self._prepared: dict[str, Callable[[dict[str, Any]], Arrays]] = {}
        self._preparing = {name: threading.Lock() for name in self.signatures}  # it takes seconds

    def feed(self, requests: Sequence[FeedRequest], signature: str = FEED) -> Arrays:
        """Answer checked requests. Raises `BadRequest`, with the row, for one that the graph refuses."""
        return feed.answer(partial(self.answer, signature), requests)

    def answer(self, signature: str, inputs: dict[str, Any]) -> Arrays:
        """`run`, with the graph's refusal put into words as a `BadRequest`."""
        try:
            return self.run(signature, inputs)
        except tf.errors.InvalidArgumentError as error:
            raise BadRequest(f"the model refused the request: {_cause(error.message)}") from None

    def run(self, signature: str, inputs: dict[str, Any]) -> Arrays:
        """Run a signature as TF Serving does: on every one of its inputs, padded, with only the graph's own checks."""
        with self._preparing[signature]:
            if signature not in self._prepared:
                self._prepared[signature] = self._prepare(self.signatures[signature])
        return self._prepared[signature](inputs)

    def _prepare(self, spec: Any) -> Callable[[dict[str, Any]], Arrays]:
        dtypes = {name: tf.as_dtype(tensor.dtype).as_numpy_dtype for name, tensor in spec.inputs.items()}
        outputs = sorted(spec.outputs)
        # `Session.run`, and `make_callable` once it has feeds, resolve every tensor's name again on each call.
        run = self._session._make_callable_from_options(
            config_pb2.CallableOptions(
                feed=[spec.inputs[name].name for name in dtypes], fetch=[spec.outputs[name].name for name in outputs]
            )
        )

        def call(inputs: dict[str, Any]) -> Arrays:
            if inputs.keys() != dtypes.keys():
                raise TypeError(f"the signature takes {sorted(dtypes)}, not {sorted(inputs)}")
            results = run(*(np.asarray(inputs[name], dtype) for name, dtype in dtypes.items()))
            return dict(zip(outputs, results, strict=True))

        return call


def _cause(message: str) -> str:
    """TensorFlow puts the cause last, after the stack of the code that built the graph and before the node's name."""
    cause = message.split("\n\t [[")[0].strip().rpartition("\n")[2]
    asserted = re.search(r"assertion failed: \[(.*)\]$", cause)
    if not asserted:
        return cause
    # An assertion's text is escaped as in C: quotes, and each byte that is not ASCII.
    raw = asserted[1].replace("] [", " ").encode().decode("unicode_escape").encode("latin-1")
    return raw.decode(errors="replace")
