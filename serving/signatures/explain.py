"""`explain`: a model's explanation with real ids, in the units of the score."""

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
        served = self._served
        score, found = served.scorer.explain(served.frozen, users, items)
        return {
            "score": score,
            "friends": tf.gather(served.ids.users, found.friends),
            "items": tf.gather(served.ids.items, found.items),
            **{f"{name}_part": part for name, part in found.parts.items()},
            **found.weights,
            **found.terms,
            **found.ratings,
        }
