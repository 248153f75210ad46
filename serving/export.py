"""Writing a model as two SavedModels: one that scores and lists, and one that explains."""

import copy
import gc
import json
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from features.core.atomic import PARTIAL
from features.core.dataset import EVIDENCE
from features.core.errors import PublishRefused
from kith.feed import to_arrays
from kith.requests import FeedChecker
from kith.versions import USER_IDS
from models.data.sizes import is_large
from models.data.threads import release_memory
from models.data.view import View
from models.framework import tf
from models.recommender import Recommender
from serving.catalogue_file import CATALOGUE, table_facts, write_names
from serving.loading import FORMAT, METADATA, Export
from serving.signatures.explain import Explainer
from serving.signatures.feed import Feed
from serving.signatures.inputs import signature
from serving.signatures.pairs import Pairs
from serving.signatures.reasons import FeedWithReasons
from serving.signatures.related import Related
from serving.signatures.served import Served
from serving.warmup import read_warmup, write_warmup

SAME_PATHS = ("recommend", "recommend_new", "rank")  # as `feed` and `serving_default`; each takes a second to check


def write_export(
    model: Recommender,
    view: View,
    catalogue: pd.DataFrame | None,
    metadata: dict[str, Any],
    scoring: Path,
    explaining: Path,
) -> None:
    """Write and check both SavedModels of `model` as it stands in `view`. `catalogue` has `item` and perhaps `name`."""
    with ThreadPoolExecutor(1) as beside:  # tracing holds one core only
        large, checks = is_large(len(view.rows)), []
        for written in _written(model, view, catalogue, metadata, scoring, explaining):
            checks += [] if large else [beside.submit(check_export, written)]
        for check in checks:
            check.result()
    if large:  # a check loads every table again, so they first leave the memory
        for written in (explaining, scoring):
            gc.collect()
            release_memory()
            check_export(written)


def _written(
    model: Recommender,
    view: View,
    catalogue: pd.DataFrame | None,
    metadata: dict[str, Any],
    scoring: Path,
    explaining: Path,
) -> Iterator[Path]:
    """Each of the two, once it is written."""
    dataset, allowed = view.dataset, None if catalogue is None else catalogue["item"].to_numpy(object)
    metadata = {"format": FORMAT, **metadata, "event_types": [name for name in dataset.event_types.names if name]}
    metadata |= {"skipped_columns": dataset.manifest["source"].get("skipped_columns", []), "data_end": view.end or None}
    # Scratch files lie beside the drafts and are named like them, so the next job removes what a killed one left.
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=scoring.parent) as scratch:
        served = Served(model, copy.copy(view), allowed, Path(scratch, CATALOGUE.name))  # the copy's tables go with it
        metadata["scale"] = served.scorer.scale if model.problem.task.predicts_ratings else None
        metadata |= table_facts(dataset.item_table, served.item_users)
        feed = Feed(served)
        _write_explaining(served, feed, metadata, explaining)
        write_names(explaining, catalogue, pd.DataFrame({"item": dataset.items.ids, "name": dataset.item_table.names}))
        yield explaining
        release_memory()
        _write_scoring(served, feed, metadata, scoring)
        served.store.free()
    yield scoring


def _write_explaining(served: Served, feed: Feed, metadata: dict[str, Any], path: Path) -> None:
    explain, reasons = signature(Explainer(served).explain), signature(FeedWithReasons(served, feed).reasons)
    _save(served, {"explain": explain, "serving_default": explain, "reasons": reasons}, metadata, path)
    view, trust = served.view, served.view.trust()
    sizes = {"friends": np.diff(trust.indptr), "linked": np.diff((trust + trust.T).indptr)}
    sizes |= {"items": view.count("users", view.problem.task.history_roles(view) <= EVIDENCE).astype(np.int64)}
    pd.DataFrame({"user": view.dataset.users.ids} | sizes)[1:].to_parquet(path / USER_IDS, index=False)


def _write_scoring(served: Served, feed: Feed, metadata: dict[str, Any], path: Path) -> None:
    pairs, related = Pairs(served), Related(served)
    methods: list[Any] = [pairs.serving_default, pairs.rank, feed.feed, feed.recommend, feed.recommend_new]
    methods += [related.similar, related.people, related.audience]
    _save(served, {method.__name__: signature(method) for method in methods}, metadata, path)
    users = pd.DataFrame({"user": served.problem.dataset.users.ids[1:]})
    users.to_parquet(path / USER_IDS)


def check_export(path: Path) -> None:
    """Load an export as a server would, and have it answer its own warm-up requests."""
    try:
        export = Export(path, small_calls=True)
        repeats = ("serving_default",) if "explain" in export.signatures else SAME_PATHS
        requests = [request for request in read_warmup(path) if request[0] not in repeats]
        with ThreadPoolExecutor() as threads:
            answers = list(threads.map(lambda request: export.run(*request), requests))
    except Exception as error:
        raise PublishRefused(f"the new export does not load and answer, so it was not published: {error}") from error
    if not all(
        np.isfinite(output).all() for answer in answers for output in answer.values() if output.dtype.kind == "f"
    ):
        raise PublishRefused("the new export gives scores that are not finite, so it was not published")


def _save(served: Served, signatures: dict[str, Any], metadata: dict[str, Any], path: Path) -> None:
    """Only what the signatures read is tracked: no Keras layer, and no table that training alone needs."""
    captured = {id(handle) for function in signatures.values() for handle in function.captured_inputs}
    stored = [served.model.weights, served.store.variables]
    root = tf.Module()
    root.arrays = [variable for variable in tf.nest.flatten(stored) if id(variable.handle) in captured]
    root.users, root.catalogue = served.user_lookup, served.loaded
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
