"""The settings of `kith`. It is meant to need none."""

from typing import Any, ClassVar, Literal, get_args

from pydantic import Field

from models.settings import Settings

RatingSignals = Literal["levels", "company", "low_rank", "social", "recency", "attributes"]
RankingSignals = Literal[
    "two_hop",
    "neighbours",
    "low_rank",
    "least_squares",
    "friends",
    "friends_of_friends",
    "recency",
    "item_neighbours",
    "sequence",
    "habits",
    "event_types",
    "counts",
    "tags",
    "numbers",
    "places",
]


class KithSettings(Settings):
    epochs: int = Field(12, ge=1, description="The most passes over the examples")
    patience: int = Field(6, ge=1, description="Epochs without a better validation result before training stops")
    decay: float = Field(1.0, gt=0, le=1, description="Multiplies the learning rate after an epoch that is no better")
    learning_rate: float = Field(0.01, gt=0, description="The first learning rate")
    anneal: float = Field(0.72, gt=0, le=1, description="Multiplies the learning rate after every epoch")
    hidden: int = Field(64, ge=2, description="The width of the network's first layer; the second has half")
    ridge: float = Field(20.0, ge=0, description="L2 penalty on the network, against the loss summed over all rows")
    candidates: int = Field(200, ge=1)
    without: tuple[str, ...] = ()

    def uses_time(self, problem: Any) -> bool:
        return problem.dataset.timed and "recency" not in self.without


class RatingSettings(KithSettings):
    steps: int = Field(300, ge=1, description="Batches in an epoch, which sets the batch size")
    median: float = Field(0.0, ge=0, le=1, description="0 predicts the mean (best RMSE), 1 the median (best MAE)")
    without: tuple[RatingSignals, ...] = Field((), description="Groups of signals to leave out")

    VARIANTS: ClassVar[dict[str, dict[str, Any]]] = {
        f"no_{name}": {"without": (name,)} for name in get_args(RatingSignals)
    }


class RankingSettings(KithSettings):
    RANKING: ClassVar[dict[str, Any]] = {"epochs": 10, "learning_rate": 0.012, "anneal": 0.7, "ridge": 5.0}

    steps: int = Field(110, ge=1)
    refit_epochs: int = Field(0, ge=0, description="The network holds nothing of any one user, so it needs no refit")
    candidates: int = Field(150, ge=1, description="Retrieved items that the network reorders for one list")
    lists: int | None = Field(
        None, ge=1, description="The most lists to learn from; unset, 14,000 to 45,000 by the kind of data"
    )
    rank: int = Field(256, ge=1, description="The rank of the low-rank filter; it narrows on large data")
    without: tuple[RankingSignals, ...] = Field((), description="Groups of signals to leave out")

    VARIANTS: ClassVar[dict[str, dict[str, Any]]] = {
        f"no_{name}": {"without": (name,)} for name in get_args(RankingSignals)
    }
