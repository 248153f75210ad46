"""A folder's test events as questions for any recommender, and the figures for its answers."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from features.core.dataset import SPLITS
from features.core.errors import KithError
from features.reading import INTERACTIONS, read_frame
from models.tasks.metrics import average, list_quality

LIST_K, NEXT_K = 20, 10
REQUESTS_PER_USER = 4
PAIR = ["user", "item"]
GOAL = "buy"


class NextEvents(NamedTuple):
    """Feed requests, each made just before a test event, and the items of those events."""

    name: str
    requests: list[dict[str, Any]]
    items: np.ndarray

    def figures(self, lists: pd.DataFrame) -> dict[str, float]:
        """`lists` has `request` and `rank`, both from 1, and `item`. With one right item, recall is the hit rate."""
        truth = pd.DataFrame({"user": np.arange(len(self.items)) + 1, "item": self.items})
        found = average(list_quality(truth, lists.rename(columns={"request": "user"}), NEXT_K))
        return {
            f"{self.name}_hit@{NEXT_K}": found[f"recall@{NEXT_K}"],
            f"{self.name}_ndcg@{NEXT_K}": found[f"ndcg@{NEXT_K}"],
        }


class HeldOut:
    """`given` is all that a model may learn from. `test` holds the test events of the goal's type, in file order."""

    def __init__(self, folder: Path, goal: str = GOAL, rows: pd.DataFrame | None = None) -> None:
        rows = _read(folder) if rows is None else rows
        is_test = rows["split"] == "test"
        is_goal = rows["event"] == goal.lower() if "event" in rows else pd.Series(True, rows.index)
        self.folder, self.goals = folder, [goal] if "event" in rows else []
        self.given, self.test = rows[~is_test], rows[is_test & is_goal]
        self._in_order = self.test.sort_values("timestamp", kind="stable") if "timestamp" in rows else self.test
        repeated = pd.concat([rows[~is_test & is_goal], self._in_order]).duplicated(PAIR)
        self.firsts = self.test[~repeated[self.test.index]]  # in which a user takes an item for the first time
        if self.firsts.empty:
            kind = f" of the type {goal!r}" if self.goals else ""
            raise KithError(f"{folder}/interactions.csv has no test row{kind} whose item is new to its user")

    @property
    def tests_new_items(self) -> bool:
        """Whether nobody has any test item yet. Lists then hold those items alone."""
        return not self.test["item"].isin(self.given["item"]).any()

    def earlier(self) -> HeldOut:
        """The same questions within the given rows, for tuning: of the validation rows, or of a tenth of the items."""
        rows, items = self.given, self.given["item"].drop_duplicates().sample(frac=0.1, random_state=0)
        hidden = rows["item"].isin(items) if self.tests_new_items else rows["split"] == "validation"
        return HeldOut(self.folder, *self.goals, rows=rows.assign(split=np.where(hidden, "test", "train")))

    def list_figures(self, lists: pd.DataFrame) -> dict[str, float]:
        """`lists` has `user`, `rank` from 1, and `item`."""
        found = average(list_quality(self.firsts, lists, LIST_K))
        return {name: found[name] for name in (f"recall@{LIST_K}", f"ndcg@{LIST_K}")}

    def next_events(self, per_user: int = REQUESTS_PER_USER) -> list[NextEvents]:
        """`next_new` if the events have times, and then `next_any` if pairs also repeat."""
        if "timestamp" not in self.test:
            return []
        if self.test["timestamp"].isna().any():
            raise KithError(f"{self.folder}/interactions.csv has test rows with no timestamp")
        tasks = [self._next_events("next_new", self.firsts, per_user, repeats=False)]
        if self.given.duplicated(PAIR).any():
            tasks.append(self._next_events("next_any", self.test, per_user, repeats=True))
        return tasks

    def _next_events(self, name: str, events: pd.DataFrame, per_user: int, repeats: bool) -> NextEvents:
        """A seeded sample of each user's `events`. A request's history is the user's earlier test events."""
        sample = events.sample(frac=1, random_state=0).groupby("user").head(per_user)
        by_user = self._in_order.groupby("user")
        items, times = (by_user[column].agg(list).to_dict() for column in ("item", "timestamp"))
        requests = [
            {"user": user, "history": items[user][:n], "times": times[user][:n], "now": times[user][n]}
            for user, n in zip(sample["user"], by_user.cumcount()[sample.index], strict=True)
        ]
        return NextEvents(name, [request | {"repeats": repeats} for request in requests], sample["item"].to_numpy())


def _read(folder: Path) -> pd.DataFrame:
    rows = read_frame(folder / "interactions.csv*", INTERACTIONS)
    if "split" not in rows:
        raise KithError(f"{folder}/interactions.csv needs a split column, which names the test rows")
    return rows.assign(split=np.array(SPLITS)[rows["split"]])
