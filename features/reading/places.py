"""Wording where a row stands, for messages."""


def is_parquet(path: str) -> bool:
    return path.lower().endswith((".parquet", ".parq", ".pq"))


def locate(path: str, line: int) -> str:
    """Text has lines. Typed files and frames, whose `path` is `Kind.frame`, have rows. Both count from 1."""
    typed = is_parquet(path) or path.endswith((" frame", ".orc", ".feather", ".arrow", ".mtx"))
    return f"{path}, {'row' if typed else 'line'} {line}"
