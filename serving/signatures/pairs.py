"""`serving_default` and `rank`: the model's own scores of the pairs that the caller names."""

from functools import partial

from models.framework import tf
from models.layers import top_k
from models.scoring.scorer import Scored, score_pairs
from models.tracing import traced
from serving.signatures.served import Served


class Pairs:
    def __init__(self, served: Served) -> None:
        self._served = served
        shapes = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, None], tf.int32)
        self._rows = traced(partial(served.scorer.score_rows, served.frozen)).get_concrete_function(*shapes)

    def serving_default(self, user: tf.Tensor, item: tf.Tensor) -> dict[str, tf.Tensor]:
        served = self._served
        users, items = served.users(user), served.items(item)
        scores = score_pairs(self._rows, served.model.capacity.pairs_per_row, users, items)
        return {"score": served.scorer.shown(scores), "known_user": users > 0, "known_item": items > 0}

    def rank(self, user: tf.Tensor, items: tf.Tensor) -> dict[str, tf.Tensor]:
        served, width = self._served, tf.shape(items)[1]
        users, ids = served.users(user), tf.pad(items, [[0, 0], [0, 1]], constant_values="")  # never zero wide
        found, kept = served.items(ids), served.may_list(ids)
        scores, order = tf.math.top_k(tf.where(kept, self._rows(users, found), top_k.BARRED), width)
        ranked = served.scorer.rated(Scored(top_k.take(tf.where(kept, ids, ""), order), served.scorer.shown(scores)))
        outputs = {name: column for name, column in ranked._asdict().items() if tf.is_tensor(column)}
        return outputs | {"known_items": top_k.take(kept & (found > 0), order), "known_user": users > 0}
