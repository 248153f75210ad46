"""Finding the data files that a path, glob or folder names, each once, and opening them."""

import bz2
import glob
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from features import storage
from features.core.errors import KithError
from features.reading.places import is_parquet
from features.storage.systems import reaching

# Markers, checksums, unfinished writes, backups and notes. A partition's key may start with _.
NOT_DATA = re.compile(
    r"(?i)(^|/)(\.|~\$|_[^=/]*(/|$)|(readme|licen[cs]e|manifest|schema|metadata)(\.\w+)?$)"
    r"|(~|\$folder\$|\.(crc|bak|tmp|sql|md|md5|sha256|inprogress)|_copying_|manifest(\.json)?)$"
)
VERSIONED = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json$)")
APPENDED = r"_delta_log/\d+\.json$"  # a Delta table that has only grown is just its files
DAMAGE = (OSError, EOFError, ValueError, OverflowError, RecursionError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Part:
    """A frame, a file, or the span of a file that one worker reads."""

    name: str  # as the user gave it
    path: str = ""  # valid in any working directory
    size: int = 0
    partition: dict[str, str] = field(default_factory=dict)  # from folders such as split=train
    span: tuple[int, int] | None = None  # bytes of text, or row groups of Parquet
    lines_before: int = 0
    frame: pd.DataFrame | None = None

    @property
    def is_first(self) -> bool:
        return not (self.span and self.span[0])


def match(pattern: storage.Place) -> list[str]:
    return [part.name for part in find(pattern)]


def find(pattern: storage.Place) -> list[Part]:
    """The data files, sorted. A folder stands for all the files below it."""
    pattern = os.path.expanduser(pattern)
    root = pattern if os.path.exists(pattern) else re.sub(r"[^/]*[*?[].*", "", pattern)
    sizes = {name.removeprefix(root).lstrip("/"): (name, size) for name, size in sorted(_listed(pattern))}
    logs = [name for below, (name, _) in sizes.items() if VERSIONED.search(below) and not name.endswith(".crc")]
    if not all(re.search(APPENDED, name) and b'"remove"' not in storage.read_bytes(name) for name in logs):
        raise KithError(f"{pattern} is a Delta, Hudi or Iceberg table, which keeps deleted rows; export it as Parquet")
    data = {below: file for below, file in sizes.items() if not NOT_DATA.search(below)}
    if not data:
        raise KithError(f"{pattern}: no such file")
    if root == pattern and len({below.count("/") for below in data}) > 1:
        raise KithError(f"{pattern} holds files at several depths; choose with a glob, such as '{root}/*.csv' or /**")
    parts: dict[str, Part] = {}
    for below, (name, size) in data.items():
        path = name if storage.is_address(name) else os.path.abspath(name)
        keys = {key: unquote(value) for key, value in re.findall(r"(?:^|(?<=/))([^/=]+)=([^/]*)/", below)}
        if split := re.search(r"(?:^|/)(train|validation|valid|val|test)/", below):
            keys["split"] = split[1]
        stem = re.sub(r"(?i)(\.(csv|tsv|parquet|orc|feather|jsonl?|gz|bz2|xz|zst|zip))*$", "", os.path.realpath(path))
        first = parts.setdefault(stem, Part(name, path, size, keys))
        if os.path.realpath(first.path) != os.path.realpath(path):
            raise KithError(f"{first.name} and {name} may hold the same rows; name one, or rename one to read both")
    return list(parts.values())


def _listed(pattern: str) -> set[tuple[str, int]]:
    if storage.is_address(pattern):
        try:
            with reaching(pattern, "list") as system:
                found = system.match([pattern])[0].metadata_list
        except KithError as error:
            if pattern.endswith("/**") and "not a directory" in str(error):  # HDFS, of an empty file
                return set()
            raise
        files = {(file.path, file.size_in_bytes) for file in found if file.size_in_bytes}
        # Beam lists a folder as an empty file or, in an object store, not at all.
        folders = [file.path for file in found if system.has_dirs() and not file.size_in_bytes]
        folders += [] if files or folders or pattern.endswith("**") else [pattern]
        return files.union(*(_listed(f"{name.rstrip('/')}/**") for name in folders))
    named = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)  # a name may hold [ or *
    below = [os.path.join(top, file) for name in named for top, _, files in os.walk(name) for file in files]
    return {(name, os.path.getsize(name)) for name in named + below if os.path.isfile(name)}


def _only_member(stream: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(stream)
    if len(names := [name for name in archive.namelist() if name[-1] != "/" and not NOT_DATA.search(name)]) != 1:
        raise zipfile.BadZipFile(f"it holds {len(names)} files; unpack it, and name those to read")
    return archive.open(names[0])


DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}


def is_compressed(path: str) -> bool:
    """In a.parquet.gz it is the columns that are compressed."""
    stem, suffix = os.path.splitext(path.lower())
    return suffix in DECOMPRESSORS and not is_parquet(stem)


@contextmanager
def opened(path: str, name: str) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed as its name says. Damage that shows while it is open is a KithError."""
    try:
        with storage.opened(path) as stream:  # Beam's own decompression takes a truncated file for a whole one
            yield DECOMPRESSORS[os.path.splitext(path)[1].lower()](stream) if is_compressed(path) else stream
    except UnicodeError as error:
        raise KithError(f"{name} cannot be read: {error}; name the file's encoding with --encoding") from error
    except DAMAGE as error:
        raise KithError(f"{name} cannot be read: {error}") from error
