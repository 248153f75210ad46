"""The built-in shop's item table. Products come in twos: a main item, and then its accessory of the same brand."""

from itertools import product

import numpy as np
import pandas as pd

STAPLES = "pantry"  # the category that people buy from again and again
# A category, its usual price, a main item and its accessory.
KINDS = (
    ("camping", 90, "Tent", "Sleeping Bag"),
    ("camping", 40, "Stove", "Kettle"),
    ("shoes", 80, "Boots", "Boot Polish"),
    ("shoes", 70, "Trainers", "Insoles"),
    ("kitchen", 30, "Teapot", "Teacups"),
    ("kitchen", 45, "Knife", "Chopping Board"),
    ("music", 200, "Guitar", "Guitar Strap"),
    ("music", 150, "Turntable", "Speakers"),
    ("office", 120, "Desk", "Desk Lamp"),
    ("office", 20, "Fountain Pen", "Ink"),
    (STAPLES, 9, "Coffee", "Biscuits"),
    (STAPLES, 6, "Pasta", "Pesto"),
)
ACCESSORY_PRICE, IN_STOCK = 0.4, 0.9
# One tag for each taste community.
STYLES = (
    *("alpine", "bold", "classic", "coastal", "compact", "floral", "handmade", "industrial"),
    *("luxury", "minimal", "nordic", "pastel", "retro", "rustic", "sporty", "urban"),
)
OTHER_TAGS = ("gift", "imported", "local", "recycled")
SYLLABLES = (
    ("Bel", "Cor", "Dun", "Fen", "Hal", "Kes", "Lum", "Mar", "Nev", "Tor", "Vel", "Wyn"),
    ("a", "e", "i", "o"),
    ("bry", "dell", "fa", "lin", "mont", "rik", "sko", "vane"),
)


def draw_products(random: np.random.Generator, shelf: np.ndarray) -> pd.DataFrame:
    """A row for each item, with no ids. Each even row is a main item. `shelf` is the community that likes each item."""
    count = len(shelf)
    brands = random.choice(["".join(parts) for parts in product(*SYLLABLES)], count // 2, replace=False).repeat(2)
    kinds = pd.DataFrame(KINDS, columns=["category", "price", "main", "accessory"])
    kinds = kinds.iloc[random.integers(len(kinds), size=count // 2).repeat(2)].reset_index(drop=True)
    is_main = np.arange(count) % 2 == 0
    price = kinds["price"] * np.where(is_main, 1, ACCESSORY_PRICE) * random.lognormal(0, 0.3, count)
    return pd.DataFrame(
        {
            "name": pd.Series(brands) + " " + kinds["main"].where(is_main, kinds["accessory"]),
            "category": kinds["category"],
            "tags": np.array(STYLES)[shelf] + "|" + random.choice(OTHER_TAGS, count),
            "price": price.round(2),
            "in_stock": random.random(count) < IN_STOCK,
        }
    )
