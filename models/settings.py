"""Typed settings that every model shares. Unknown keys and impossible values are refused."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from features.core.errors import KithError, bad_setting
from features.core.limits import MAX_K


class Settings(BaseModel):
    """The class tables below replace the fields' defaults: first the task's, then a preset, then a variant."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    RATING: ClassVar[dict[str, Any]] = {}
    RANKING: ClassVar[dict[str, Any]] = {}
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {}
    VARIANTS: ClassVar[dict[str, dict[str, Any]]] = {}

    epochs: int = Field(25, ge=1, description="The most passes over the train rows")
    patience: int = Field(5, ge=1, description="Epochs without a better validation result before training stops")
    refit_epochs: int = Field(1, ge=0, description="Passes over all rows that turn the measured model into the served")
    optimizer: Literal["adam", "adagrad", "rmsprop", "sgd"] = Field("adam", description="The Keras optimiser")
    learning_rate: float = Field(0.02, gt=0, description="The first learning rate")
    decay: float = Field(0.7, gt=0, le=1, description="Multiplies the learning rate after an epoch that is no better")
    anneal: float = Field(1.0, gt=0, le=1, description="Multiplies the learning rate after every epoch")
    steps: int = Field(20, ge=1, description="Batches in an epoch, which sets the batch size")
    batch_size: int | None = Field(None, ge=1, description="A fixed batch size, in place of `steps`")
    liked: float | None = Field(None, description="Ranking: the lowest liked rating; unset, any above mid-scale")
    k: int = Field(20, ge=1, le=MAX_K, description="Ranking: the list length that metrics use")

    @classmethod
    def resolve(cls, task: str, chosen: Mapping[str, Any]) -> Self:
        """The task's defaults, then `preset`, then `variant`, then the other chosen keys."""
        chosen = dict(chosen)
        values = dict(getattr(cls, task.upper()))
        for key, table in (("preset", cls.PRESETS), ("variant", cls.VARIANTS)):
            name = str(chosen.pop(key, "default"))
            if name != "default" and name not in table:
                raise KithError(f"{key} {name!r} is not one of: {', '.join(['default', *table])}")
            values |= table.get(name, {})
        if unknown := sorted(set(chosen) - set(cls.model_fields)):
            known = ", ".join(sorted([*cls.model_fields, "preset", "variant"]))
            raise KithError(f"unknown setting {unknown[0]!r}; this model has: {known}")
        try:
            return cls(**values | chosen)
        except ValidationError as error:
            raise bad_setting(error) from None


class EmbeddingSettings(Settings):
    """For models that learn a vector for each user and item."""

    RANKING: ClassVar[dict[str, Any]] = {"patience": 3, "decay": 0.5, "refit_epochs": 2}

    width: int = Field(10, ge=1, description="The embedding width, D")
    ridge: float = Field(
        10.0,
        ge=0,
        description="L2 penalty on the embeddings (`kith`: on the network), against the loss summed over all rows",
    )
    shrinkage: float = Field(10.0, ge=0, description="A node with n rows uses n / (n + shrinkage) of its embedding")
    statistics: bool = Field(True, description="Add a projection of the node's statistics to its embedding")
    recency: float = Field(0.5, ge=0, description="Timed data: the extra weight of the latest item in a user's sum")
    pool: int = Field(
        1024, ge=32, multiple_of=32, description="Ranking: sampled items that a batch's negatives come from"
    )


class PairwiseSettings(EmbeddingSettings):
    """For models whose network sees a user and an item together, and so cannot score a catalogue at once."""

    RANKING: ClassVar[dict[str, Any]] = EmbeddingSettings.RANKING | {"epochs": 20, "ridge": 3.0, "learning_rate": 0.03}

    candidates: int = Field(200, ge=1, description="Retrieved items that the network scores for one list")
    base: Literal["learned", "paper"] = Field(
        "learned", description="The network adds to ridge biases (ranking: to a dot product), or to what the paper has"
    )
    residual: bool = Field(True, description="Add a node's own embedding to what it gathers from others")
    neighbours: int = Field(30, ge=0, description="The most friends or linked items of a node, F")
    history: int = Field(30, ge=1, description="The most recent rows of a node that count, C")
    negatives: Literal[1, 2, 4, 8, 16] = Field(2, description="Ranking: negatives that the network sees for a positive")
    retrieval_width: int = Field(64, ge=1, description="Ranking: the width of the dot product that finds candidates")
    retrieval_ridge: float = Field(5.0, ge=0, description="Ranking: `ridge` for that dot product")
