"""Reading, listing, writing and removing at a place, so that nothing half written or half removed looks whole.

An object store (GCS, S3) cannot rename a folder. There, one file of the folder, its `marker`, comes last and goes
first, and a reader takes the folder for whole only if that file is in it.
"""

import glob
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from features.core import atomic
from features.core.errors import KithError
from features.storage.addresses import Place, is_address, join, parent
from features.storage.systems import reaching

AS_STORED = "uncompressed"  # Beam would otherwise compress and decompress by a file's name
CHUNK_BYTES = 8 << 20


def exists(file: Place) -> bool:
    if not is_address(file):
        return os.path.exists(file)
    with reaching(file, "read") as system:
        return system.exists(os.fspath(file))


def names(folder: Place) -> list[str]:
    """The sorted names of the files and folders directly in `folder`, and none if it does not exist."""
    if not is_address(folder):
        return sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    with reaching(folder, "list") as system:
        return sorted({name.partition("/")[0] for name in _listed(system, folder)})


@contextmanager
def opened(file: Place) -> Iterator[IO[bytes]]:
    """The file's bytes as stored."""
    if is_address(file):
        with reaching(file, "read") as system:
            stream = system.open(os.fspath(file), compression_type=AS_STORED)
    else:
        stream = open(file, "rb")  # noqa: SIM115
    with stream:
        yield stream


def read_bytes(file: Place) -> bytes:
    if not is_address(file):
        return Path(file).read_bytes()
    with reaching(file, "read"), opened(file) as stream:
        return stream.read()


def check_writable(folder: Place) -> None:
    """Fail now, rather than after long work, if an address lacks an extra, an option, credentials or its bucket."""
    if is_address(folder):
        probe = join(folder, atomic.draft_name("probe"))
        with reaching(folder, "write to") as system:
            with system.create(probe, compression_type=AS_STORED) as stream:
                stream.write(b"\n")
            system.delete([probe])


@contextmanager
def staged(file: Place) -> Iterator[Path]:
    """Yield a local path to write one file at. On success it becomes `file`, and replaces an earlier one."""
    if not is_address(file):
        with atomic.writing(os.fspath(file)), atomic.staged(Path(file)) as draft:
            yield draft
        return
    file = os.fspath(file)
    with tempfile.TemporaryDirectory(prefix="kith-") as scratch:
        draft = Path(scratch, file.rpartition("/")[2])
        with atomic.writing(scratch):
            yield draft
        # Beam completes an upload even when it is interrupted, so the upload goes to another name.
        with reaching(file, "write") as system, _beside(system, file, folder=False) as uploaded:
            _upload(system, draft, uploaded)
            _replace(system, uploaded, file)


def copy_folder(source: Path, folder: Place, marker: str, copy: Callable[[Path, Path], Any] = shutil.copy2) -> None:
    """Copy a local folder to a place that must be new. `copy` copies one file, if that place is local."""
    if not is_address(folder):
        with atomic.writing(os.fspath(folder)), atomic.staged(Path(folder)) as draft:
            atomic.copy_tree(source, draft, copy)
        return
    files = sorted(path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file())
    with reaching(folder, "write") as system, _beside(system, folder, folder=True) as uploaded:
        for name in files:
            _upload(system, source / name, join(uploaded, name))
        if not all(system.exists(join(uploaded, name)) for name in files) or _contested(folder, uploaded):
            raise KithError(f"another job is writing to {parent(folder)}; wait for it, and run again")
        if system.has_dirs():
            system.rename([uploaded], [os.fspath(folder)])
            return
        try:
            for batch in ([name for name in files if name != marker], [marker]):
                system.rename([join(uploaded, name) for name in batch], [join(folder, name) for name in batch])
        except BaseException:
            with suppress(KithError):
                remove(folder, marker)
            raise


def remove(folder: Place, marker: str) -> None:
    """Remove a folder and all that it holds."""
    if not is_address(folder):
        shutil.rmtree(Path(folder).rename(Path(folder).with_name(atomic.draft_name("old"))))
        return
    with reaching(folder, "remove") as system:
        if system.exists(join(folder, marker)):
            system.delete([join(folder, marker)])
        system.delete([f"{join(folder)}/"])


def _listed(system: Any, folder: Place) -> list[str]:
    """Paths below the folder: its entries where there are real folders, and every file in an object store."""
    prefix = f"{join(folder)}/"
    if system.has_dirs() and not system.exists(join(folder)):
        return []
    found = system.match([f"{glob.escape(prefix)}**"])[0].metadata_list
    return [entry.path.removeprefix(prefix) for entry in found if entry.path != prefix]


def _contested(folder: Place, ours: str) -> bool:
    """An address has no lock. Two jobs both upload before they look, so at least one of them sees the other."""
    name, own = (join(place).rpartition("/")[2] for place in (folder, ours))
    return any(atomic.final_name(other) == name for other in names(parent(folder)) if other != own)


@contextmanager
def _beside(system: Any, place: Place, folder: bool) -> Iterator[str]:
    """An unused address beside `place`, which is cleared afterwards."""
    draft = join(parent(place), atomic.draft_name(join(place).rpartition("/")[2]))
    try:
        yield draft
    finally:
        with suppress(Exception):  # the error to report is the one that came first
            system.delete([f"{draft}/" if folder else draft])


def _upload(system: Any, file: Path, address: str) -> None:
    with file.open("rb") as source, system.create(address, compression_type=AS_STORED) as target:
        shutil.copyfileobj(source, target, CHUNK_BYTES)


def _replace(system: Any, draft: str, file: str) -> None:
    """HDFS renames nothing onto a file, so the earlier one steps aside, and returns if the new one fails."""
    if not (system.has_dirs() and system.exists(file)):
        system.rename([draft], [file])
        return
    if system.metadata(file).size_in_bytes == 0:  # Beam tells a folder from a file in no other way
        with suppress(OSError):
            if _listed(system, file):
                raise KithError(f"{file} is a folder; name a file")
    system.rename([file], [f"{draft}-old"])
    try:
        system.rename([draft], [file])
    except BaseException:
        system.rename([f"{draft}-old"], [file])
        raise
    system.delete([f"{draft}-old"])
