"""Prepared data's `splits.parquet` has a row for each event. This reads it for code that wants each pair once."""

from pathlib import Path

import pandas as pd

SPLIT_ORDER = {"train": 0, "validation": 1, "test": 2}


def read_pairs(splits: str | Path) -> pd.DataFrame:
    """As in Kith's own rows, a pair goes with its latest rating, or else with its earliest split."""
    events = pd.read_parquet(splits)
    ordered = events.sort_values("split", key=lambda names: names.astype(str).map(SPLIT_ORDER), kind="stable")
    if "rating" in events:
        rated = events.dropna(subset="rating")
        rated = rated.sort_values("timestamp", kind="stable", na_position="first") if "timestamp" in rated else rated
        ordered = pd.concat([rated[::-1], ordered])
    return ordered.drop_duplicates(["user", "item"]).sort_index()
