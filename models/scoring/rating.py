"""The answers of a rating model."""

from models.data.view import View
from models.framework import tf
from models.layers import top_k
from models.query import Query
from models.recommender import Encoding, Explanation
from models.retrieval.pools import Among
from models.scoring.scorer import Frozen, Retrieved, Scored, Scorer
from models.scoring.take_up import TakeUp, fit_take_up, take_up_index, take_up_source, take_up_tables

CANDIDATES = 200  # for a model that has no such setting
# The chance that a rating is above the middle of the scale is about the logistic of this times its standardised
# prediction: the logistic is then the normal distribution function, and errors are about one step.
LIKING_SLOPE = 1.7


class RatingScorer(Scorer):
    """An item's score in a list is the logarithm of the chance that the user takes it up and likes it.

    A request holds no ratings, so it changes what the user may take up, and not their predicted ratings.
    """

    @property
    def candidates(self) -> int:
        return self.model.candidates or CANDIDATES

    def task_tables(self, view: View, encoding: Encoding) -> TakeUp:
        return take_up_index(take_up_tables(view, fit_take_up(self.problem)))

    def score(self, frozen: Frozen, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return self.model.forward(frozen.encoding, users, items).score

    def retrieve(self, frozen: Frozen, query: Query) -> Retrieved:
        source = take_up_source(frozen.task, query)

        def rescore(items: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            ratings = self.score(frozen, query.user, items)
            return source.score(Among(items)) + tf.math.log_sigmoid(LIKING_SLOPE * ratings), ratings

        return Retrieved([source], rescore)

    def explain(self, frozen: Frozen, users: tf.Tensor, items: tf.Tensor) -> tuple[tf.Tensor, Explanation]:
        found, step, middle = self.model.explain(frozen.encoding, users, items), self.problem.step, self.problem.middle
        score = self.shown(sum(found.parts.values()))
        parts = {name: part * step for name, part in found.parts.items()}
        parts["base"] = parts.get("base", tf.zeros_like(score)) + middle
        return score, found._replace(
            parts=parts | {"clipping": score - sum(parts.values())},
            terms={name: term * step for name, term in found.terms.items()},
            ratings={name: rating * step + middle for name, rating in found.ratings.items()},
        )

    def shown(self, scores: tf.Tensor) -> tf.Tensor:
        """On the rating scale. Padding stays padding."""
        ratings = tf.clip_by_value(scores * self.problem.step + self.problem.middle, *self.scale or (0, 0))
        return tf.where(scores > top_k.BARRED / 2, ratings, scores)

    def rated(self, scored: Scored) -> Scored:
        return scored._replace(ratings=scored.scores)
