"""`recommend_new` and `similar`: lists for visitors whom the model has never seen."""

import numpy as np

from models import scoring
from models.data.taste import taste_space
from models.framework import tf, tfrs
from models.layers import top_k
from serving.signatures import lists
from serving.signatures.served import Served

ROWS_AT_ONCE = 32
FRIENDS_WORTH = 1.0  # all of a newcomer's friends count as much as this many items
TIE_BREAK = 1e-4  # popularity orders what taste cannot


class Anonymous:
    def __init__(self, served: Served) -> None:
        self.served = served
        taste = taste_space(served.view)
        prior = TIE_BREAK * served.fame / max(served.fame.max(), 1)
        served.arrays |= taste | {"prior": prior + served.arrays["unlisted"]}
        listed = np.flatnonzero(served.listed).astype(np.int32)
        self._listed = len(listed)
        self.index = tfrs.layers.factorized_top_k.BruteForce()
        self.index.index(tf.constant(np.column_stack([taste["direction"][listed], prior[listed]])), tf.constant(listed))

    def recommend_new(
        self, history: tf.Tensor, friends: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        lists.check_limits(k, history, friends, exclude)
        served, width = self.served, lists.longest(k)

        def chunk(liked: tf.Tensor, trusted: tf.Tensor, excluded: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            tables = served.tables
            own = tf.reduce_sum(
                tf.gather(tables["direction"], liked) * tf.gather(tables["evidence"], liked)[..., None], 1
            )
            social = tf.reduce_sum(tf.gather(tables["user_taste"], trusted), 1)
            items = tf.math.count_nonzero(liked, 1, keepdims=True, dtype=tf.float32)
            taste = tf.nn.l2_normalize(
                items * tf.nn.l2_normalize(own, 1) + FRIENDS_WORTH * tf.nn.l2_normalize(social, 1), 1
            )
            scores = tf.matmul(taste, tables["direction"], transpose_b=True) * tables["appeal"] + tables["prior"]
            barred = lists.cells(tf.concat([liked, excluded], 1))
            return top_k.ordered(*top_k.best_items(scores, barred, tf.maximum(width, 1)), width)

        found = scoring.in_chunks(
            chunk, ROWS_AT_ONCE, served.items(history), served.users(friends), served.items(exclude)
        )
        return lists.answer(served, found[0], found[1], k)

    def similar(self, item: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor) -> dict[str, tf.Tensor]:
        lists.check_limits(k, exclude)
        served, width, items = self.served, lists.longest(k), self.served.items(item)

        def chunk(items: tf.Tensor, excluded: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            excluded = tf.concat([items[:, None], excluded], 1)
            queries = tf.pad(tf.gather(served.tables["direction"], items), [[0, 0], [0, 1]], constant_values=1)
            scores, nearest = self.index(queries, tf.minimum(width + tf.shape(excluded)[1], self._listed))
            return top_k.ordered(lists.without(nearest, excluded), scores, width)

        found = scoring.in_chunks(chunk, ROWS_AT_ONCE, items, served.items(exclude))
        return lists.answer(served, found[0], found[1], k) | {"known_item": items > 0}
