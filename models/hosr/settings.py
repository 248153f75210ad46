"""HOSR's settings, its paper's values, and the paper's variants."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from models.settings import EmbeddingSettings


class HOSRSettings(EmbeddingSettings):
    steps: int = Field(40, ge=1)
    learning_rate: float = Field(0.01, gt=0)
    ridge: float = Field(5.0, ge=0)
    layers: int = Field(3, ge=1, description="Propagation layers, k")
    aggregation: Literal["attention", "last", "mean"] = Field("attention", description="How the layers become one")
    graph_dropout: float = Field(0.2, ge=0, lt=1, description="The share of links removed, anew each epoch")
    dropout: float = Field(0.1, ge=0, lt=1, description="Embedding dropout, on each layer's output")
    history_dropout: float = Field(0.2, ge=0, lt=1, description="Dropout on the sum of a user's items")
    loss: Literal["softmax", "bpr"] = Field("softmax", description="Ranking: the whole pool against a positive, or one")

    RANKING: ClassVar[dict[str, Any]] = EmbeddingSettings.RANKING | {
        "width": 64,
        "ridge": 6.0,
        "shrinkage": 1.0,
        "dropout": 0.4,
        "epochs": 40,
        "steps": 20,
        "learning_rate": 0.02,
    }
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            "epochs": 300,
            "statistics": False,
            "shrinkage": 0,
            "recency": 0,
            "dropout": 0,
            "history_dropout": 0,
            "decay": 1,
            "width": 10,
            "loss": "bpr",
            "pool": 64,
            "optimizer": "rmsprop",
            "batch_size": 512,
            "learning_rate": 0.003,
            "ridge": 0.3,
            "patience": 20,  # it first learns popularity, and gains nothing more for some ten epochs
        }
    }
    VARIANTS: ClassVar[dict[str, dict[str, Any]]] = {
        "last_layer": {"aggregation": "last"},
        "mean_layers": {"aggregation": "mean"},
        **{f"layers_{k}": {"layers": k} for k in (1, 2, 4)},
    }
