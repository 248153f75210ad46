"""The inputs as files: generated at a size or in an awkward shape, or read from the user's folders."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from features.core.atomic import staged
from features.core.errors import KithError
from features.datasets.synthetic import generate

Frames = tuple[pd.DataFrame, pd.DataFrame | None]  # interactions, and trust links if there are any

SMALL = "small"  # the synthetic dataset at its default size
SHAPE_ROWS, ID_LENGTH = 60_000, 500
SKEWED, GIANT, CELEBRITY, HIT, GIANT_EVENTS = "skewed", "giant", "celebrity", "1", 100_000
YEAR = 365 * 86_400


def long_ids() -> Frames:
    rows, links = generate(SHAPE_ROWS)
    for frame, column in ((rows, "user"), (rows, "item"), (links, "user"), (links, "friend")):
        frame[column] = frame[column].str.rjust(ID_LENGTH, "x")  # they differ only at the end
    return rows, links


def giant_user() -> Frames:
    """One user has a third of the rows, and trusts everybody."""
    own = SHAPE_ROWS // 3
    rows, links = generate(SHAPE_ROWS - own, items=own)
    ratings = np.random.default_rng(0).choice(rows["rating"], own)
    rated = pd.DataFrame({"user": "giant", "item": np.arange(1, own + 1).astype(str), "rating": ratings})
    return pd.concat([rows, rated]), pd.concat(
        [links, pd.DataFrame({"user": "giant", "friend": rows["user"].unique()})]
    )


def described_log(events: int, users: int, items: int, links: int) -> Frames:
    """Purchases at random times of one year. `item_table` describes their items."""
    rows, trust = generate(events, users, items, links)
    return rows.drop(columns="rating").assign(
        timestamp=np.random.default_rng(0).integers(YEAR, size=events) + 1_700_000_000
    ), trust


def skewed_log(events: int, users: int, items: int, links: int) -> Frames:
    """Beside an ordinary log: a user with 100,000 events, one whom all follow, and an item in half of all events."""
    (rows, trust), random = (
        described_log(events // 2 - GIANT_EVENTS, users, items, links - users),
        np.random.default_rng(1),
    )
    own = rows.sample(GIANT_EVENTS, replace=True, random_state=0)
    own = own.assign(user=GIANT, item=random.integers(1, items + 1, GIANT_EVENTS).astype(str))
    hits = rows.sample(events // 2, replace=True, random_state=1).assign(item=HIT)
    hits["timestamp"] = random.permutation(hits["timestamp"])
    fans = pd.DataFrame({"user": np.arange(1, users + 1).astype(str), "friend": CELEBRITY})
    return pd.concat([rows, own, hits, rows[:50].assign(user=CELEBRITY)]), pd.concat([trust, fans])


def item_table(items: int, added: int = 0) -> pd.DataFrame:
    """The same `items` each time, and then `added` more, of the brand "new"."""
    at = np.arange(items + added)

    def drawn(seed: int, values: int) -> pd.Series:
        return pd.Series(np.random.default_rng(seed).integers(values, size=len(at)))

    columns = {"item": (at + 1).astype(str), "category": "c" + drawn(0, 200).astype(str)}
    columns["brand"] = ("b" + drawn(1, 5000).astype(str)).where(at < items, "new")
    columns["tags"] = "t" + drawn(2, 50).astype(str) + "|u" + drawn(3, 500).astype(str)
    return pd.DataFrame(columns | {"price": drawn(4, 20_000) / 100, "in_stock": drawn(5, 10) < 7})


SHAPES: dict[str, Callable[[], Frames]] = {
    "dense": partial(generate, SHAPE_ROWS, users=500, items=480, links=25_000),
    "sparse": partial(generate, SHAPE_ROWS, users=200_000, items=200_000, links=20_000),
    "no-graph": lambda: (generate(SHAPE_ROWS)[0], None),
    "long-ids": long_ids,
    "giant-user": giant_user,
}
LARGE: dict[str, Callable[[], Frames]] = {
    f"{scale}M": partial(generate, *(scale * count for count in (1_000_000, 50_000, 20_000, 500_000)))
    for scale in (1, 10)
}
FIFTIETH, FIFTH, FULL = "1M-events", "10M-events", "50M-events"
DESCRIBED = {  # events, users, items and links
    "100k-items": (1_000_000, 50_000, 100_000, 400_000),
    SKEWED: (2_000_000, 100_000, 100_000, 600_000),
    "1M-items": (5_000_000, 200_000, 1_000_000, 2_000_000),
    FIFTIETH: (1_000_000, 40_000, 20_000, 400_000),
    FIFTH: (10_000_000, 400_000, 200_000, 4_000_000),
    FULL: (50_000_000, 2_000_000, 1_000_000, 20_000_000),
}
GENERATED = SHAPES | LARGE | {name: partial(described_log, *sizes) for name, sizes in DESCRIBED.items()}
GENERATED[SKEWED] = partial(skewed_log, *DESCRIBED[SKEWED])


def write_files(name: str, datasets: Path | None, folder: Path) -> None:
    """Write interactions.csv, any trust.csv and item-table.csv, and test.csv with the rows kept from Kith."""
    if name in GENERATED:
        rows, links = GENERATED[name]()
    elif datasets:
        rows, links = (read_table(datasets / name, kind) for kind in ("interactions", "trust"))
    else:
        raise KithError(f"name the folder that holds {name}/interactions.csv with --datasets")
    held = rows["split"] == "test" if "split" in rows else np.zeros(len(rows), bool)
    with staged(folder) as draft:
        draft.mkdir()
        rows[~held].to_csv(draft / "interactions.csv", index=False)
        rows[held].to_csv(draft / "test.csv", index=False)
        if links is not None:
            links.to_csv(draft / "trust.csv", index=False)
        if name not in GENERATED and datasets and any((datasets / name).glob("items.csv*")):
            read_table(datasets / name, "items").to_csv(draft / "item-table.csv", index=False)
        if name in DESCRIBED:
            item_table(DESCRIBED[name][2]).to_csv(draft / "item-table.csv", index=False)


def read_table(folder: Path, kind: str) -> pd.DataFrame:
    paths = sorted(folder.glob(f"{kind}.csv*"))
    if not paths:
        raise KithError(f"{folder} holds no {kind}.csv")
    return pd.concat([pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths])


def draw_pairs(data: Path, count: int) -> pd.DataFrame:
    """Users and items of prepared data, each drawn as often as its events."""
    rows, random = pd.read_parquet(data / "splits.parquet", columns=["user", "item"]), np.random.default_rng(0)
    return pd.DataFrame({name: rows[name].array.take(random.integers(len(rows), size=count)) for name in rows})


def draw_users(data: Path, count: int) -> pd.DataFrame:
    users = pd.read_parquet(data / "splits.parquet", columns=["user"]).drop_duplicates().sort_values("user")
    return users.sample(count, replace=count > len(users), random_state=0)
