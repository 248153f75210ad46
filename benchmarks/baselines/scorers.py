"""The cheap scorers of the two-stage baseline: each gives a few requests a score for every item."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial import KDTree

from benchmarks.baselines.numbered import Numbered, divided, summed
from benchmarks.held_out import HeldOut
from features.core.dates import DAY
from models.data.spectrum import spectrum

RANK, SMOOTH_RANK, WINDOW, NEAREST = 192, 128, 8, 400
TRENDS, PARTS = (0.005, 0.03, 0.2), 12  # as shares of the events; and the parts of a day
FADINGS = {"recent": 0.9, "latest": 0.5}


class Score(NamedTuple):
    name: str
    values: np.ndarray  # [B or 1, I]
    proposes: bool = False  # whether its best items are candidates


class Scorers:
    """Built from the events that `held` gives, and from no others."""

    def __init__(self, data: Numbered, held: HeldOut) -> None:
        self.data, self.timed, self._goals = data, "timestamp" in held.given, [goal.lower() for goal in held.goals]
        log = held.given.sort_values("timestamp", kind="stable") if self.timed else held.given.assign(timestamp=0.0)
        log = log.assign(event=log.get("event", ""), **dict(zip("ui", data.cells(log), strict=True)))
        self._log, self._types = log[["u", "i", "timestamp", "event"]], sorted(set(log["event"]) - {""})
        clicks, age = data.matrix(log), 1 - log["timestamp"].rank(pct=True).to_numpy()
        self._matrix, self._lately = divided(clicks, 0.35, 0.3), divided(data.matrix(log, np.exp(-10 * age)), 0.5)
        self._scale = np.maximum(clicks.sum(0), 1) ** np.float32(-0.3)
        _, self._power, self._axes = spectrum(self._matrix, min(RANK, *clicks.shape))
        weights = {"events": np.ones(len(log))} | {name: log["event"] == name for name in self._types}
        weights |= {f"trend {span}": np.exp(-age / span) for span in TRENDS}
        self.columns = {name: np.bincount(log["i"], each, len(data.items)) for name, each in weights.items()}
        self.columns["users"] = clicks.sum(0)
        self.trending = self.columns[f"trend {TRENDS[1]}" if self.timed else "users"]
        self._walks = dict(self._of_sequences(log) if self.timed else ()) | dict(self._of_attributes())

    def _of_sequences(self, log: pd.DataFrame) -> Iterator[tuple[str, Callable[[sp.csr_array], Any]]]:
        shape, forward = (len(self.data.items),) * 2, 0
        for step in range(1, WINDOW + 1):
            pairs = log.assign(next=log.groupby("u")["i"].shift(-step)).dropna(subset="next").query("i != next")
            forward += 0.7**step * summed(pairs["i"].to_numpy(), pairs["next"].to_numpy(), None, shape)
        follows, beside = divided(forward, 0.6, 0.2), divided(forward + forward.T, 0.5, 0.4)
        away, _, towards = spectrum(beside, min(SMOOTH_RANK, shape[0]))
        busy = summed(_part(log["timestamp"].to_numpy()), log["i"].to_numpy(), None, (PARTS, shape[0])).toarray() + 1
        self._busy = busy * busy.sum() / busy.sum(0) / busy.sum(1, keepdims=True)
        yield "follows", lambda query: (query @ follows).toarray()
        yield "beside", lambda query: (query @ beside).toarray()
        yield "smooth", lambda query: query @ away @ towards.T

    def _of_attributes(self) -> Iterator[tuple[str, Callable[[sp.csr_array], Any]]]:
        """Every column but the coordinates is read as tags."""
        table, items = self.data.table.reset_index(drop=True), len(self.data.items)
        if "latitude" in table:
            north, east = (table.pop(name).fillna(0).to_numpy() for name in ("latitude", "longitude"))
            points, count = 111 * np.c_[north, east * np.cos(np.radians(north))], min(NEAREST, items - 1)  # in km
            distances, others = KDTree(points).query(points, np.arange(count) + 2)
            near = summed(
                np.repeat(np.arange(items), count), others.ravel(), 1 / (distances.ravel() + 0.3), (items, items)
            )
            yield "near", lambda query: (query @ near).toarray()
        if len(table.columns):
            words = pd.concat(name + table[name].explode().dropna().astype(str) for name in table)
            codes, distinct = pd.factorize(words)
            tags = divided(summed(words.index.to_numpy(), codes, None, (items, len(distinct))), 0, 0.25)
            tags = sp.diags_array(1 / np.sqrt(tags.power(2).sum(1) + 1e-9)) @ tags
            yield "tags", lambda query: (tags @ (query @ tags).T.toarray()).T

    def events_of(self, requests: Sequence[dict[str, Any]]) -> pd.DataFrame:
        """Each request's stored and fresh events, with its `row`, how many came `later`, and their `age` in seconds."""
        asked = pd.DataFrame({"u": self.data.users.get_indexer([each["user"] for each in requests])})
        fresh = [
            (row, item, time, "".join(self._goals))
            for row, each in enumerate(requests)
            for item, time in zip(
                self.data.items.get_indexer(each.get("history", [])), each.get("times", []), strict=True
            )
        ]
        events = asked.reset_index(names="row").merge(self._log).drop(columns="u")
        events = pd.concat([events, pd.DataFrame(fresh, columns=events.columns).astype(events.dtypes)])
        now = np.array([each.get("now", np.nan) for each in requests])[events["row"]]
        now = np.where(np.isnan(now), events.groupby("row")["timestamp"].transform("max"), now)
        return events.assign(later=events.groupby("row").cumcount(ascending=False), age=now - events["timestamp"])

    def scores(self, requests: Sequence[dict[str, Any]], events: pd.DataFrame) -> Iterator[Score]:
        """The first is how often each request's user has had each item as a goal."""
        shape, later, age = (len(requests), len(self.data.items)), events["later"], events["age"] / DAY

        def own(weights: Any) -> sp.csr_array:
            return summed(events["row"].to_numpy(), events["i"].to_numpy(), weights, shape)

        yield Score("goals", own(events["event"] == "".join(self._goals)).toarray())
        yield Score("trending", self.trending[None], True)
        queries = {"all": own(None).sign()} | {name: own(events["event"] == name) for name in self._types}
        yield from (Score(name, queries[name].toarray(), True) for name in self._types if name not in self._goals)
        if self.timed:
            queries |= {name: own(np.where(later < 12 / (1 - rate), rate**later, 0)) for name, rate in FADINGS.items()}
            yield Score("habit", own(0.97**later).toarray(), True)
            yield from (Score(f"days {days}", own(np.exp(-age / days)).toarray()) for days in (0.2, 7))
            yield Score("own hour", own(np.exp(3 * np.cos(2 * np.pi * age) - 3)).toarray())
            yield Score("busy", self._busy[_part(np.array([each.get("now", 0) for each in requests]))])
        for name, query in queries.items():
            query.eliminate_zeros()
            yield from self._of_query(name, divided(query, 1))
        if self.data.links.nnz:
            friends = divided(self.data.links, 0.5, 0.5)[
                self.data.users.get_indexer([each["user"] for each in requests])
            ]
            yield Score("friends", (friends @ self._matrix).toarray(), True)
            yield Score("friends lately", (friends @ self._lately).toarray())

    def _of_query(self, name: str, query: sp.csr_array) -> Iterator[Score]:
        scaled = query @ sp.diags_array(self._scale)
        yield Score(f"low rank, {name}", scaled @ self._axes / (self._power + 5) @ self._axes.T, True)
        yield Score(f"two hops, {name}", (self._matrix.T @ (self._matrix @ scaled.T).power(2).toarray()).T, True)
        walked = {kind: walk(query) for kind, walk in self._walks.items()}
        if name == "all" and walked.keys() >= {"near", "tags"}:
            walked["near and tags"] = np.sqrt(walked["near"]) * walked["tags"]
        yield from (Score(f"{kind}, {name}", each, kind not in ("beside", "smooth")) for kind, each in walked.items())


def _part(seconds: np.ndarray) -> np.ndarray:
    return (seconds % DAY * PARTS // DAY).astype(int)
