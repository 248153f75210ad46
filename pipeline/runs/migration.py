"""Reading the weights of earlier run formats.

Format 1 did not name the signals that `kith`'s network read. Format 2 had other names for some signals and weights,
and did not name the levels of the rating scale.
"""

from typing import Any

import numpy as np

from features.core.dataset import TRAIN
from models.kith.rating.levels import level_labels
from pipeline.runs.record import Record

Run = dict[str, Any]

VOTES = {
    "two_hop": ["two_hop"],
    "neighbours": ["neighbours"],
    "friends": ["friends", "alike_friends"],
    "friends_of_friends": ["friends_of_friends", "alike_friends_of_friends"],
}
COMPANY = ["company_bias", "company_fame", "company_spread", "steady_bias", "fame_response", "bias_response"]
PRODUCTS = ["affinity", "own_opinions", "own_factors", "peer_opinions", "circle_opinions", "circle_factors"]


def run(record: Record, weights: dict[str, np.ndarray]) -> tuple[Run, dict[str, np.ndarray]]:
    """The description and the named weights of a run of any format, as the present format has them."""
    described = record.run
    if described["format"] >= 3:
        return described, weights
    if "centre" in weights:
        described = _with_signals(described, len(weights["centre"]))
    if "offset" in weights:
        ratings = record.rows.loc[record.rows["split"] == TRAIN, "rating"].dropna().to_numpy(np.float32)
        described = described | {"levels": level_labels(ratings)}
    return described, {path.replace("retriever.", "base."): weight for path, weight in weights.items()}


def checkpoint(identity: Run, weights: list[np.ndarray]) -> tuple[Run, list[np.ndarray]]:
    """The identity and the weights, in order, of a checkpoint of any format."""
    if "format" in identity:
        return identity, weights
    settings = identity["settings"]
    if "without" in settings:  # the last two weights are the signals' centre and spread
        return _with_signals(identity, len(weights[-1])), weights
    if identity["task"] == "ranking" and settings.get("sides") == "item" and settings["neighbours"]:
        return identity, weights[:2] + weights[3:]  # this variant's base read the social graph
    return identity, weights


def _with_signals(described: Run, count: int) -> Run:
    signals = described.get("signals") or format_1_signals(described, count)
    return described | {"signals": [name.replace("fame", "popularity") for name in signals]}


def format_1_signals(run: Run, count: int) -> list[str]:
    """Only their `count` tells whether the run had `recency`, which depended on its data."""
    name = _ranking if run["task"] == "ranking" else _rating
    without = set(run["settings"]["without"])
    return max((name(without), name(without | {"recency"})), key=lambda names: len(names) == count)


def _kept(without: set[str], *groups: tuple[str, list[str]]) -> list[str]:
    return [name for group, names in groups if group not in without for name in names]


def _rating(without: set[str]) -> list[str]:
    def side(name: str, social: list[str]) -> list[str]:
        columns = _kept(
            without,
            ("", ["bias", "count", "rarity", "residual"]),
            ("levels", [*(f"level_{level}" for level in range(5)), "variance"]),
            ("company", COMPANY),
            ("recency", ["bias_0.03", "count_0.03", "bias_0.15", "count_0.15"]),
            ("", social),
            ("low_rank", ["taste_bias"]),
        )
        return [f"{name}_{column}" for column in columns]

    pair = _kept(without, ("low_rank", PRODUCTS), ("company", ["user_response", "item_response"]))
    user = side("user", ["friends", "friends_bias", "followers", "followers_bias"])
    return ["base", "friends_who_rated", "friends_residual", *pair, *user, *side("item", ["followers"])]


def _ranking(without: set[str]) -> list[str]:
    votes = _kept(without, *VOTES.items())
    bands = ["low_rank", "low_rank_16", "low_rank_64", *_kept(without, ("friends", ["friends_low_rank"]))]
    return _kept(
        without,
        ("", ["blend"]),
        ("low_rank", [*bands, "low_rank_cosine"]),
        ("", votes),
        ("least_squares", ["least_squares"]),
        ("", ["fame", "fans_activity"]),
        ("recency", ["fame_0.03", "fame_0.15"]),
        ("", ["activity", "circle", "items_fame", *(f"{name}_size" for name in [*votes, "low_rank"])]),
    )
