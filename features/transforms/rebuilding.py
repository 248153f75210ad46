"""Prepared data as the source of other prepared data."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from features.core.errors import KithError
from features.prepared import items, migration
from features.prepared.loading import read_tables
from features.prepared.manifest import Manifest
from features.prepared.records import Block, to_table
from features.storage import Place
from features.transforms.engine import blocks
from features.transforms.engine.options import pipeline_options
from features.transforms.job import prepare
from features.transforms.rewiring import rewire
from features.transforms.settings import BLOCK_ROWS, SPLIT_SETTINGS, DataSettings, GraphChoice
from features.transforms.stages.staging import Source


def rebuild_from(
    source: Place,
    output: Place,
    graph: GraphChoice,
    seed: int,
    beam_options: Sequence[str],
    changes: dict[str, Any],
    cuts: Sequence[float] = (),
) -> Manifest:
    """See `rebuild`. `cuts` replace the split: they are the times at which validation and each test window begin."""
    if graph not in get_args(GraphChoice):
        raise KithError(f"graph must be one of {', '.join(get_args(GraphChoice))}, not {graph!r}")
    options = pipeline_options(beam_options)  # first, as the source may be remote
    manifest, tables = read_tables(source)
    before = DataSettings(**manifest["settings"])
    settings = DataSettings.checked(**before.model_dump() | changes)
    if (before.mutual and not settings.mutual) or not set(settings.edge_features) <= set(before.edge_features):
        raise KithError(f"{source} does not hold the links that these settings need; run `kith preprocess` with them")
    keep_split = all(getattr(settings, name) == getattr(before, name) for name in SPLIT_SETTINGS)

    users, links = tables["users"]["id"], tables["links"]
    given = {"users": {"user": users}, "rows": _events(manifest, tables, keep_split)}
    if cuts:
        given["rows"]["split"] = sum(given["rows"]["timestamp"] >= start for start in cuts[:2])
    if graph != "none" and len(links["user"]):
        friend = rewire(links["user"], links["friend"], links["late"], seed) if graph == "shuffled" else links["friend"]
        given["links"] = {name: links[f"extra_{at}"] for at, name in enumerate(before.edge_features)} | {
            "user": users.take(links["user"] - 1),
            "friend": users.take(friend - 1),
            "weight": links["weight"],
            "timestamp": links["timestamp"],
        }
    sources = [_source(table, f"{source} ({table})", block) for table, block in given.items()]
    origin = manifest["source"] | ({} if graph == "real" else {"graph": graph})
    origin |= {"test_windows": list(cuts[1:])} if cuts else {}
    item_table = items.from_stored(tables["item_table"], manifest["item_table"])
    return prepare(
        sources, output, settings, origin, options, BLOCK_ROWS, manifest, item_table, tables["private"]["id"]
    )


def _events(manifest: Manifest, tables: dict[str, Block], keep_split: bool) -> Block:
    """The events under their ids, and with equal times in the order in which they were first read."""
    events = tables["events"]
    if manifest["format_version"] == 1:
        events = blocks.concat([migration.first_events(tables["rows"]), events])
    events = blocks.take(events, np.lexsort((events["sequence"], events["user"])))
    return {
        "user": tables["users"]["id"].take(events["user"] - 1),
        "item": tables["items"]["id"].take(events["item"] - 1),
        "event": pa.array([each["name"] for each in manifest["event_types"]]).take(events["type"]),
        **{name: events[name] for name in ("rating", "timestamp", "count", *(["split"] if keep_split else []))},
    }


def _source(table: str, name: str, block: Block) -> Source:
    whole: pa.Table = to_table(block | {"line": np.arange(1, len(block["user"]) + 1)})
    parts = [whole.slice(start, BLOCK_ROWS) for start in range(0, len(whole), BLOCK_ROWS)]
    return Source(table, name, parts.copy, in_memory=True)
