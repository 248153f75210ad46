"""Moving versions into and out of a model base path, which may be an address."""

import contextlib
from pathlib import Path

from filelock import FileLock

from features import storage
from features.core.atomic import LOCK, final_name, remove_partials
from features.storage import Place
from serving.loading import METADATA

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


def share(export: Path, base: Place, keep: int | None) -> str:
    """Copy an export to a base path that several runs publish to, as its next version, and return where it is."""
    with contextlib.ExitStack() as held:
        if not storage.is_address(base):
            Path(base).mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(Path(base, LOCK)))
            remove_partials(Path(base))
        version = next_version(base)
        storage.copy_folder(export, storage.join(base, str(version)), MARKER)
        if storage.is_address(base):
            _remove_unfinished(base, version)
        prune(base, keep)
    return storage.join(base, str(version))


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
