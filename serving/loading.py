"""Finding and loading exports, with the session loader that TF Serving uses."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from features import storage
from features.core.errors import KithError
from models.backend import tf
from serving import feed
from serving.requests import FEED, Arrays, BadRequest, FeedChecker, FeedRequest, by_row

# isort: split
from tensorflow.core.protobuf import config_pb2
from tensorflow.core.protobuf.rewriter_config_pb2 import RewriterConfig

FORMAT = 2
METADATA = Path("assets.extra", "kith.json")


def versions(base: Path) -> list[int]:
    """The version numbers under a model base path, oldest first."""
    return sorted(int(entry.name) for entry in base.glob("[0-9]*") if entry.name.isdecimal() and entry.is_dir())


def read_metadata(path: Path) -> dict[str, Any]:
    try:
        metadata = json.loads((path / METADATA).read_text(encoding="utf-8"))
        newer = metadata["format"] > FORMAT
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise KithError(f"{path} is damaged or is not a Kith export: {error}") from error
    if newer:
        raise KithError(f"{path} has export format {metadata['format']}, newer than this Kith reads; upgrade Kith")
    return metadata


class Export:
    """One loaded version. Calls are thread-safe."""

    def __init__(self, path: str | Path, optimised: bool = True) -> None:
        """`optimised=False` loads sooner, with one pass over each signature's graph, for only a few calls."""
        self.path = path = storage.local(path, "an export")
        self.metadata = read_metadata(path)
        config = config_pb2.ConfigProto(allow_soft_placement=True)
        if not tf.config.get_visible_devices("GPU"):  # a session would otherwise take a GPU that was turned down
            config.device_count["GPU"] = 0
        if not optimised:  # with no pass at all, TensorFlow optimises each inner function instead, and warns
            config.graph_options.rewrite_options.meta_optimizer_iterations = RewriterConfig.ONE
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        try:
            with self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(path))
        except (OSError, RuntimeError, ValueError, DecodeError, tf.errors.OpError) as error:
            raise KithError(f"{path} is damaged and does not load: {str(error).splitlines()[0]}") from error
        self.signatures = {name: spec for name, spec in graph.signature_def.items() if not name.startswith("__")}
        self._prepared: dict[str, Callable[[dict[str, Any]], Arrays]] = {}

    @classmethod
    def newest(cls, base: str | Path) -> "Export":
        """Load the highest version under a model base path, such as `RUN/export`."""
        base = storage.local(base, "a model base path")
        found = versions(base)
        if not found:
            raise KithError(f"{base} holds no export; `python -m pipeline.train` writes one")
        return cls(Path(base, str(found[-1])))

    def __call__(self, signature: str, **inputs: Any) -> Arrays:
        """Run a signature. Each input has one entry a row. Text goes in as `str` or `bytes`, and comes out as `bytes`.

        For `feed`, inputs may be left out, lists may differ in length, and a refusal is a `KithError`.
        """
        if signature == FEED:
            return self.feed(FeedChecker(self.metadata, numbers=True).rows(by_row(inputs)))
        return self.run(signature, inputs)

    def feed(self, requests: Sequence[FeedRequest]) -> Arrays:
        """Answer checked requests. Raises `BadRequest`, with the row, for one that the graph refuses."""
        return feed.answer(partial(self.answer, FEED), requests)

    def answer(self, signature: str, inputs: Arrays) -> Arrays:
        """`run`, with the graph's refusal put into words as a `BadRequest`."""
        try:
            return self.run(signature, inputs)
        except tf.errors.InvalidArgumentError as error:
            raise BadRequest(f"the model refused the request: {_cause(error.message)}") from None

    def run(self, signature: str, inputs: dict[str, Any]) -> Arrays:
        """Run a signature as TF Serving does: on every one of its inputs, padded, with only the graph's own checks."""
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
    return asserted[1].replace("] [", " ") if asserted else cause
