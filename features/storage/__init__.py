"""Files and folders at a *place*: a local path, or an address such as `gs://bucket/models`.

Addresses go through Beam's file systems, and local paths never import Beam. Keep an address in a `str`, since `Path`
turns its `//` into `/`. A failure at an address is a `KithError` that names it.

    storage.local(output, "--output")                 # for an option that cannot be remote
    storage.configure(["--hdfs_host=namenode", ...])  # before the first use of an address
    storage.check_writable(storage.parent(place))     # before long work
    with storage.staged(place) as draft:              # `draft` is a local path
        draft.write_text("appears only when whole")
"""

from features.storage.addresses import Place, is_address, join, local, parent
from features.storage.files import check_writable, copy_folder, exists, names, opened, read_bytes, remove, staged
from features.storage.systems import configure, file_system

__all__ = [
    "Place",
    "check_writable",
    "configure",
    "copy_folder",
    "exists",
    "file_system",
    "is_address",
    "join",
    "local",
    "names",
    "opened",
    "parent",
    "read_bytes",
    "remove",
    "staged",
]
