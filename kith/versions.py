"""Finding an export's versions and reading what they say of themselves, without TensorFlow."""

import json
from pathlib import Path
from typing import Any

from kith.errors import KithError

FORMAT = 3
METADATA = Path("assets.extra", "kith.json")
USER_IDS = METADATA.with_name("users.parquet")


def versions(base: Path) -> list[int]:
    """The version numbers under a model base path, oldest first."""
    return sorted(int(entry.name) for entry in base.glob("[0-9]*") if entry.name.isdecimal() and entry.is_dir())


def newest(base: Path) -> Path:
    """The folder of the highest version under a model base path."""
    if not (found := versions(base)):
        raise KithError(f"{base} holds no export; `python -m pipeline.train` writes one")
    return base / str(found[-1])


def read_metadata(path: Path) -> dict[str, Any]:
    try:
        metadata = json.loads((path / METADATA).read_text(encoding="utf-8"))
        newer = metadata["format"] > FORMAT
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise KithError(f"{path} is damaged or is not a Kith export: {error}") from error
    if newer:
        raise KithError(f"{path} has export format {metadata['format']}, newer than this Kith reads; upgrade Kith")
    return metadata


def training_of(metadata: dict[str, Any]) -> list[Any]:
    """What the exports of one training have in common, and those of two do not."""
    return [metadata.get(key) for key in ("model", "task", "fingerprint", "metrics")]
