"""Reading runs of format 1, which did not name the signals that `kith`'s network read. This names them."""

from typing import Any

VOTES = {
    "two_hop": ["two_hop"],
    "neighbours": ["neighbours"],
    "friends": ["friends", "alike_friends"],
    "friends_of_friends": ["friends_of_friends", "alike_friends_of_friends"],
}
COMPANY = ["company_bias", "company_fame", "company_spread", "steady_bias", "fame_response", "bias_response"]
PRODUCTS = ["affinity", "own_opinions", "own_factors", "peer_opinions", "circle_opinions", "circle_factors"]


def format_1_signals(run: dict[str, Any], count: int) -> list[str]:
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
