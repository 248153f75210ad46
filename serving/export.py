"""Writing a model as two SavedModels: one that scores and lists, and one that explains."""

import inspect
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from features.core.errors import PublishRefused
from models.data.view import View
from models.framework import tf
from models.recommender import Recommender
from models.tracing import traced
from serving.loading import FORMAT, METADATA, Export
from serving.signatures.anonymous import Anonymous
from serving.signatures.explain import Explainer
from serving.signatures.personal import Personal
from serving.signatures.served import Served
from serving.warmup import read_warmup, write_warmup

INPUTS = {
    **{name: tf.TensorSpec([None], tf.string, name) for name in ("user", "item")},
    **{name: tf.TensorSpec([None, None], tf.string, name) for name in ("items", "exclude", "history", "friends")},
    "k": tf.TensorSpec([None], tf.int32, "k"),
}


def write_export(
    model: Recommender,
    view: View,
    catalogue: pd.DataFrame | None,
    metadata: dict[str, Any],
    scoring: Path,
    explaining: Path,
) -> None:
    """Write and check both SavedModels of `model` as it stands in `view`. `catalogue` has `item` and perhaps `name`."""
    served = Served(model, view, None if catalogue is None else catalogue["item"].to_numpy(object))
    metadata = {"format": FORMAT, **metadata, "scale": None if model.ranking else served.scale}
    explain = _signature(Explainer(served).explain)
    _save(served, {"explain": explain, "serving_default": explain}, [], metadata, explaining)
    if catalogue is not None and "name" in catalogue:
        catalogue[["item", "name"]].to_parquet(explaining / METADATA.with_name("catalogue.parquet"), index=False)
    with ThreadPoolExecutor(1) as beside:  # tracing holds one core only
        checked = beside.submit(check_export, explaining)
        _write_scoring(served, metadata, scoring)
        checked.result()
    check_export(scoring)


def _write_scoring(served: Served, metadata: dict[str, Any], path: Path) -> None:
    personal, anonymous = Personal(served), Anonymous(served)
    methods = personal.serving_default, personal.recommend, personal.rank, anonymous.recommend_new, anonymous.similar
    _save(served, {method.__name__: _signature(method) for method in methods}, anonymous.index.weights, metadata, path)
    users = pd.DataFrame({"user": served.problem.dataset.users.ids[1:]})
    users.to_parquet(path / METADATA.with_name("users.parquet"))


def check_export(path: Path) -> None:
    """Load an export as a server would, and have it answer its own warm-up requests."""
    try:
        export = Export(path, optimised=False)
        with ThreadPoolExecutor() as threads:
            answers = list(threads.map(lambda request: export(request[0], **request[1]), read_warmup(path)))
    except Exception as error:
        raise PublishRefused(f"the new export does not load and answer, so it was not published: {error}") from error
    if not all(
        np.isfinite(output).all() for answer in answers for output in answer.values() if output.dtype.kind == "f"
    ):
        raise PublishRefused("the new export gives scores that are not finite, so it was not published")


def _signature(method: Callable[..., dict[str, tf.Tensor]]) -> Any:
    return traced(method).get_concrete_function(*(INPUTS[name] for name in inspect.signature(method).parameters))


def _save(
    served: Served, signatures: dict[str, Any], others: list[tf.Variable], metadata: dict[str, Any], path: Path
) -> None:
    """Only what the signatures read is tracked: no Keras layer, and no table that training alone needs."""
    captured = {id(handle) for signature in signatures.values() for handle in signature.captured_inputs}
    stored = [served.model.weights, served.nodes.variables, served.tables.variables, others]
    root = tf.Module()
    root.arrays = [variable for variable in tf.nest.flatten(stored) if id(variable.handle) in captured]
    root.lookups = [served.user_lookup, served.item_lookup]
    tf.saved_model.save(root, str(path), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False))

    dataset = served.problem.dataset
    user, item = (np.array([nodes.ids[1].encode()], object) for nodes in (dataset.users, dataset.items))
    example = {"user": user, "item": item, "friends": user[None], "k": np.array([10], np.int32)}
    requests = {
        name: {spec.name: example.get(spec.name, item[None]) for spec in signature.structured_input_signature[0]}
        for name, signature in signatures.items()
    }
    write_warmup(path, metadata["model"], requests)
    (path / METADATA).write_text(json.dumps(metadata, indent=2, allow_nan=False), encoding="utf-8")
