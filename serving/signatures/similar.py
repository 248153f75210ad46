"""`similar`: the items that the same people like."""

import numpy as np

from models.data.taste import taste_space
from models.framework import tf, tfrs
from models.layers import top_k
from models.layers.chunks import in_chunks
from models.scoring.scorer import Scored
from serving.signatures.served import Served

ROWS_AT_ONCE = 32
TIE_BREAK = 1e-4  # popularity orders what taste cannot


class Similar:
    def __init__(self, served: Served) -> None:
        self._served, self._directions = served, taste_space(served.view).items
        popularity, listed = np.log1p(served.view.popularity), np.flatnonzero(served.listed).astype(np.int32)
        keys = np.column_stack([self._directions, TIE_BREAK * popularity / max(popularity.max(), 1)])
        self._listed, self.index = len(listed), tfrs.layers.factorized_top_k.BruteForce()
        self.index.index(tf.constant(keys[listed]), tf.constant(listed))

    def similar(self, item: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor) -> dict[str, tf.Tensor]:
        served, width, items = self._served, tf.maximum(tf.reduce_max(k), 0), self._served.items(item)

        def chunk(items: tf.Tensor, excluded: tf.Tensor) -> Scored:
            excluded = tf.concat([items[:, None], excluded], 1)
            directions = tf.gather(served.store.read(self._directions), items)
            queries = tf.pad(directions, [[0, 0], [0, 1]], constant_values=1)
            scores, nearest = self.index(queries, tf.minimum(width + tf.shape(excluded)[1], self._listed))
            return Scored(_without(nearest, excluded), scores).best(width)

        return served.outputs(in_chunks(chunk, ROWS_AT_ONCE, items, served.items(exclude)), k) | {
            "known_item": items > 0
        }


def _without(items: tf.Tensor, excluded: tf.Tensor) -> tf.Tensor:
    """`items [B, N]`, with 0 for those in the same row of `excluded [B, X]`."""
    excluded = tf.sort(tf.pad(excluded, [[0, 0], [1, 0]]))
    return tf.where(top_k.take(excluded, tf.searchsorted(excluded, items, "right") - 1) == items, 0, items)
