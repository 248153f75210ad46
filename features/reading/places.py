"""Wording where a row stands, for messages."""

from features.core.errors import KithError


class NoRows(KithError):
    """A file holds no rows. Among many shards that is ordinary, so a caller may let it pass."""


def is_parquet(path: str) -> bool:
    return path.lower().endswith((".parquet", ".parq", ".pq"))


def locate(path: str, line: int) -> str:
    """Text has lines. Parquet files and frames, whose `path` is `Kind.frame`, have rows. Both count from 1."""
    return f"{path}, {'row' if is_parquet(path) or path.endswith(' frame') else 'line'} {line}"
