"""`explain`: a model's explanation with real ids, in the units of the score."""

from models import scoring
from models.framework import tf
from serving.signatures.served import Served

ROWS_AT_ONCE = 16


class Explainer:
    def __init__(self, served: Served) -> None:
        self.served = served

    def explain(self, user: tf.Tensor, item: tf.Tensor) -> dict[str, tf.Tensor]:
        return scoring.in_chunks(self._chunk, ROWS_AT_ONCE, self.served.users(user), self.served.items(item))

    def _chunk(self, users: tf.Tensor, items: tf.Tensor) -> dict[str, tf.Tensor]:
        served, ranking = self.served, self.served.model.ranking
        found = served.model.explain(served.nodes, users, items)
        score = served.shown(served.with_prior(sum(found.parts.values()), users, items))
        step, middle = (1.0, 0.0) if ranking else (served.problem.step, served.problem.middle)
        parts = {name: part * step for name, part in found.parts.items()}
        if ranking:
            parts = {name: tf.where(users > 0, part, 0.0) for name, part in parts.items()}
            parts["popularity"] = tf.where(users > 0, 0.0, score)
        else:
            parts["base"] = parts.get("base", tf.zeros_like(score)) + middle
            parts["clipping"] = score - sum(parts.values())
        return {
            "score": score,
            "friends": tf.gather(served.tables["user_ids"], found.friends),
            "items": served.item_ids(found.items),
            **found.weights,
            **{f"{name}_part": part for name, part in parts.items()},
            **{name: term * step for name, term in found.terms.items()},
            **{name: rating * step + middle for name, rating in found.ratings.items()},
        }
