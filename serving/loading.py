"""Finding and loading exports, with the session loader that TF Serving uses."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from features.core.errors import KithError
from models.backend import tf

FORMAT = 1
METADATA = Path("assets.extra", "kith.json")


def versions(base: Path) -> list[int]:
    """The version numbers under a model base path, oldest first."""
    return sorted(int(entry.name) for entry in base.glob("[0-9]*") if entry.name.isdigit() and entry.is_dir())


def read_metadata(path: Path) -> dict[str, Any]:
    try:
        metadata = json.loads((path / METADATA).read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise KithError(f"{path} is damaged or is not a Kith export: {error}") from error
    if metadata["format"] > FORMAT:
        raise KithError(f"{path} has export format {metadata['format']}, newer than this Kith reads; upgrade Kith")
    return metadata


class Export:
    """One loaded version. Calls are thread-safe."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.metadata = read_metadata(path)
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        try:
            with self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(path))
        except (OSError, RuntimeError, ValueError, tf.errors.OpError) as error:
            raise KithError(f"{path} is damaged and does not load: {str(error).splitlines()[0]}") from error
        self.signatures = {name: spec for name, spec in graph.signature_def.items() if not name.startswith("__")}

    @classmethod
    def newest(cls, base: Path) -> "Export":
        found = versions(base)
        if not found:
            raise KithError(f"{base} holds no export; `python -m pipeline.train` writes one")
        return cls(base / str(found[-1]))

    def __call__(self, signature: str, **inputs: Any) -> dict[str, np.ndarray]:
        """Run a signature. Text goes in as `str` or UTF-8 `bytes`, and comes out as `bytes`."""
        spec = self.signatures[signature]
        feeds = {spec.inputs[name].name: value for name, value in inputs.items()}
        return self._session.run({name: output.name for name, output in spec.outputs.items()}, feeds)
