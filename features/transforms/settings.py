"""The settings that shape prepared data."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, ValidationError, field_validator

from features.core.errors import bad_setting

BLOCK_ROWS = 1_000_000
SPLIT_SETTINGS = ("split", "shares", "split_seed")
GraphChoice = Literal["real", "none", "shuffled"]


class DataSettings(BaseModel):
    """Each field is an option of `preprocess`, and a keyword of `rebuild`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    goal: tuple[str, ...] = Field((), description="the event types that lists should bring about")
    negative: tuple[str, ...] = Field((), description="the event types that speak against an item")
    split: Literal["auto", "time", "random"] = Field(
        "auto", description="how to split where no split column does: time, random, or auto (time if there are times)"
    )
    shares: tuple[PositiveFloat, PositiveFloat, NonNegativeFloat] = Field(
        (80, 10, 10), description="the splits' relative sizes"
    )
    split_seed: int = Field(0, description="seeds the random split, the folds and the order of ties")
    folds: int = Field(10, ge=2, le=100, description="folds of the train rows; a batch reads features without its own")
    scale: tuple[float, float] | None = Field(None, description="the lowest and highest rating; else it is inferred")
    delta: Annotated[float, Field(ge=0)] | None = Field(
        None, description="two ratings this close agree, in trust strengths; else a quarter of the scale"
    )
    tau: int = Field(5, ge=0, description="items are linked when more users than this have both")
    coclick_neighbours: int = Field(30, ge=1, description="the strongest links kept for each item")
    coclick_history: int = Field(1000, ge=1, description="about how many of one user's items count in co-clicks")
    mutual: bool = Field(False, description="make every link go both ways")
    edge_features: tuple[str, ...] = Field((), description="numeric columns of the trust file to keep as link features")

    @field_validator("goal", "negative", mode="before")
    @classmethod
    def _one_or_several(cls, names: Any) -> Any:
        return (names,) if isinstance(names, str) else () if names is None else names

    @field_validator("goal", "negative")
    @classmethod
    def _in_lower_case(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.strip().lower() for name in names))

    @field_validator("scale")
    @classmethod
    def _rises(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("the lowest rating must be below the highest")
        return scale

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """The settings, or a `KithError` that names the first bad one."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise bad_setting(error) from None
