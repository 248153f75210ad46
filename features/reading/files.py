"""Finding and opening files: local ones directly, and addresses such as gs://bucket/file through Beam."""

import bz2
import glob
import gzip
import lzma
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from features.core.errors import KithError

DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}


def match(pattern: str | os.PathLike[str]) -> list[str]:
    """The files that a path, a glob or a local folder names, sorted. Markers such as _SUCCESS are left out."""
    pattern = os.path.expanduser(pattern)
    if "://" in pattern:
        try:
            found = [file.path for file in _file_systems().match([pattern])[0].metadata_list]
        except (OSError, ValueError) as error:
            raise KithError(f"{pattern} cannot be listed: {error}") from error
    elif os.path.isdir(pattern):
        found = [entry.path for entry in os.scandir(pattern) if entry.is_file()]
    elif os.path.isfile(pattern):  # its name may hold [ or *
        found = [pattern]
    else:
        found = list(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
    paths = sorted(path for path in found if path == pattern or not os.path.basename(path).startswith((".", "_")))
    if not paths:
        raise KithError(f"{pattern}: no such file")
    return paths


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed as its name says."""
    # Beam's own decompression takes a truncated file for a whole one.
    with _file_systems().open(path, compression_type="uncompressed") if "://" in path else open(path, "rb") as stream:
        decompress = DECOMPRESSORS.get(os.path.splitext(path)[1].lower())
        yield decompress(stream) if decompress else stream


def _file_systems() -> Any:
    """Importing Beam takes a second, which a batch job on local files need not pay."""
    from features.transforms.engine.quiet import quiet

    with quiet():
        from apache_beam.io.filesystems import FileSystems

    return FileSystems
