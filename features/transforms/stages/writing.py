"""The last step: the manifest and `splits.parquet`, and the records' move from the workspace to the output."""

from collections.abc import Iterator
from hashlib import sha256

import pyarrow as pa

from features import storage
from features.core.dataset import SPLITS
from features.prepared import publishing
from features.prepared.manifest import FORMAT_VERSION, Manifest, digest
from features.prepared.schema import TABLES
from features.transforms.engine.workspace import file_name
from features.transforms.plan import Plan

COUNTS = (
    *("rows_read", "repeated_rows", "rows", "unrated", "untimed", *SPLITS, *(f"{name}_events" for name in SPLITS)),
    *("users", "users_without_rows", "items", "listed_items", "items_without_rows"),
    *("links_read", "self_links", "repeated_links", "untrusted_links", "links", "late_links", "coclicks"),
    *("private", "forgotten_rows", "forgotten_links"),
)
# Settings that only chose the events, splits and links are left out: the plan's `content` covers those themselves.
SHAPING_SETTINGS = ("split_seed", "folds", "tau", "coclick_neighbours", "coclick_history", "edge_features")
SHAPING_FACTS = ("scale", "train_scale", "delta", "event_types", "item_table")


def write(plan: Plan, output: storage.Place) -> Manifest:
    """The caller must have claimed the output."""
    settings = plan.settings.model_dump(mode="json")
    identity = [settings[name] for name in SHAPING_SETTINGS] + [plan.facts[name] for name in SHAPING_FACTS]
    item_table = sha256(plan.workspace.get(file_name("item_table", 0))).hexdigest()
    facts = plan.facts | {
        "fingerprint": digest([FORMAT_VERSION, plan.content, item_table, identity]),
        "settings": settings,
        "counts": {name: plan.counts[name] for name in COUNTS},
        "schema": plan.schema,
    }
    shards = dict.fromkeys(("events", "rows", "users", "links"), len(plan.users))
    shards |= dict.fromkeys(("item_histories", "items", "coclicks"), len(plan.items)) | {"item_table": 1, "private": 1}
    files = {table: [file_name(table, shard) for shard in range(shards[table])] for table in TABLES}
    return publishing.publish(output, facts, files, plan.workspace.get, _splits(plan))


def _splits(plan: Plan) -> Iterator[pa.Table]:
    """Every event under its ids, without the columns that the data does not have."""
    for shard in range(len(plan.users)):
        events, rows = (plan.workspace.read(table, shard) for table in ("user-events", "user-rows"))
        users = plan.workspace.read("user-ids", shard)["id"]
        columns = {"user": users.take(events["user"]), "item": rows["item"].take(events["row"])}
        if list(plan.roles) != [""]:
            columns["event"] = pa.array(list(plan.roles)).take(events["type"])
        for name in ("count", "rating", "timestamp"):
            if plan.counts[f"events_with_{name}"]:
                columns[name] = pa.array(events[name], from_pandas=True)
        yield pa.table(columns | {"split": pa.array(SPLITS).take(events["split"])})
