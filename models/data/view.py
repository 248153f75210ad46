"""What is known at one point. A model reads nothing else, which is what keeps a target out of its own features."""

import copy
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from features.core.dataset import EVIDENCE, GOAL, NEGATIVE, TEST, TRAIN
from features.core.graph import Graph
from models.data.biases import Biases, fit_biases
from models.data.log import Log
from models.data.problem import ABSENT, Problem
from models.data.sums import totals

HISTORY_COLUMNS = ROLE, TIME, BUCKET, RATING = range(4)  # of a history's values
EVENT_COLUMNS = ROLE, TIME, TYPE, COUNT = range(4)  # of single events; a history has the first two as well
LINK_COLUMNS = WEIGHT, STRENGTH, ONE_WAY, MUTUAL = range(4)  # of `View.friends().values`; the edge features follow
MEMORIES = (0.03, 0.15)  # how far back "recent" reaches, as shares of the rows


class View:
    """The events, rows and links of view `index` of the prepared data (see `features.core.dataset`).

    With `before` in place of an `index`, the view holds the train events before that time. It then lacks what only the
    prepared data has: the means, buckets, trust strengths and co-clicks.

    Attributes:
        rows: `[R]`, the pairs whose ratings are known.
        events, links: `[E]` and `[L]`, those that are known.
    """

    def __init__(self, problem: Problem, index: int | None, before: float | None = None) -> None:
        self.problem, self.dataset, self.index = problem, problem.dataset, index
        dataset, events = self.dataset, self.dataset.events
        self.events = problem.events_up_to(TEST if index == dataset.served_view else TRAIN)
        self.links = dataset.links_in(dataset.train_view if index is None else index)
        if before is None and dataset.fold_starts is not None and index is not None and index < dataset.folds:
            before = dataset.fold_starts[index - 1] if index else -np.inf
        if before is not None:  # an absent time counts as the oldest
            self.rows = (dataset.rows.split == TRAIN) & ~(dataset.rows.rated_at >= before)
            self.events &= ~(events.timestamp >= before)
            self.links &= ~(dataset.links.timestamp >= before)
            return
        assert index is not None
        self.rows = dataset.rows_in(index)
        if index < dataset.folds:  # a fold is hidden in the way that the validation rows are
            hidden = (dataset.rows.fold == index)[events.row]
            self.events &= ~hidden | ((problem.event_roles == EVIDENCE) & problem.evidence_precedes)

    def only(self, users: np.ndarray) -> Self:
        """The same view with just these users' events, and the links from and to them. It is for their profiles."""
        found, chosen, links = copy.copy(self), self.problem.flags(users), self.dataset.links
        found.forget(*(name for name, member in vars(View).items() if isinstance(member, cached_property)))
        found.span, found.events = self.span, self.events & chosen[self.dataset.events.user]
        found.links = self.links & (chosen[links.user] | chosen[links.friend])
        return found

    def forget(self, *names: str) -> None:
        """Free the memory of these properties. They are computed again if they are read."""
        for name in names:
            vars(self).pop(name, None)

    @cached_property
    def roles(self) -> np.ndarray:
        """`[R]`: each pair's role in this view, or ABSENT."""
        return self.problem.roles(self.events)

    @property
    def positive(self) -> np.ndarray:
        """`[R]`: the pairs that are liked, or have evidence and no negative."""
        return self.roles <= EVIDENCE

    @cached_property
    def rated(self) -> np.ndarray:
        """`[R]`: the pairs that have a rating."""
        return self.rows & ~np.isnan(self.dataset.rows.rating)

    @cached_property
    def popularity(self) -> np.ndarray:
        """`[I]`: how many users like each item."""
        return self.count("items", self.roles == GOAL)

    @cached_property
    def current_popularity(self) -> np.ndarray:
        """`[I]`: the `popularity` or, in timed data, the same with most of the weight on the latest rows."""
        if not self.dataset.timed:
            return self.popularity
        liked = self.roles == GOAL
        weights = np.exp(-self.ages(liked) / MEMORIES[0]) + 1e-3
        return totals(self.dataset.rows.item[liked], weights, self.problem.items).astype(np.float32)

    @cached_property
    def listed(self) -> np.ndarray:
        """`[I]`: the items that a list may hold, which have an event or stand in the item table."""
        return (self.count("items", self.roles != ABSENT) > 0) | self.dataset.item_table.listed

    def count(self, side: str, chosen: np.ndarray) -> np.ndarray:
        """How many of the chosen rows each of the "users" or "items" has."""
        node = self.dataset.rows.user if side == "users" else self.dataset.rows.item
        return totals(node[chosen], 1, getattr(self.problem, side)).astype(np.float32)

    @cached_property
    def biases(self) -> Biases:
        problem = self.problem
        mean, user, item = fit_biases(problem.matrix(self.rated), problem.labels[self.rated], problem.ridges)
        return Biases(mean, user[:, 0], item[:, 0])

    def mean(self, side: str) -> np.ndarray:
        """The standardised mean rating of each of the "users" or "items"."""
        return self.problem.standardised(getattr(self.dataset, side).mean[:, self.index])

    @cached_property
    def span(self) -> tuple[float, float]:
        """The times of the earliest and the latest event, or 0 if none has a time."""
        times = self.dataset.events.timestamp
        first, last = (each.reduce(times, where=self.events, initial=np.nan) for each in (np.fmin, np.fmax))
        return float(np.nan_to_num(first)), float(np.nan_to_num(last))

    @property
    def end(self) -> float:
        """Models measure times from here."""
        return self.span[1]

    def last_events(self, chosen: np.ndarray) -> np.ndarray:
        """The position in `Events` of each chosen row's latest event."""
        last = np.zeros(len(chosen), np.int32)
        last[self.dataset.events.row[self.events]] = _positions(self.events)
        return last[chosen]

    def times(self, events: np.ndarray) -> np.ndarray:
        """These events' seconds since `end`, which is negative within the view. An absent time counts as the oldest."""
        times = self.dataset.events.timestamp[events]
        times[np.isnan(times)] = self.span[0]
        times -= self.end
        return times

    def ages(self, chosen: np.ndarray) -> np.ndarray:
        """For each chosen row, the share of the chosen rows that came later."""
        return self._ages(self.last_events(chosen))

    def _ages(self, events: np.ndarray) -> np.ndarray:
        ranks = self.problem.time_ranks[events]
        later = len(ranks) - totals(ranks, 1, ranks.max(initial=0) + 1).cumsum(dtype=np.int32)
        return np.divide(later, max(len(ranks), 1), dtype=np.float32)[ranks]

    def event_values(self, events: np.ndarray, columns: int = len(EVENT_COLUMNS)) -> np.ndarray:
        """`[N, columns]`: the first of the `EVENT_COLUMNS`, for the events at these positions."""
        stored, values = self.dataset.events, np.empty((len(events), columns), np.float32)
        values[:, ROLE], values[:, TIME] = self.problem.event_roles[events], self.times(events)
        for column, source in list({TYPE: stored.type, COUNT: stored.count}.items())[: columns - TYPE]:
            values[:, column] = source[events]
        return values

    @cached_property
    def event_log(self) -> Log:
        events = self.dataset.events
        chosen = _positions(self.events & (self.problem.event_roles != NEGATIVE))
        row, earliest = events.row[chosen], np.zeros(len(self.rows), np.int32)
        earliest[row[::-1]] = chosen[::-1]  # NumPy keeps the last value of a repeated index
        first, age = earliest[row] == chosen, self._ages(chosen)
        del row, earliest
        return Log(chosen, events.user[chosen], events.item[chosen], self.times(chosen), age, first)

    def log(self, length: int) -> Graph:
        """Each user's latest `length` events, most recent first.

        The values are the `EVENT_COLUMNS`, without the type and the count if the data has neither. If its events are
        also all goals, they are just the times.
        """
        events, chosen = self.dataset.events, self._newest_first(self.events)
        plain = len(self.dataset.event_types.names) == 1 and events.count.min() == events.count.max() == 1
        values = self.event_values(chosen, TYPE if plain else len(EVENT_COLUMNS))
        if plain and self.problem.event_roles.max() == GOAL:
            values = values[:, TIME:]
        return Graph.of(self.problem.users, events.user[chosen], events.item[chosen], values, length)

    def _newest_first(self, events: np.ndarray) -> np.ndarray:
        """The positions of the chosen events, by user and then most recent first."""
        chosen = _positions(events)
        ends = np.searchsorted(self.dataset.events.user[chosen], np.arange(self.problem.users + 1, dtype=np.int32))
        mirrored = np.repeat((ends[:-1] + ends[1:] - 1).astype(np.uint32), np.diff(ends))
        mirrored -= np.arange(len(chosen), dtype=np.uint32)
        return chosen[mirrored]

    def user_history(self, roles: np.ndarray, columns: int = len(HISTORY_COLUMNS)) -> Graph:
        """Each user's items whose `roles` are not ABSENT, most recent first, with the first `HISTORY_COLUMNS`."""
        rows, present = self.dataset.rows, roles != ABSENT
        chosen, last = _positions(present), None
        if self.end:
            latest = np.zeros(len(self.events), bool)
            latest[self.last_events(present)] = True
            last = self._newest_first(latest)
            chosen = self.dataset.events.row[last]
        values = roles[chosen, None]
        if columns > 1:
            times = np.zeros(len(chosen), np.float32) if last is None else self.times(last)
            values = self._history_values(chosen, roles, times, rows.user_bucket)[:, :columns]
        return Graph.of(self.problem.users, rows.user[chosen], rows.item[chosen], values)

    def item_history(self, roles: np.ndarray, cap: int) -> Graph:
        """Each item's latest `cap` users whose `roles` are GOAL or EVIDENCE. The column of times is zero."""
        rows = self.dataset.rows
        chosen = rows.by_item[roles[rows.by_item] <= EVIDENCE]
        values = self._history_values(chosen, roles, np.zeros(len(chosen), np.float32), rows.item_bucket)
        return Graph.of(self.problem.items, rows.item[chosen], rows.user[chosen], values, cap)

    def _history_values(
        self, chosen: np.ndarray, roles: np.ndarray, times: np.ndarray, buckets: np.ndarray
    ) -> np.ndarray:
        bucket = np.zeros(len(chosen), np.int8) if self.index is None else buckets[chosen, self.index]
        rating = self.problem.labels[chosen] * self.rows[chosen]
        return np.stack([roles[chosen], times, bucket, rating], 1, dtype=np.float32)

    def link_weights(self) -> np.ndarray:
        """The links' weights relative to the mean, so that their unit does not matter."""
        links = self.dataset.links
        return links.weight[self.links] / (links.weight[~links.late].mean() if not links.late.all() else np.float32(1))

    def trust(self) -> sp.csr_array:
        """The user-by-user matrix of link weights, in the links' own order."""
        links = self.dataset.links
        ends = np.searchsorted(links.user[self.links], np.arange(self.problem.users + 1, dtype=np.int32))
        parts = self.link_weights(), links.friend[self.links], ends.astype(np.int32)
        return sp.csr_array(parts, (self.problem.users,) * 2)

    def friends(self) -> Graph:
        """Whom each user trusts, in a seeded random order, with the `LINK_COLUMNS`."""
        links, chosen = self.dataset.links, self.links
        user, friend = links.user[chosen], links.friend[chosen]
        if self.index is None:
            span = np.int64(self.problem.users)
            mutual, strength = np.isin(user * span + friend, friend * span + user), np.ones(len(user))
        else:
            mutual, strength = links.reciprocal[chosen, self.index], links.strength[chosen, self.index]
        extra, early = np.arcsinh(links.extra), ~links.late
        if early.any():
            extra = (extra - extra[early].mean(0)) / (extra[early].std(0) + 1e-6)
        columns = [*(column[:, None] for column in (self.link_weights(), strength, ~mutual, mutual)), extra[chosen]]
        return Graph.of(self.problem.users, user, friend, np.hstack(columns, dtype=np.float32))

    def coclicks(self) -> Graph:
        """Each item's linked items, strongest first."""
        links = self.dataset.coclicks
        chosen = np.flatnonzero(links.count[:, self.index])
        chosen = chosen[np.lexsort((-links.count[chosen, self.index], links.item[chosen]))]
        return Graph.of(self.problem.items, links.item[chosen], links.other[chosen])


def _positions(chosen: np.ndarray) -> np.ndarray:
    return np.flatnonzero(chosen).astype(np.int32)
