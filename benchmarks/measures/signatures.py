"""The same requests for each signature, whether Python or REST makes them."""

from pathlib import Path
from typing import Any

from benchmarks.inputs import CELEBRITY, DESCRIBED, GIANT, HIT, SKEWED, draw_pairs, draw_users

K, CANDIDATES, KNOWN = 20, 100, 5
REQUESTS = 5000
FULL_FEED, FRESH = "feed, 20 events and a condition", 20
EXPLAINING = ("explain", "reasons")


def instances(data: Path, name: str) -> dict[str, list[dict[str, Any]]]:
    """Many requests of one row, by the signature or by "signature, case", for the input of this `name`."""
    users = draw_users(data, REQUESTS + KNOWN)["user"].tolist()
    items = draw_pairs(data, REQUESTS + CANDIDATES)["item"].tolist()
    listing, turns = {"k": K, "exclude": []}, range(REQUESTS)
    pairs = [{"user": users[n], "item": items[n]} for n in turns]
    feeds = [{"user": users[n], "history": items[n : n + KNOWN], "k": K} for n in turns]
    shelves = {
        FULL_FEED: [
            row | {"history": items[n : n + FRESH], "where": ["in_stock=true" if n % 2 else f"category=c{n % 200}"]}
            for n, row in enumerate(feeds)
        ],
        "feed, where": [row | {"where": ["in_stock=true", "price<=100"]} for row in feeds],
        "feed, 1,000 brands": [row | {"where": [f"brand=b{n}" for n in range(1000)]} for row in feeds[:100]],
    }
    awkward = {
        "feed, the giant user": [row | {"user": GIANT} for row in feeds[:100]],
        "feed, the celebrity": [row | {"user": CELEBRITY} for row in feeds[:100]],
        "feed, after the hit": [row | {"history": [HIT], "friends": [CELEBRITY]} for row in feeds],
        "people, the celebrity": [{"user": CELEBRITY, **listing}],
        **{f"{each}, the hit": [{"item": HIT, **listing}] for each in ("similar", "audience")},
    }
    return (
        (shelves if name in DESCRIBED else {})
        | (awkward if name == SKEWED else {})
        | {
            "serving_default": pairs,
            "recommend": [{"user": users[n], **listing} for n in turns],
            "rank": [{"user": users[n], "items": items[n : n + CANDIDATES]} for n in turns],
            "recommend_new": [
                {"history": items[n : n + KNOWN], "friends": users[n : n + KNOWN], **listing} for n in turns
            ],
            "feed": feeds,
            "feed, diversity": [row | {"diversity": 0.3} for row in feeds],
            **{name: [{"item": items[n], **listing} for n in turns] for name in ("similar", "audience")},
            "people": [{"user": users[n], **listing} for n in turns],
            "reasons": feeds,
            "explain": pairs,
        }
    )


def signature_of(case: str) -> str:
    return case.partition(",")[0]
