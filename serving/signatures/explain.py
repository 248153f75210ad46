"""`explain`: a model's explanation with real ids, in the units of the score."""

from models.catalogue.catalogue import STAND_INS
from models.framework import tf
from models.layers.chunks import in_chunks
from serving.signatures.served import Served

ROWS_AT_ONCE = 16


class Explainer:
    def __init__(self, served: Served) -> None:
        self._served = served

    def explain(self, user: tf.Tensor, item: tf.Tensor) -> dict[str, tf.Tensor]:
        return in_chunks(self._chunk, ROWS_AT_ONCE, self._served.users(user), self._served.items(item))

    def _chunk(self, users: tf.Tensor, items: tf.Tensor) -> dict[str, tf.Tensor]:
        """An added item has the mean score and parts of its stand-ins, and the first one's friends and items."""
        served, standing = self._served, tf.gather(self._served.catalogue.stand_ins, items)
        width = tf.where(tf.reduce_any(standing[:, 0] != items), STAND_INS, 1)
        score, found = served.scorer.explain(
            served.frozen, tf.repeat(users, width), tf.reshape(standing[:, :width], [-1])
        )
        sums = {"score": score} | {f"{name}_part": part for name, part in found.parts.items()}
        private = tf.gather(served.store.read(served.problem.dataset.private), found.friends)
        others = {
            "friends": served.user_ids(
                tf.where(private & (found.friends != tf.repeat(users, width)[:, None]), 0, found.friends)
            ),
            "items": served.item_ids(found.items),
            **found.weights,
            **found.terms,
            **found.ratings,
        }
        means = {name: tf.reduce_mean(tf.reshape(values, [-1, width]), 1) for name, values in sums.items()}
        return means | {name: tf.gather(values, tf.range(tf.size(users)) * width) for name, values in others.items()}
