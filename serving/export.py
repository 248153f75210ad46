"""Writing a model as two SavedModels: one that scores and lists, and one that explains."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import Dataset
from features.core.errors import PublishRefused
from kith.feed import to_arrays
from kith.requests import FeedChecker
from models.data.view import View
from models.framework import tf
from models.recommender import Recommender
from serving.loading import FORMAT, METADATA, Export
from serving.signatures.explain import Explainer
from serving.signatures.feed import Feed
from serving.signatures.inputs import signature
from serving.signatures.pairs import Pairs
from serving.signatures.served import Served
from serving.signatures.similar import Similar
from serving.warmup import read_warmup, write_warmup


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
    dataset = view.dataset
    metadata = {"format": FORMAT, **metadata, "event_types": [name for name in dataset.event_types.names if name]}
    metadata["scale"] = served.scorer.scale if model.problem.task.predicts_ratings else None
    explain = signature(Explainer(served).explain)
    _save(served, {"explain": explain, "serving_default": explain}, [], metadata, explaining)
    if len(names := _item_names(dataset, catalogue)):
        names.to_parquet(explaining / METADATA.with_name("catalogue.parquet"), index=False)
    with ThreadPoolExecutor(1) as beside:  # tracing holds one core only
        checked = beside.submit(check_export, explaining)
        _write_scoring(served, metadata, scoring)
        checked.result()
    check_export(scoring)


def _item_names(dataset: Dataset, catalogue: pd.DataFrame | None) -> pd.DataFrame:
    """The catalogue's names, and the item table's for the other items."""
    names = pd.DataFrame({"item": dataset.items.ids, "name": dataset.item_table.names})
    if catalogue is not None and "name" in catalogue:
        names = pd.concat([catalogue[["item", "name"]], names])
    return names[names["name"].fillna("") != ""].drop_duplicates("item").astype(str)


def _write_scoring(served: Served, metadata: dict[str, Any], path: Path) -> None:
    pairs, feed, similar = Pairs(served), Feed(served), Similar(served)
    methods = pairs.serving_default, pairs.rank, feed.feed, feed.recommend, feed.recommend_new, similar.similar
    _save(served, {method.__name__: signature(method) for method in methods}, similar.index.weights, metadata, path)
    users = pd.DataFrame({"user": served.problem.dataset.users.ids[1:]})
    users.to_parquet(path / METADATA.with_name("users.parquet"))


def check_export(path: Path) -> None:
    """Load an export as a server would, and have it answer its own warm-up requests."""
    try:
        export = Export(path, optimised=False)
        with ThreadPoolExecutor() as threads:
            answers = list(threads.map(lambda request: export.run(*request), read_warmup(path)))
    except Exception as error:
        raise PublishRefused(f"the new export does not load and answer, so it was not published: {error}") from error
    if not all(
        np.isfinite(output).all() for answer in answers for output in answer.values() if output.dtype.kind == "f"
    ):
        raise PublishRefused("the new export gives scores that are not finite, so it was not published")


def _save(
    served: Served, signatures: dict[str, Any], others: list[tf.Variable], metadata: dict[str, Any], path: Path
) -> None:
    """Only what the signatures read is tracked: no Keras layer, and no table that training alone needs."""
    captured = {id(handle) for function in signatures.values() for handle in function.captured_inputs}
    stored = [served.model.weights, served.store.variables, others]
    root = tf.Module()
    root.arrays = [variable for variable in tf.nest.flatten(stored) if id(variable.handle) in captured]
    root.lookups = [served.user_lookup, served.item_lookup]
    tf.saved_model.save(root, str(path), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False))

    user, item = (nodes.ids[1] for nodes in (served.problem.dataset.users, served.problem.dataset.items))
    asked = {"user": user, "history": [item], "friends": [user], "exclude": [item], "k": 10}
    example = to_arrays([FeedChecker(metadata, numbers=False).check(asked)])
    example |= {"item": example["history"][0], "items": example["history"]}
    requests = {
        name: {spec.name: example[spec.name] for spec in function.structured_input_signature[0]}
        for name, function in signatures.items()
    }
    write_warmup(path, metadata["model"], requests)
    (path / METADATA).write_text(json.dumps(metadata, indent=2, allow_nan=False), encoding="utf-8")
