"""A model's chosen settings, from a TOML file and from `KEY=VALUE` options."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from features.core.errors import KithError


def read_config(path: str | Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise KithError(f"{path} cannot be read as TOML: {error}") from error


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Values are TOML (`3`, `0.1`, `false`); anything else is taken as text."""
    chosen = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise KithError(f"--set takes KEY=VALUE, not {assignment!r}")
        chosen[key.strip()] = parse_value(text)
    return chosen


def parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()
