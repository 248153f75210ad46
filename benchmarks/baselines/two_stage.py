"""Baselines for the feed: what is trending; and boosted trees that reorder the candidates of many cheap scorers.

The trees learn from the validation rows, as predicted from the train rows. Nothing here is tuned.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.baselines.numbered import Numbered, best
from benchmarks.baselines.scorers import Scorers
from benchmarks.held_out import LIST_K, NEXT_K, HeldOut

CANDIDATES, REQUESTS_AT_ONCE = 40, 400  # of each scorer
LEARNED_REQUESTS, NEGATIVE_SHARE, ROUNDS = 10, 0.4, 200  # the most of one user; and of a list's wrong items
TREES = {"objective": "lambdarank", "learning_rate": 0.05, "min_data_in_leaf": 200, "feature_fraction": 0.5}
TREES |= {"max_bin": 63, "lambda_l2": 50, "verbose": -1}

Requests = Sequence[dict[str, Any]]


class Candidates(NamedTuple):
    items: np.ndarray  # [B, N]
    real: np.ndarray  # [B, N], False for a repeat or an item that the list may not hold
    features: np.ndarray  # [B, N, F]


def trending(data: Numbered) -> dict[str, float]:
    scorers, listed = Scorers(data, data.held), _listed(data, data.held)

    def answer(task: str, requests: Requests) -> Iterator[np.ndarray]:
        for some in _blocks(requests):
            barred = _barred(some, next(scorers.scores(some, scorers.events_of(some))).values, listed)
            yield best(np.where(barred, -np.inf, scorers.trending), LIST_K)

    return _figures(data, answer)


def two_stage(data: Numbered) -> dict[str, float]:
    import lightgbm

    earlier, trees = data.held.earlier(), {}
    scorers = Scorers(data, earlier)
    for task, (requests, right) in _tasks(data, earlier, LEARNED_REQUESTS).items():
        parts, first, random = [], 0, np.random.default_rng(0)
        for items, real, features in _candidates(scorers, requests, _listed(data, earlier)):
            hits = real & np.isin((first + np.arange(len(items)))[:, None] * len(data.items) + items, right)
            kept = real & hits.any(1, keepdims=True) & (hits | (random.random(hits.shape) < NEGATIVE_SHARE))
            parts.append((features[kept], hits[kept], kept.sum(1)[kept.any(1)]))
            first += len(items)
        features, labels, sizes = map(np.concatenate, zip(*parts, strict=True))
        trees[task] = lightgbm.train(TREES, lightgbm.Dataset(features, labels, group=sizes), ROUNDS)
    scorers = Scorers(data, data.held)

    def answer(task: str, requests: Requests) -> Iterator[np.ndarray]:
        for items, real, features in _candidates(scorers, requests, _listed(data, data.held)):
            scores = np.full(items.shape, -np.inf)
            scores[real] = trees[task].predict(features[real])
            yield np.take_along_axis(items, best(scores, LIST_K), 1)

    return _figures(data, answer)


def _tasks(data: Numbered, held: HeldOut, per_user: int) -> dict[str, tuple[Requests, np.ndarray]]:
    """Each task's requests, and its right answers as a request's position times the items, plus the item."""
    row, users = pd.factorize(held.firsts["user"])
    tasks = {"lists": ([{"user": user} for user in users], row, held.firsts["item"])}
    tasks |= {each.name: (each.requests, np.arange(len(each.items)), each.items) for each in held.next_events(per_user)}
    return {
        name: (requests, row * len(data.items) + data.items.get_indexer(items))
        for name, (requests, row, items) in tasks.items()
    }


def _figures(data: Numbered, answer: Callable[[str, Requests], Iterator[np.ndarray]]) -> dict[str, float]:
    held, users = data.held, data.held.firsts["user"].unique()
    figures = held.list_figures(data.lists(users, np.vstack(list(answer("lists", [{"user": user} for user in users])))))
    for task in held.next_events():
        items = np.vstack(list(answer(task.name, task.requests)))[:, :NEXT_K]
        figures |= task.figures(data.lists(np.arange(len(items)) + 1, items, "request"))
    return figures


def _candidates(scorers: Scorers, requests: Requests, listed: np.ndarray) -> Iterator[Candidates]:
    for some in _blocks(requests):
        events = scorers.events_of(some)
        scores = list(scorers.scores(some, events))
        barred, tie_break = _barred(some, scores[0].values, listed), np.float32(1e-9) * scorers.columns["users"]
        proposed = [
            best(np.where(barred, -np.inf, each.values + tie_break), CANDIDATES) for each in scores if each.proposes
        ]
        items = np.sort(np.hstack(proposed), 1)
        columns = [column[items] for column in scorers.columns.values()]
        for score in scores:
            columns.append(values := np.take_along_axis(score.values, items, 1))
            columns += [values / (np.abs(values).max(1, keepdims=True) + 1e-9)] * score.proposes
        facts = events.groupby("row").agg({"later": "size", "i": "nunique", "age": "min"}).reindex(range(len(some)))
        facts["friends"] = scorers.data.links.sum(1)[scorers.data.users.get_indexer([each["user"] for each in some])]
        columns += [np.broadcast_to(fact.fillna(-1).to_numpy()[:, None], items.shape) for _, fact in facts.items()]
        real = (np.diff(items, axis=1, prepend=-1) > 0) & ~np.take_along_axis(barred, items, 1)
        yield Candidates(items, real, np.stack(columns, 2, dtype=np.float32))


def _listed(data: Numbered, held: HeldOut) -> np.ndarray:
    """The items that a list may hold."""
    if held.tests_new_items:
        return data.items.isin(held.test["item"])
    return data.items.isin(held.given["item"]) | data.table.notna().any(axis=1).to_numpy()


def _barred(requests: Requests, goals: np.ndarray, listed: np.ndarray) -> np.ndarray:
    repeats = np.array([each.get("repeats", False) for each in requests])
    return ~listed | ((goals > 0) & ~repeats[:, None])


def _blocks(requests: Requests) -> Iterator[Requests]:
    return (requests[start : start + REQUESTS_AT_ONCE] for start in range(0, len(requests), REQUESTS_AT_ONCE))
