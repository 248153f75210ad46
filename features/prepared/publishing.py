"""Replacing a folder's prepared data so that a crash at any moment leaves the old data or the new."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from features import storage
from features.core import atomic
from features.core.errors import KithError
from features.prepared.manifest import FORMAT, MANIFEST, SPLITS_FILE, Manifest, digest, file_entry, sealed

GENERATION = re.compile(r"records-[0-9a-f]{16}")


@contextmanager
def claimed(folder: storage.Place) -> Iterator[None]:
    """Hold `folder` for one job. An address has no lock, so there this only checks that the job may write."""
    file, remote = storage.join(folder, MANIFEST), storage.is_address(folder)
    # Other programs write files named manifest.json too, so the name is not enough.
    if storage.exists(file) and FORMAT.encode() not in storage.read_bytes(file) and not _generations(folder):
        raise KithError(f"{folder} holds another program's {MANIFEST}; name a new or empty folder for the output")
    if remote:
        names = {name for name in storage.names(folder) if not name.startswith(atomic.PARTIAL)}
        if MANIFEST not in names and names - _generations(folder):
            raise KithError(f"{folder} holds other files and no {MANIFEST}; name a new or empty folder for the output")
        storage.check_writable(folder)
    with nullcontext() if remote else atomic.claimed(Path(folder), MANIFEST):
        yield


def publish(
    folder: storage.Place,
    facts: Manifest,
    files: dict[str, list[str]],
    fetch: Callable[[str], bytes],
    splits: Iterable[pa.Table],
) -> Manifest:
    """Copy each table's files into a generation folder, and make it current by replacing the manifest."""
    entries = {table: [file_entry(name, fetch(name)) for name in names] for table, names in files.items()}
    # A generation is named after its content, so a rerun can only overwrite a file with its rightful bytes.
    generation = f"records-{digest(entries)[:16]}"
    manifest = sealed(facts | {"generation": generation, "files": entries})
    # With no lock at an address, any generation but the current one may be another job's work in progress.
    replaced = _current(folder) if storage.is_address(folder) else _generations(folder)
    try:
        with storage.staged(storage.join(folder, SPLITS_FILE)) as draft:
            _write_splits(draft, iter(splits), manifest["fingerprint"])
            for name in chain.from_iterable(files.values()):
                with storage.staged(storage.join(folder, generation, name)) as copy:
                    copy.write_bytes(fetch(name))
            with storage.staged(storage.join(folder, MANIFEST)) as copy:
                copy.write_text(json.dumps(manifest, indent=2, allow_nan=False) + "\n", encoding="utf-8")
    except BaseException:
        with suppress(KithError, OSError):  # the error to report is the one that came first
            _remove(folder, {generation} - replaced - _current(folder))
        raise
    _remove(folder, replaced - {generation})
    if not storage.is_address(folder):
        atomic.remove_partials(Path(folder, generation))
    return manifest


def _generations(folder: storage.Place) -> set[str]:
    return set(filter(GENERATION.fullmatch, storage.names(folder)))


def _current(folder: storage.Place) -> set[str]:
    """The generation that the manifest names, if there is one."""
    file = storage.join(folder, MANIFEST)
    return set(GENERATION.findall(storage.read_bytes(file).decode(errors="replace"))) if storage.exists(file) else set()


def _remove(folder: storage.Place, generations: set[str]) -> None:
    for name in generations & _generations(folder):
        storage.remove(storage.join(folder, name), MANIFEST)


def _write_splits(file: Path, tables: Iterator[pa.Table], fingerprint: str) -> None:
    first = next(tables)
    with pq.ParquetWriter(file, first.schema.with_metadata({"fingerprint": fingerprint})) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
