"""Writing by rename, so that nothing half-written is ever read as complete."""

import errno
import json
import os
import shutil
import uuid
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from features.core.errors import KithError

PARTIAL = ".partial-"
LOCK = ".kith.lock"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def draft_name(name: str) -> str:
    """An unused, hidden name for something that will be called `name` when it is whole."""
    return f"{PARTIAL}{uuid.uuid4().hex[:12]}-{name}"


def final_name(name: str) -> str:
    """What a draft will be called. Any other name is final already."""
    return name.removeprefix(PARTIAL).partition("-")[2] if name.startswith(PARTIAL) else name


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield an unused sibling of `path` to write a file or folder at, and rename it into place on success.

    A file replaces an earlier file. A folder never replaces a folder that holds anything.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(draft_name(path.name))
    try:
        yield draft
        for file in [draft] if draft.is_file() else filter(Path.is_file, draft.rglob("*")):
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
        draft.replace(path)
    finally:
        _remove(draft)


@contextmanager
def writing(place: Path | str) -> Iterator[None]:
    """Say where the disk ran out, which the error of a failed write does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise KithError(f"cannot write to {place}: {os.strerror(error.errno)}; make room, and run again") from error


def write_json(path: Path, value: Any) -> None:
    with staged(path) as draft:
        draft.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


@contextmanager
def claimed(folder: Path, marker: str) -> Iterator[None]:
    """Hold `folder` for one job. It must be new, empty, or ours, which the file `marker` or our lock shows."""
    if folder.is_file():
        raise KithError(f"{folder} is a file; name a folder for the output")
    folder.mkdir(parents=True, exist_ok=True)
    names = {entry.name for entry in folder.iterdir()}
    claim = f".kith-{Path(marker).stem}"
    if names - {LOCK} and not names & {marker, claim}:
        raise KithError(f"{folder} holds other files and no {marker}; name a new or empty folder for the output")
    with locked(folder):
        (folder / claim).touch()  # a job killed before it writes `marker` still leaves a folder that is ours
        remove_partials(folder)
        yield


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold `folder` for one job, whatever else it holds."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / LOCK).acquire(blocking=False)
        except Timeout:
            raise KithError(f"another job is writing to {folder}; wait for it, or name another folder") from None
        with lock:
            yield


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """For a file that is never changed. Only one file system can share it, and not every one does."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def copy_tree(source: Path, target: Path, copy: Callable[[Path, Path], Any], without: Container[Path] = ()) -> None:
    """Raise the first error as it is. `shutil.copytree` would go on, and turn a full disk into a list of texts."""
    for file in sorted(path.relative_to(source) for path in source.rglob("*") if path.is_file()):
        if file not in without:
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            copy(source / file, target / file)


def remove_partials(folder: Path) -> None:
    """Remove what killed jobs left half written. The caller must hold the folder's lock."""
    for leftover in folder.glob(f"{PARTIAL}*"):
        _remove(leftover)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
