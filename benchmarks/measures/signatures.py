"""The same requests for each signature, whether Python or REST makes them."""

from pathlib import Path
from typing import Any

from benchmarks.inputs import draw_pairs, draw_users

K, CANDIDATES, KNOWN = 20, 100, 5
REQUESTS = 5000


def instances(data: Path) -> dict[str, list[dict[str, Any]]]:
    """By signature, many requests of one row."""
    users = draw_users(data, REQUESTS + KNOWN)["user"].tolist()
    items = draw_pairs(data, REQUESTS + CANDIDATES)["item"].tolist()
    listing, turns = {"k": K, "exclude": []}, range(REQUESTS)
    pairs = [{"user": users[n], "item": items[n]} for n in turns]
    return {
        "serving_default": pairs,
        "recommend": [{"user": users[n], **listing} for n in turns],
        "rank": [{"user": users[n], "items": items[n : n + CANDIDATES]} for n in turns],
        "recommend_new": [{"history": items[n : n + KNOWN], "friends": users[n : n + KNOWN], **listing} for n in turns],
        "feed": [{"user": users[n], "history": items[n : n + KNOWN], "k": K} for n in turns],
        "similar": [{"item": items[n], **listing} for n in turns],
        "explain": pairs,
    }
