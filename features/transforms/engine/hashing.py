"""Hashes of the ids' text. Whatever is drawn from them for one row does not depend on any other row."""

from hashlib import blake2b

import numpy as np
import pyarrow as pa


def hash_text(ids: pa.Array) -> np.ndarray:
    encoded = ids.dictionary_encode()
    distinct = encoded.dictionary.cast(pa.large_binary()).to_pylist()
    hashes = np.frombuffer(b"".join([blake2b(text, digest_size=8).digest() for text in distinct]), "<u8")
    return hashes[encoded.indices.to_numpy()]


def pair_key(first: pa.Array, second: pa.Array) -> np.ndarray:
    return _mix(hash_text(first) ^ _mix(hash_text(second)))


def draw(key: np.ndarray, purpose: str, seed: int = 0) -> np.ndarray:
    """A number in [0, 1) for each key, independent between purposes and seeds."""
    salt = hash_text(pa.array([f"{purpose} {seed}"]))
    return (_mix(key ^ salt) >> np.uint64(11)) / 2.0**53


def content_sum(key: np.ndarray, *columns: np.ndarray) -> int:
    """A checksum of rows that adds up over shards, modulo 2**64, however the rows are spread."""
    return int(keyed_with(key, *columns).sum(dtype=np.uint64))


def keyed_with(key: np.ndarray, *columns: np.ndarray) -> np.ndarray:
    """Keys that also depend on these numbers."""
    for column in columns:
        # NaN and zero each have several bit patterns.
        canonical = np.where(np.isnan(column), np.inf, column).astype(np.float64) + 0.0
        key = _mix(key ^ canonical.view(np.uint64))
    return key


def _mix(bits: np.ndarray) -> np.ndarray:
    """One step of SplitMix64."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
