"""What a `Model` answers. Fields have the names of the signature's outputs; lists are best first, and not padded."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    score: float
    known_user: bool
    known_item: bool


@dataclass(frozen=True)
class Items:
    items: list[str]
    scores: list[float]
    ratings: list[float] | None  # predicted, if the run's task is rating


@dataclass(frozen=True)
class Feed(Items):
    known_user: bool


@dataclass(frozen=True)
class Ranking(Feed):
    known_items: list[bool]


@dataclass(frozen=True)
class Reasons(Feed):
    """A feed with, for each item, its kind of reason and the items and friends that make it true."""

    reason: list[str]
    because_items: list[list[str]]
    because_friends: list[list[str]]


@dataclass(frozen=True)
class Similar:
    items: list[str]
    scores: list[float]
    known_item: bool


@dataclass(frozen=True)
class People:
    users: list[str]
    scores: list[float]
    known_user: bool


@dataclass(frozen=True)
class Audience:
    users: list[str]
    scores: list[float]
    known_item: bool


@dataclass(frozen=True)
class Explanation:
    score: float
    parts: dict[str, float]  # they add up to the score
    friends: list[str]
    friend_weights: list[float]
    items: list[str]
    item_weights: list[float]
    details: dict[str, float | list[float]]  # the outputs that only this kind of model has
