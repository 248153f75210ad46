"""The tables of one view. A model reads nothing else, which is what keeps a target out of its own features."""

import numpy as np

from features.core.graph import Graph
from models.data.evidence import Evidence
from models.data.problem import Problem

LEVELS = 5
LINK_FEATURES = WEIGHT, STRENGTH, ONE_WAY, MUTUAL = range(4)  # columns of `View.friends().values`; extras follow


def statistics_width(task: str) -> int:
    return 2 if task == "ranking" else 5 + LEVELS


class View(Evidence):
    """What is known in view `index` of the prepared data (see `features.core.dataset`)."""

    def __init__(self, problem: Problem, index: int) -> None:
        super().__init__(problem, problem.dataset.rows_in(index), problem.dataset.links_in(index))
        self.index = index
        # For ranking a history is what the user liked; for ratings it is all that they have.
        self._histories = self.targets if problem.task == "ranking" else self.rows

    def user_history(self, cap: int | None = None) -> Graph:
        """Each user's items, most recent first. Values: the deviation bucket, and the standardised rating."""
        rows = self.dataset.rows
        return self._history(np.flatnonzero(self._histories), rows.user, rows.item, rows.user_bucket, "users", cap)

    def item_history(self, cap: int | None = None) -> Graph:
        """The mirror image of `user_history`."""
        rows = self.dataset.rows
        chosen = rows.by_item[self._histories[rows.by_item]]
        return self._history(chosen, rows.item, rows.user, rows.item_bucket, "items", cap)

    def _history(
        self, chosen: np.ndarray, owner: np.ndarray, target: np.ndarray, bucket: np.ndarray, side: str, cap: int | None
    ) -> Graph:
        values = np.column_stack([bucket[chosen, self.index], self.problem.labels[chosen]])
        return Graph.of(getattr(self.problem, side), owner[chosen], target[chosen], values, cap)

    def friends(self) -> Graph:
        """Whom each user trusts, in a seeded random order, with the `LINK_FEATURES`."""
        links, chosen = self.dataset.links, self.links
        mutual = links.reciprocal[chosen, self.index]
        extra, early = np.arcsinh(links.extra), ~links.late
        if early.any():
            extra = (extra - extra[early].mean(0)) / (extra[early].std(0) + 1e-6)
        strength = links.strength[chosen, self.index].astype(np.float32)
        columns = [self.link_weights(), strength, ~mutual, mutual, extra[chosen]]
        return Graph.of(self.problem.users, links.user[chosen], links.friend[chosen], np.column_stack(columns))

    def coclicks(self) -> Graph:
        """Each item's linked items, strongest first."""
        links = self.dataset.coclicks
        chosen = np.flatnonzero(links.count[:, self.index])
        chosen = chosen[np.lexsort((-links.count[chosen, self.index], links.item[chosen]))]
        return Graph.of(self.problem.items, links.item[chosen], links.other[chosen])

    def count(self, side: str) -> np.ndarray:
        """Each of the "users" or "items" number of rows."""
        return getattr(self.dataset, side).count[:, self.index].astype(np.float32)

    def mean(self, side: str) -> np.ndarray:
        return self.problem.standardised(getattr(self.dataset, side).mean[:, self.index])

    def statistics(self, side: str) -> np.ndarray:
        """`[N, statistics_width]`: a node's activity and, for ratings, how it rates or is rated."""
        rows, count = self.dataset.rows, self.count(side)
        columns = [np.log1p(count) / 2 - 1, 1 / (count + 1)]
        if self.problem.task == "rating":
            user, item, labels = rows.user[self.targets], rows.item[self.targets], self.problem.labels[self.targets]
            node, bias = (user, self.biases.user) if side == "users" else (item, self.biases.item)
            error = np.square(labels - self.biases.predict(user, item))
            level = np.rint(np.clip(labels, -2, 2)).astype(np.int64) + 2
            levels = np.bincount(node * np.int64(LEVELS) + level, minlength=len(count) * LEVELS).reshape(-1, LEVELS)
            rated = levels.sum(1)
            spread = np.bincount(node, error - error.sum() / max(len(error), 1), len(count)) / (rated + 3)
            shares = (levels - rated[:, None] * levels.sum(0) / max(len(level), 1)) / (rated[:, None] + 3)
            columns += [2 * bias, (self.mean(side) - self.biases.mean) * rated / (rated + 1), spread, 3 * shares]
        return np.column_stack(columns).astype(np.float32)
