"""DANSER's settings, its paper's values, and the paper's variants."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from models.settings import PairwiseSettings


class DanserSettings(PairwiseSettings):
    attention: bool = Field(True, description="Weigh neighbours by attention; otherwise equally")
    sides: Literal["both", "user", "item"] = Field("both", description="Which graphs are read")
    fusion: Literal["policy", "max", "mean", "concatenation", "weights"] = Field(
        "policy", description="How the four towers become one"
    )
    heads: int = Field(4, ge=1, description="Policy heads, L")
    policy_every: int = Field(1, ge=1, description="Network steps for each policy step, n_p")
    policy_learning_rate: float = Field(0.1, gt=0, description="For the heads' plain gradient ascent")
    dropout: float = Field(
        0.1, ge=0, lt=1, description="DANSER: on each tower layer's input; HOSR: on each layer's output"
    )
    local_l1: float = Field(1e-4, ge=0, description="The local-graph regulariser's weight, λ")

    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            "epochs": 300,
            "base": "paper",
            "statistics": False,
            "shrinkage": 0,
            "recency": 0,
            "ridge": 0,
            "residual": False,
            "decay": 1,
            "batch_size": 64,
            "dropout": 0.5,
            "local_l1": 0.001,
            "optimizer": "adagrad",
            "learning_rate": 0.1,
            "policy_every": 1000,
            "policy_learning_rate": 0.01,
            "candidates": 10**9,
        }
    }
    VARIANTS: ClassVar[dict[str, dict[str, Any]]] = {
        "dual_emb": {"neighbours": 0},
        "dual_gcn": {"attention": False},
        "user_gat": {"sides": "user"},
        "item_gat": {"sides": "item"},
        **{f"fusion_{name}": {"fusion": name} for name in ("max", "mean", "concatenation", "weights")},
    }
