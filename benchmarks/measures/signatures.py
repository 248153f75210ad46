"""The same requests for each signature, whether Python or REST makes them."""

from pathlib import Path
from typing import Any

from benchmarks.inputs import draw_pairs, draw_users

K, CANDIDATES, KNOWN = 20, 100, 5
REQUESTS = 5000
EXPLAINING = ("explain", "reasons")


def instances(data: Path, described: bool) -> dict[str, list[dict[str, Any]]]:
    """Many requests of one row, by the signature or by "signature, case". Shelves need a `described` input."""
    users = draw_users(data, REQUESTS + KNOWN)["user"].tolist()
    items = draw_pairs(data, REQUESTS + CANDIDATES)["item"].tolist()
    listing, turns = {"k": K, "exclude": []}, range(REQUESTS)
    pairs = [{"user": users[n], "item": items[n]} for n in turns]
    feeds = [{"user": users[n], "history": items[n : n + KNOWN], "k": K} for n in turns]
    shelves = {
        "feed, where": [row | {"where": ["in_stock=true", "price<=100"]} for row in feeds],
        "feed, 1,000 brands": [row | {"where": [f"brand=b{n}" for n in range(1000)]} for row in feeds[:100]],
    }
    return (shelves if described else {}) | {
        "serving_default": pairs,
        "recommend": [{"user": users[n], **listing} for n in turns],
        "rank": [{"user": users[n], "items": items[n : n + CANDIDATES]} for n in turns],
        "recommend_new": [{"history": items[n : n + KNOWN], "friends": users[n : n + KNOWN], **listing} for n in turns],
        "feed": feeds,
        "feed, diversity": [row | {"diversity": 0.3} for row in feeds],
        **{name: [{"item": items[n], **listing} for n in turns] for name in ("similar", "audience")},
        "people": [{"user": users[n], **listing} for n in turns],
        "reasons": feeds,
        "explain": pairs,
    }


def signature_of(case: str) -> str:
    return case.partition(",")[0]
