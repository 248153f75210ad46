"""The `synthetic` dataset: seeded ratings of any size, with social effects planted for a model to find.

Each user belongs to a taste community, which decides what they pick, how they rate it and how generous
they are. Friends come mostly from the same community. Most users have too few rows to show which
community is theirs, so their friends' rows tell a lot.
"""

import numpy as np
import pandas as pd

from features.core.errors import KithError
from features.core.limits import MAX_ROWS, MAX_VOCABULARY

COMMUNITIES = 16
OWN_PICKS = 0.8  # the share of a user's items that come from their community's shelf
OWN_FRIENDS = 0.9
TASTE_WIDTH = 3
# The standard deviations of a rating's parts, in stars.
GENEROSITY, TASTE, QUALITY, HABIT, NOISE = 0.6, 0.6, 0.4, 0.15, 0.4
MEAN_RATING = 3.3
# The weight of the node of rank r is r ** -exponent.
USER_EXPONENT, ITEM_EXPONENT, FAME_EXPONENT = 0.6, 0.7, 0.6
GIANT = 5  # the largest user and item weigh this many times what the power law gives them


def generate(
    rows: int = 30_000, users: int | None = None, items: int | None = None, links: int | None = None, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Exactly `rows` distinct ratings (user, item, rating) and `links` distinct links (user, friend).

    Ids are the numbers from 1, as text, and say nothing about a node's size or community.
    """
    users = max(rows // 5, 50) if users is None else users
    items = max(rows * 2 // 75, 50) if items is None else items
    links = 8 * users if links is None else links
    if min(rows, users, items) < 1 or links < 0 or max(users, items) > MAX_VOCABULARY or rows > MAX_ROWS:
        raise KithError(
            f"a synthetic dataset has 1 to {MAX_ROWS:,} rows, 1 to {MAX_VOCABULARY:,} users and items, and 0 or more "
            f"links, not {rows:,} rows, {users:,} users, {items:,} items and {links:,} links"
        )
    if not (rows <= users * items // 4 and links <= users * (users - 1) // 4):
        raise KithError(
            f"{rows} rows and {links} links do not fit in a quarter of the pairs of {users} users and {items} items"
        )
    random = np.random.default_rng(seed)
    community, shelf = (random.permutation(count) % COMMUNITIES for count in (users, items))

    activity, popularity = power_law(random, users, USER_EXPONENT), power_law(random, items, ITEM_EXPONENT)
    user, item = draw_pairs(random, rows, activity, community, popularity, shelf, OWN_PICKS, loops=True)
    truster, friend = draw_links(random, links, community)
    rating = draw_ratings(random, user, item, community, items)
    user_ids, item_ids = (pd.Index(np.arange(1, count + 1)).astype("str") for count in (users, items))
    return (
        pd.DataFrame({"user": user_ids[user], "item": item_ids[item], "rating": rating}),
        pd.DataFrame({"user": user_ids[truster], "friend": user_ids[friend]}),
    )


def draw_links(random: np.random.Generator, count: int, community: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Who trusts whom, mostly within a community."""
    fame = power_law(random, len(community), FAME_EXPONENT)
    return draw_pairs(random, count, np.sqrt(fame), community, fame, community, OWN_FRIENDS, loops=False)


def draw_ratings(
    random: np.random.Generator, user: np.ndarray, item: np.ndarray, community: np.ndarray, items: int
) -> np.ndarray:
    """Whole stars for each pair of `user` and `item`. `community` is each user's."""
    generosity = random.permutation(np.linspace(-1, 1, COMMUNITIES)) * np.sqrt(3) * GENEROSITY
    taste = random.normal(size=(COMMUNITIES, TASTE_WIDTH)) @ random.normal(size=(TASTE_WIDTH, items))
    rating = (
        MEAN_RATING
        + (generosity[community] + random.normal(0, HABIT, len(community)))[user]
        + (taste * TASTE / np.sqrt(TASTE_WIDTH) + random.normal(0, QUALITY, items))[community[user], item]
        + random.normal(0, NOISE, len(user))
    )
    return rating.round().clip(1, 5)


def power_law(random: np.random.Generator, count: int, exponent: float) -> np.ndarray:
    weights = np.arange(1.0, count + 1) ** -exponent
    weights[0] *= GIANT
    return random.permutation(weights)


def draw_pairs(
    random: np.random.Generator,
    count: int,
    activity: np.ndarray,  # [sources] how often each source is drawn
    home: np.ndarray,  # [sources] its community
    appeal: np.ndarray,  # [targets] how often each target is drawn
    group: np.ndarray,  # [targets] its community
    own_share: float,
    loops: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw distinct pairs, in random order. With the targets sorted by group, a group is one span of their CDF."""
    order = np.argsort(group, kind="stable")
    edges = np.concatenate([[0], np.cumsum(appeal[order])])
    spans = edges[np.searchsorted(group[order], np.arange(COMMUNITIES + 1))]
    found = np.empty(0, np.int64)
    while len(found) < count:
        draws = max(int(1.3 * (count - len(found))), count // 8, 100)
        source = np.repeat(np.arange(len(activity)), random.multinomial(draws, activity / activity.sum()))
        own = random.random(draws) < own_share
        point = random.uniform(np.where(own, spans[home[source]], 0), np.where(own, spans[home[source] + 1], edges[-1]))
        target = order[np.searchsorted(edges[1:-1], point, side="right")]
        found = np.sort(np.concatenate([found, (source * len(appeal) + target)[loops | (source != target)]]))
        found = found[np.diff(found, prepend=-1) > 0]
    return np.divmod(random.permutation(found)[:count], len(appeal))
