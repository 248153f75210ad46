"""An index for the largest products of a vector with many keys, which needs only TensorFlow's core ops.

The most popular items are scored one by one. The others stand in blocks of alike keys, and a query takes the members of
the blocks whose means score best.
"""

from typing import Any, NamedTuple

import numpy as np

from models.data.requests import NOTHING
from models.data.sizes import is_scanned
from models.data.threads import in_threads
from models.framework import tf
from models.layers import top_k

HEAD, MOST_BLOCKS, LEAST_MEMBERS = 8192, 8192, 16
PROBED = 768  # about so many members of blocks are proposed
SAMPLE, KEYS_AT_ONCE = 128, 1 << 14  # the keys that set the direction of a split


class Index(NamedTuple):
    head: Any  # [H] items
    head_keys: Any  # [d, H]
    means: Any  # [d, B]
    members: Any  # [B, W] items


def build_index(keys: np.ndarray, popularity: np.ndarray) -> Index:
    """Of `keys [I, d]`. A catalogue that is scanned needs none."""
    if is_scanned(len(keys)):
        return NOTHING
    order = np.argsort(-popularity[1:], kind="stable").astype(np.int32) + 1
    head, rest = np.split(order, [min(HEAD, len(order) // 2)])
    levels = max(min(MOST_BLOCKS, len(rest) // LEAST_MEMBERS), 1).bit_length() - 1
    members = np.resize(rest[::-1], -(-len(rest) >> levels) << levels)[None]  # a few stand twice, to fill the blocks
    for _ in range(levels):
        members = _halved(keys, members)
    means = np.concatenate([keys[some].mean(1) for some in _parts(members)])
    return Index(head, np.ascontiguousarray(keys[head].T), np.ascontiguousarray(means.T), members)


def search(index: Index, vectors: tf.Tensor, count: tf.Tensor, probed: int = PROBED) -> list[tf.Tensor]:
    """Proposals for `vectors [Q, d]`: each query's best `count [Q]` of the head, and its best blocks."""
    wanted, (blocks, width) = tf.minimum(tf.reduce_max(count), index.head.shape[0]), index.members.shape
    head = tf.gather(index.head, top_k.best_items(tf.matmul(vectors, index.head_keys), wanted)[0])
    best, _ = top_k.best_items(tf.matmul(vectors, index.means), chosen := min(-(-probed // width), blocks))
    return [top_k.first(head, count), tf.reshape(tf.gather(index.members, best), [-1, chosen * width])]


def _halved(keys: np.ndarray, members: np.ndarray) -> np.ndarray:
    """`[B, W]` to `[2B, W / 2]`: each block is split across the direction in which its keys differ most."""
    width = members.shape[1]

    def split(some: np.ndarray) -> np.ndarray:
        sample = keys[some[:, :: max(width // max(SAMPLE, width // 64), 1)]]
        sample -= sample.mean(1, keepdims=True)
        direction = sample[np.arange(len(some)), np.einsum("bnd,bnd->bn", sample, sample).argmax(1)]
        for _ in range(3):
            direction = np.einsum("bn,bnd->bd", np.einsum("bnd,bd->bn", sample, direction), sample)
            direction /= np.abs(direction).max(1, keepdims=True) + 1e-30
        along = np.einsum("bnd,bd->bn", keys[some], direction)
        return np.take_along_axis(some, np.argsort(along, 1, kind="stable"), 1)

    return np.concatenate(in_threads(split, _parts(members))).reshape(-1, width // 2)


def _parts(members: np.ndarray) -> list[np.ndarray]:
    return np.array_split(members, min(len(members), members.size // KEYS_AT_ONCE + 1))
