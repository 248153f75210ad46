"""The tables of prepared data, and the type and shape of each column. The manifest holds this as `schema`."""

from collections.abc import Sequence
from typing import TypedDict


class Column(TypedDict):
    dtype: str  # "string", or a name that NumPy and TensorFlow share
    shape: list[int | None]  # of one row: [] for one value, [V] for one a view, [None] for a list of any length


TableSchema = dict[str, Column]

TABLES = ("events", "rows", "item_histories", "users", "items", "item_table", "links", "coclicks", "private")


def one(dtype: str) -> Column:
    return {"dtype": dtype, "shape": []}


ITEM_COLUMNS: dict[str, Column] = {
    "category": one("string"),
    "list": {"dtype": "string", "shape": [None]},
    "number": one("float64"),
    "boolean": one("int8"),
}


def schema_of(folds: int, edge_features: int, item_types: Sequence[str]) -> dict[str, TableSchema]:
    def by_view(dtype: str) -> Column:
        return {"dtype": dtype, "shape": [folds + 2]}

    number, small, real = one("int32"), one("int8"), one("float64")
    interaction = {"user": number, "item": number, "timestamp": real, "rating": real, "split": small}
    nodes = {"id": one("string"), "count": by_view("int32"), "mean": by_view("float32")}
    return {
        "events": interaction | {"type": small, "count": one("float32"), "row": number, "sequence": number},
        "rows": interaction
        | {"rated_at": real, "role": small, "fold": small}
        | {"user_bucket": by_view("int8"), "item_bucket": by_view("int8")},
        "item_histories": {"row": number},
        "users": nodes,
        "items": nodes,
        "item_table": {"id": one("string"), "name": one("string")}
        | {f"column_{index}": ITEM_COLUMNS[kind] for index, kind in enumerate(item_types)},
        "links": {"user": number, "friend": number, "weight": one("float32"), "timestamp": real, "late": one("bool")}
        | {"reciprocal": by_view("bool"), "strength": by_view("int32")}
        | {f"extra_{index}": one("float32") for index in range(edge_features)},
        "coclicks": {"item": number, "other": number, "count": by_view("int32")},
        "private": {"id": one("string")},
    }
