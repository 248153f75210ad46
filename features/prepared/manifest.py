"""The manifest: what a folder of prepared data holds, and which files hold it."""

import hashlib
import json
from typing import Any

import google_crc32c

from features import storage
from features.core.errors import KithError

MANIFEST = "manifest.json"
SPLITS_FILE = "splits.parquet"
FORMAT = "kith-prepared-data"
FORMAT_VERSION = 2

Manifest = dict[str, Any]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def file_entry(name: str, content: bytes) -> dict[str, Any]:
    return {"name": name, "bytes": len(content), "crc32c": google_crc32c.value(content)}


def sealed(facts: Manifest) -> Manifest:
    """A whole manifest: the format's name and version, the facts, and a checksum of both."""
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, **facts}
    return manifest | {"checksum": digest(manifest)}


def damaged(file: storage.Place, cause: object) -> KithError:
    return KithError(f"{file} is damaged: {cause}; run `kith preprocess` again")


def read_manifest(path: storage.Place) -> Manifest:
    """The verified manifest of the prepared data at a folder or an address."""
    file = storage.join(path, MANIFEST)
    if not storage.exists(file):
        raise KithError(f"{path} holds no prepared data (no {MANIFEST}); run `kith preprocess --output {path}` first")
    try:
        manifest = json.loads(storage.read_bytes(file))
    except ValueError as error:
        raise damaged(file, f"it is not JSON ({error})") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise KithError(f"{file} is not a manifest of Kith's prepared data")
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise KithError(
            f"{path} is in a newer format (version {version}) than this Kith reads ({FORMAT_VERSION}); upgrade Kith"
        )
    if manifest != sealed({key: value for key, value in manifest.items() if key != "checksum"}):
        raise damaged(file, "it fails its checksum")
    if version == 1:  # it had no types of event; `migration` adds the facts that need the rows
        manifest["settings"] = {"goal": [], "negative": []} | manifest["settings"]
    return manifest
