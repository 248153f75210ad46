"""Replacing a folder's prepared data so that a crash at any moment leaves the old data or the new."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from features.core import atomic
from features.core.errors import KithError
from features.prepared.loading import TABLES
from features.prepared.manifest import FORMAT, MANIFEST, SPLITS_FILE, Manifest, digest, file_entry, sealed

GENERATION = re.compile(r"records-[0-9a-f]{16}")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold `folder` for one job. Other programs write files named manifest.json too, so the name is not enough."""
    file = folder / MANIFEST
    if file.is_file() and FORMAT.encode() not in file.read_bytes() and not any(_generations(folder)):
        raise KithError(f"{folder} holds another program's {MANIFEST}; name a new or empty folder for the output")
    with atomic.claimed(folder, MANIFEST):
        yield


def publish(
    folder: Path,
    facts: Manifest,
    files: dict[str, list[str]],
    fetch: Callable[[str], bytes],
    splits: Iterable[pa.Table],
) -> Manifest:
    """Copy each table's files into a generation folder, and make it current by renaming the manifest."""
    entries = {table: [file_entry(name, fetch(name)) for name in files[table]] for table in TABLES}
    # A generation is named after its content, so a rerun can only overwrite a file with its rightful bytes.
    generation = folder / f"records-{digest(entries)[:16]}"
    manifest = sealed(facts | {"generation": generation.name, "files": entries})
    with atomic.staged(folder / SPLITS_FILE) as draft:
        _write_splits(draft, iter(splits), manifest["fingerprint"])
        # A new generation appears by one rename. One that is there already is renewed file by file.
        with nullcontext(generation) if generation.exists() else atomic.staged(generation) as target:
            for name in chain.from_iterable(files.values()):
                with atomic.staged(target / name) as copy:
                    copy.write_bytes(fetch(name))
        atomic.write_json(folder / MANIFEST, manifest)
    for old in set(_generations(folder)) - {generation}:
        shutil.rmtree(old)
    for leftover in generation.glob(f"{atomic.PARTIAL}*"):
        leftover.unlink()
    return manifest


def _generations(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if GENERATION.fullmatch(entry.name)]


def _write_splits(file: Path, tables: Iterator[pa.Table], fingerprint: str) -> None:
    first = next(tables)
    with pq.ParquetWriter(file, first.schema.with_metadata({"fingerprint": fingerprint})) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
