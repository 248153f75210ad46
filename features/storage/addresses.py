"""Telling an address from a local path."""

import os
import re
from pathlib import Path

from features.core.errors import KithError

Place = str | os.PathLike[str]

# The second form is what `Path` leaves of an address. It must not become a local folder named `gs:`.
ADDRESS = re.compile(r"\s*([a-z][-a-z0-9+.]*://|(gs|s3|hdfs|azfs):/)", re.IGNORECASE)


def is_address(place: object) -> bool:
    """Anything but text or a path, such as a frame or None, is no address."""
    return isinstance(place, str | os.PathLike) and bool(ADDRESS.match(os.fspath(place)))


def local(place: Place, option: str) -> Path:
    """The value of an option that cannot be remote."""
    if is_address(place):
        raise KithError(f"{option} must be a local path, and {place} is an address; use a local or mounted folder")
    return Path(place).expanduser()


def join(folder: Place, *names: Place) -> str:
    if is_address(folder):
        return "/".join([os.fspath(folder).rstrip("/"), *(Path(name).as_posix() for name in names)])
    return os.path.join(folder, *names)


def parent(place: Place) -> str:
    return os.fspath(place).rstrip("/").rpartition("/")[0] if is_address(place) else str(Path(place).parent)
