"""Stand-ins for remote stores, as Beam file systems that keep their files in memory.

`bucket://` acts like GCS and S3: it has no folders, and renames by copying. `cluster://` acts like HDFS: it renames a
folder at once, and renames nothing onto a file. Both complete an interrupted upload, as Beam's clients do.
"""

import io

import pytest
from apache_beam.io.filesystem import BeamIOError, FileMetadata, FileSystem


class Store:
    """`files` by address. `watch` is called with the address before each change, and may look or raise."""

    def __init__(self):
        self.files, self.watch = {}, lambda address: None

    def put(self, address, content):
        self.watch(address)
        self.files[address] = content

    def drop(self, address):
        self.watch(address)
        return self.files.pop(address)

    def under(self, folder):
        return [address for address in self.files if address.startswith(folder.rstrip("/") + "/")]


class Upload(io.BytesIO):
    def __init__(self, store, address):
        self.store, self.address = store, address

    def close(self):
        if not self.closed:
            content = self.getvalue()
            super().close()
            self.store.put(self.address, content)


class Bucket(FileSystem):
    store = Store()
    join = split = mkdirs = copy = size = last_updated = None

    @classmethod
    def scheme(cls):
        return cls.__name__.lower()

    def has_dirs(self):
        return False

    def _list(self, prefix):
        return [self.metadata(address) for address in self.store.files if address.startswith(prefix)]

    def metadata(self, address):
        return FileMetadata(address, len(self.store.files.get(address, b"")))

    def exists(self, address):
        return address in self.store.files

    def create(self, address, mime_type=None, compression_type=None):
        return Upload(self.store, address)

    def open(self, address, mime_type=None, compression_type=None):
        if address not in self.store.files:
            raise BeamIOError("Open failed", {address: FileNotFoundError("no such file")})
        return io.BytesIO(self.store.files[address])

    def rename(self, sources, targets):
        for source, target in zip(sources, targets, strict=True):
            self.store.put(target, self.store.files[source])
            self.store.drop(source)

    def delete(self, addresses):
        for address in addresses:
            for found in self.store.under(address) if address.endswith("/") else {address} & self.store.files.keys():
                self.store.drop(found)


class Cluster(Bucket):
    def has_dirs(self):
        return True

    def _list(self, folder):
        folder = folder.rstrip("/") + "/"
        if not self.store.under(folder):
            raise BeamIOError("List operation failed", {folder: OSError("not a directory")})
        names = {address.removeprefix(folder).partition("/")[0] for address in self.store.under(folder)}
        return [self.metadata(folder + name) for name in names]

    def exists(self, address):
        return address in self.store.files or bool(self.store.under(address))

    def rename(self, sources, targets):
        files = self.store.files
        for source, target in zip(sources, targets, strict=True):
            self.store.watch(target)
            if self.exists(target):
                raise BeamIOError("Rename operation failed", {source: OSError("it exists")})
            for address in self.store.under(source) or [source]:
                files[target + address.removeprefix(source)] = files.pop(address)


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(Bucket, "store", Store())
    return Bucket.store
