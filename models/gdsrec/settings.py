"""GDSRec's settings, its paper's values, and the paper's variants."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from models.settings import PairwiseSettings


class GDSRecSettings(PairwiseSettings):
    candidates: int = Field(1000, ge=1)
    width: int = Field(16, ge=1, description="The embedding width, D")
    hidden: int = Field(
        16, ge=1, description="The width of GDSRec's attention and preference layers, or of `kith`'s first"
    )
    pooling: Literal["attention", "mean", "max"] = Field("attention", description="How a history becomes one vector")
    buckets: Literal["signed", "absolute", "ratings"] = Field(
        "signed", description="Deviations from the mean with or without their sign, or the ratings themselves"
    )
    trust_strength: bool = Field(True, description="Weigh friends by T; otherwise equally")

    RANKING: ClassVar[dict[str, Any]] = PairwiseSettings.RANKING | {"candidates": 200}
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            "epochs": 300,
            "base": "paper",
            "statistics": False,
            "shrinkage": 0,
            "recency": 0,
            "ridge": 0,
            "buckets": "absolute",
            "decay": 1,
            "width": 256,
            "hidden": 256,
            "optimizer": "rmsprop",
            "learning_rate": 1e-4,
            "batch_size": 128,
            "residual": False,
            "candidates": 10**9,
        }
    }
    VARIANTS: ClassVar[dict[str, dict[str, Any]]] = {
        "mean_pooling": {"pooling": "mean"},
        "max_pooling": {"pooling": "max"},
        "no_social": {"neighbours": 0},
        "equal_trust": {"trust_strength": False},
        "raw_ratings": {"buckets": "ratings"},
        "absolute_buckets": {"buckets": "absolute"},
    }
