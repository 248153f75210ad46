"""Each task's scorer and evaluator."""

from models.scoring.evaluator import Evaluator
from models.scoring.ranking import RankingEvaluator, RankingScorer
from models.scoring.rating import RatingEvaluator, RatingScorer
from models.scoring.scorer import Scorer

SCORERS: dict[str, type[Scorer]] = {"rating": RatingScorer, "ranking": RankingScorer}
EVALUATORS: dict[str, type[Evaluator]] = {"rating": RatingEvaluator, "ranking": RankingEvaluator}
