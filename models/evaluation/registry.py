"""Each task's evaluator."""

from models.evaluation.evaluator import Evaluator
from models.evaluation.ranking import RankingEvaluator
from models.evaluation.rating import RatingEvaluator

EVALUATORS: dict[str, type[Evaluator]] = {"rating": RatingEvaluator, "ranking": RankingEvaluator}
