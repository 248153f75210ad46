"""The built-in dataset: a small shop's log, seeded and synthetic, with effects planted for a model to find.

Tastes, friends and ratings are drawn as in `synthetic`. Each function below plants one more effect.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from features.datasets import synthetic
from features.datasets.products import STAPLES, draw_products

VIEW, CART, BUY, HIDE = "view", "cart", "buy", "hide"
USERS, ITEMS, LINKS = 2500, 600, 20_000
NEW_ITEMS = 24  # the last in the item table, which have no events
MINUTE, HOUR, DAY = 60, 3600, 86_400
START, DAYS = 1_704_067_200, 120  # from 1 January 2024
PAIR = ["user", "item"]

PURCHASES = 11_000  # by taste alone
# The pairs that are viewed and never bought. They are few, so that most pairs are rated and the default task is rating.
BROWSED, HIDDEN = 3000, 0.15
TRENDS, TREND_BUYERS, TREND_DAYS = 20, 80, 2
COPIED, COPY_DAYS = 0.15, 3
ACCESSORY_BOUGHT = 0.5
REGULARS, HABIT_DAYS = 300, (5, 15)
VIEWED_FIRST, CARTED_FIRST = 0.7, 0.3


class Shop(NamedTuple):
    events: pd.DataFrame  # user, item, event, rating, timestamp; oldest first
    trust: pd.DataFrame  # user, friend
    items: pd.DataFrame  # item, name, category, tags, price, in_stock


def shop_log(seed: int = 0) -> Shop:
    """Four months of views, carts, purchases and hidden items. A user rates an item when they first buy it.

    Ids are the numbers from 1, as text. Times are seconds since 1970.
    """
    random = np.random.default_rng(seed)
    community = random.permutation(USERS) % synthetic.COMMUNITIES
    shelf = (random.permutation(ITEMS // 2) % synthetic.COMMUNITIES).repeat(2)
    items = draw_products(random, shelf)
    trust = pd.DataFrame(dict(zip(("user", "friend"), synthetic.draw_links(random, LINKS, community), strict=True)))

    picks = _by_taste(random, community, shelf[:-NEW_ITEMS])
    bought = pd.concat([picks[:PURCHASES], _trends(random)])
    bought = pd.concat([bought, _copies(random, bought, trust)])
    bought = pd.concat([bought, _accessories(random, bought)]).sort_values("timestamp").drop_duplicates(PAIR)
    firsts = bought.assign(
        rating=synthetic.draw_ratings(random, bought["user"].to_numpy(), bought["item"].to_numpy(), community, ITEMS)
    )
    staples = bought[items["category"].to_numpy()[bought["item"]] == STAPLES]
    browsed = picks[PURCHASES:].merge(bought[PAIR], how="left_anti")
    events = pd.concat(
        [
            pd.concat([firsts, _habits(random, staples)]).assign(event=BUY),
            _later(random, bought.sample(frac=VIEWED_FIRST, random_state=random), -DAY, -HOUR).assign(event=VIEW),
            _later(random, bought.sample(frac=CARTED_FIRST, random_state=random), -HOUR, 0).assign(event=CART),
            browsed.assign(event=VIEW),
            _later(random, browsed.sample(frac=HIDDEN, random_state=random), 1, MINUTE).assign(event=HIDE),
        ]
    )
    events = events[events["timestamp"].between(0, DAYS * DAY)].sort_values(["timestamp", *PAIR], ignore_index=True)
    events = events.assign(user=_ids(events["user"]), item=_ids(events["item"]), timestamp=START + events["timestamp"])
    items.insert(0, "item", _ids(items.index.to_series()))
    return Shop(events[[*PAIR, "event", "rating", "timestamp"]], trust.apply(_ids), items)


def _ids(numbers: pd.Series) -> pd.Series:
    return (numbers + 1).astype("str")


def _later(random: np.random.Generator, events: pd.DataFrame, least: int, most: int) -> pd.DataFrame:
    return events.assign(timestamp=events["timestamp"] + random.integers(least, most, len(events)))


def _by_taste(random: np.random.Generator, community: np.ndarray, shelf: np.ndarray) -> pd.DataFrame:
    """Distinct pairs at any time, mostly from the shelf of the user's community."""
    count = PURCHASES + BROWSED
    activity = synthetic.power_law(random, USERS, synthetic.USER_EXPONENT)
    appeal = synthetic.power_law(random, len(shelf), synthetic.ITEM_EXPONENT)
    user, item = synthetic.draw_pairs(random, count, activity, community, appeal, shelf, synthetic.OWN_PICKS, True)
    return pd.DataFrame({"user": user, "item": item, "timestamp": random.integers(DAYS * DAY, size=count)})


def _trends(random: np.random.Generator) -> pd.DataFrame:
    """One item after another sells to anyone for a few days. The last is at its peak when the log ends."""
    peaks = np.linspace(DAYS / TRENDS, DAYS, TRENDS).repeat(TREND_BUYERS)
    return pd.DataFrame(
        {
            "user": random.integers(USERS, size=len(peaks)),
            "item": random.choice(ITEMS - NEW_ITEMS, TRENDS, replace=False).repeat(TREND_BUYERS),
            "timestamp": (random.normal(peaks, TREND_DAYS) * DAY).astype(int),
        }
    )


def _copies(random: np.random.Generator, bought: pd.DataFrame, trust: pd.DataFrame) -> pd.DataFrame:
    """Some purchases are copied within days by someone who trusts the buyer."""
    copied = bought.sample(frac=COPIED, random_state=random).rename(columns={"user": "friend"}).merge(trust)
    copies = copied.sample(frac=1, random_state=random).drop_duplicates(["friend", "item"])
    return _later(random, copies[bought.columns], HOUR, COPY_DAYS * DAY)


def _accessories(random: np.random.Generator, bought: pd.DataFrame) -> pd.DataFrame:
    """A main item's accessory often follows it within the hour."""
    mains = bought[bought["item"] % 2 == 0].sample(frac=ACCESSORY_BOUGHT, random_state=random)
    return _later(random, mains.assign(item=mains["item"] + 1), MINUTE, HOUR)


def _habits(random: np.random.Generator, staples: pd.DataFrame) -> pd.DataFrame:
    """Some users buy a staple again every so many days, at about the hour when they first bought it."""
    habits = staples.sample(frac=1, random_state=random).drop_duplicates("user")[:REGULARS]
    turns = pd.DataFrame({"turn": np.arange(1, DAYS // HABIT_DAYS[0] + 1)})
    again = habits.assign(gap=random.integers(*HABIT_DAYS, len(habits))).merge(turns, how="cross")
    again["timestamp"] += again["turn"] * again["gap"] * DAY
    return _later(random, again[staples.columns], -HOUR // 2, HOUR // 2)
