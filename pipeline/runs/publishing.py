"""Moving versions into and out of a model base path, which may be an address."""

import contextlib
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock

from features import storage
from features.core.atomic import LOCK, final_name, remove_partials
from features.storage import Place
from kith.versions import METADATA, USER_IDS

# TF Serving fails to load a version that lacks this file, keeps the old one, and tries again. A version that has it
# but lacks its variables loads, and then fails every request. So in an object store it comes last, and goes first.
MARKER = "saved_model.pb"


def exports(base: Place) -> list[int]:
    """The whole versions that we wrote. A shared base path may hold other numbered folders, which are left alone."""
    numbers = sorted(int(name) for name in storage.names(base) if name.isdecimal())
    return [version for version in numbers if _holds(base, version, METADATA) and _holds(base, version, MARKER)]


def next_version(*bases: Place) -> int:
    """A number that is taken by no version, and by no upload that is under way."""
    names = (final_name(name) for base in bases for name in storage.names(base))
    return 1 + max((int(name) for name in names if name.isdecimal()), default=0)


def metadata_of(base: Place, version: int) -> dict[str, Any]:
    """A version's kith.json, or nothing if that is damaged."""
    with contextlib.suppress(ValueError):
        return json.loads(storage.read_bytes(storage.join(base, str(version), METADATA)))
    return {}


@contextlib.contextmanager
def holding(base: Place) -> Iterator[None]:
    """Wait for a base path that several runs publish to, and clear what killed jobs left. An address has no lock."""
    with contextlib.ExitStack() as held:
        if not storage.is_address(base):
            Path(base).mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(Path(base, LOCK)))
            remove_partials(Path(base))
        yield


def share(export: Path, base: Place, keep: int | None) -> str:
    """Copy an export to a shared base path, as its next version, and return where it is."""
    with holding(base):
        place = add(export, base)
        prune(base, keep)
    return place


def add(export: Path, base: Place, copy: Callable[[Path, Path], Any] = shutil.copy2) -> str:
    """`share`, for a caller that is `holding` the base path."""
    version = next_version(base)
    storage.copy_folder(export, storage.join(base, str(version)), MARKER, copy)
    if storage.is_address(base):
        _remove_unfinished(base, version)
    return storage.join(base, str(version))


def remove_older(base: Place, version: int | None) -> None:
    """Remove what we wrote before `version`, whole or not; with None, all of it."""
    for name in storage.names(base):
        ours = name.isdecimal() and any(_holds(base, name, file) for file in (METADATA, USER_IDS))
        if ours and (version is None or int(name) < version):
            storage.remove(storage.join(base, name), MARKER)


def prune(base: Place, keep: int | None) -> None:
    """Remove all but the newest exports."""
    for version in exports(base)[:-keep] if keep else ():
        storage.remove(storage.join(base, str(version)), MARKER)


def _remove_unfinished(base: Place, newest: int) -> None:
    """Remove what killed jobs left of earlier versions. A draft sorts first, so a slow job fails before it finishes."""
    drafted = set()
    for name in storage.names(base):
        if not (number := final_name(name)).isdecimal() or int(number) >= newest:
            continue
        if number != name:
            drafted.add(number)
        elif _holds(base, name, MARKER) or not (name in drafted or _holds(base, name, METADATA)):
            continue
        storage.remove(storage.join(base, name), MARKER)


def _holds(base: Place, version: int | str, file: Place) -> bool:
    return storage.exists(storage.join(base, str(version), file))
