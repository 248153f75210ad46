"""One task on one dataset: which rows are targets, and in what units."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from features.core.dataset import EVIDENCE, GOAL, NEGATIVE, SPLITS, TEST, TRAIN, VALIDATION, Dataset
from features.core.errors import KithError
from features.core.graph import Graph
from models.data.biases import RIDGES, fit_biases
from models.data.neighbours import THREADS, Workers

if TYPE_CHECKING:
    from models.tasks.task import Task

ABSENT = 3  # in place of a role, for a pair that has no event


class Problem:
    """What a model is asked to learn from a dataset.

    Models see any rating scale as -2 .. 2, in steps of a quarter of the train rows' range.

    Args:
        liked: The lowest rating that counts as liked. By default, any rating above the middle of the scale does.
        spent: `[R]`, the held-out rows that the starting weights have already learned from. They measure nothing.
        workers: Who builds the lists of neighbours.

    Attributes:
        targets, splits, times: `[R]` each: whether the task predicts the row, in which split, and at what time.
        test_windows: In a backtest's data, the times at which its windows begin.
        last_learned: The last split that the refit learns from. In a backtest the test rows are still to come.
    """

    def __init__(
        self,
        dataset: Dataset,
        task: "Task",
        liked: float | None = None,
        spent: np.ndarray | None = None,
        workers: Workers = THREADS,
    ) -> None:
        self.dataset, self.task, self.rows, self._liked, self.workers = dataset, task, dataset.rows, liked, workers
        self.users, self.items = len(dataset.users.ids), len(dataset.items.ids)
        low, high = dataset.train_scale or (0.0, 0.0)
        self.middle, self.step, self._constant = (low + high) / 2, (high - low) / 4 or 1.0, low == high
        self.targets, self.splits, self.times, self._target_events = task.targets(self)
        self.test_windows = dataset.manifest["source"].get("test_windows", ())
        self.last_learned = VALIDATION if self.test_windows else TEST
        self.spent = np.zeros_like(self.targets) if spent is None else spent & (self.splits != TRAIN)
        for split in (TRAIN, VALIDATION):
            if not len(self.split(split)):
                cause = "is new to the warm-start run" if self.spent.any() else f"has {task.needs}"
                raise KithError(f"no {SPLITS[split]} row {cause}")

    @cached_property
    def labels(self) -> np.ndarray:
        """`[R]`: each row's standardised rating, or 0."""
        return np.nan_to_num(self.standardised(self.rows.rating))

    def standardised(self, ratings: np.ndarray) -> np.ndarray:
        return ((ratings - self.middle) / self.step).astype(np.float32)

    def ratings(self, scores: np.ndarray) -> np.ndarray:
        """Standardised scores on the train rows' scale."""
        return np.clip(scores * self.step + self.middle, *self.dataset.train_scale or (0, 0))

    def disliked(self, ratings: np.ndarray) -> np.ndarray:
        """Which ratings speak against their item. An absent one does not."""
        if self._liked is not None:
            return ratings < np.float32(self._liked)
        return (self.standardised(ratings) <= 1e-6) & (not self._constant)

    @cached_property
    def event_roles(self) -> np.ndarray:
        """`[E]`: the role of each event's type. A rating overrules it: a low one is negative, and any other a goal."""
        events = self.dataset.events
        roles = self.dataset.event_types.roles[events.type]
        roles[(roles == EVIDENCE) & ~np.isnan(events.rating)] = GOAL
        roles[self.disliked(events.rating)] = NEGATIVE
        return roles

    @cached_property
    def has_evidence(self) -> bool:
        """Whether some event type is neither a goal nor a negative."""
        return bool((self.dataset.event_types.roles == EVIDENCE).any())

    @cached_property
    def has_repeats(self) -> bool:
        """Whether users come back to their items in at least one train goal in a hundred."""
        events = self.dataset.events
        goals = events.row[(self.event_roles == GOAL) & (events.split == TRAIN)]
        return bool(np.count_nonzero(np.bincount(goals)) <= 0.99 * len(goals))

    def split(self, split: int) -> np.ndarray:
        """The positions of a split's targets."""
        return np.flatnonzero(self.targets & (self.splits == split) & ~self.spent)

    def events_of(self, rows: np.ndarray) -> np.ndarray:
        """The events that these targets stand for."""
        assert self._target_events is not None, "only the ranking task has them, on timed data"
        return self._target_events[rows]

    def matrix(self, chosen: np.ndarray) -> sp.csr_array:
        """A user-by-item matrix of ones whose entries are the chosen rows, in order."""
        item = self.rows.item[chosen]
        ends = np.searchsorted(self.rows.user[chosen], np.arange(self.users + 1, dtype=np.int32)).astype(np.int32)
        return sp.csr_array((np.ones(len(item), np.float32), item, ends), (self.users, self.items))

    @cached_property
    def time_ranks(self) -> np.ndarray:
        """`[E]`: how many distinct times come before each event's. An absent time counts as the oldest."""
        times = np.fmax(self.dataset.events.timestamp, -np.inf)
        order, ranks = np.argsort(times), np.zeros(len(times), np.int32)
        times.sort()
        ranks[order[1:]] = np.cumsum(times[1:] != times[:-1], dtype=np.int32)
        return ranks

    def events_up_to(self, last_split: int) -> np.ndarray:
        """`[E]`: the events of the splits up to `last_split`.

        Unless the data is timed, the goals and negatives of a pair in a later split are held out with it.
        """
        events = self.dataset.events
        chosen = events.split <= last_split
        if not self.dataset.timed:
            chosen &= (self.rows.split <= last_split)[events.row] | (self.event_roles == EVIDENCE)
        return chosen

    def roles(self, events: np.ndarray) -> np.ndarray:
        """`[R]`: each pair's role, given the chosen `events`: that of its last goal or negative, else EVIDENCE."""
        row, roles = self.dataset.events.row, np.full(len(self.rows.user), ABSENT, np.int8)
        roles[row[events]] = EVIDENCE
        deciding = events & (self.event_roles != EVIDENCE)
        roles[row[deciding]] = self.event_roles[deciding]  # NumPy keeps the last value of a repeated index
        return roles

    def owned(self, events: np.ndarray) -> Graph:
        """The items that each user has, given the chosen `events`. An edge's one value is its role."""
        roles = self.roles(events)
        chosen = (roles == GOAL) | (roles == NEGATIVE)
        return Graph.of(self.users, self.rows.user[chosen], self.rows.item[chosen], roles[chosen, None])

    def known(self, last_split: int, users: np.ndarray | None = None) -> Graph:
        """The items that these `users`, or all, have in the splits up to `last_split`, liked or not."""
        events = self.events_up_to(last_split)
        return self.owned(events if users is None else events & self.flags(users)[self.dataset.events.user])

    def flags(self, users: np.ndarray) -> np.ndarray:
        """`[U]`: whether each user is among these."""
        return np.bincount(users, minlength=self.users) > 0

    @cached_property
    def evidence_precedes(self) -> bool:
        """Whether held-out targets may have evidence among the train events, as a purchase has its views."""
        events = self.dataset.events
        evidence = events.row[(self.event_roles == EVIDENCE) & (events.split == TRAIN)]
        return bool((self.targets[evidence] & (self.splits[evidence] == VALIDATION)).any())

    @cached_property
    def ridges(self) -> np.ndarray:
        """The biases' two penalties, `[1, 2]`, chosen on the validation rows."""
        train, held = self.split(TRAIN), self.split(VALIDATION)
        predicted = fit_biases(self.matrix(train), self.labels[train], RIDGES).predict(
            self.rows.user[held], self.rows.item[held]
        )
        return RIDGES[[np.square(predicted - self.labels[held, None]).mean(0).argmin()]]
