"""Each task's scorer."""

from models.scoring.ranking import RankingScorer
from models.scoring.rating import RatingScorer
from models.scoring.scorer import Scorer

SCORERS: dict[str, type[Scorer]] = {"rating": RatingScorer, "ranking": RankingScorer}
