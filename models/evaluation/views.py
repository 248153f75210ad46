"""The view from which the test rows of timed data are answered."""

import numpy as np

from features.core.dataset import VALIDATION
from features.core.graph import Graph
from models.data.view import BUCKET, STRENGTH, View


class BeforeTest(View):
    """The train and validation events, and the links made up to the last of them.

    No prepared view holds just these, so it has no `index`. Its means, buckets, trust strengths and co-clicks are those
    of the `train` view.
    """

    def __init__(self, train: View) -> None:
        super().__init__(train.problem, train.index)
        self._train, self.index = View(train.problem, train.index), None  # without what `train` has computed
        self.events, self.rows = self.problem.events_up_to(VALIDATION), self.dataset.rows.split <= VALIDATION
        self.links = train.links | (self.dataset.links.timestamp <= self.end)

    def mean(self, side: str) -> np.ndarray:
        return self._train.mean(side)

    def coclicks(self) -> Graph:
        return self._train.coclicks()

    def friends(self) -> Graph:
        friends = super().friends()
        friends.values[: self.links.sum(), STRENGTH] = self.dataset.links.strength[self.links, self._train.index]
        return friends

    def _history_values(
        self, chosen: np.ndarray, roles: np.ndarray, times: np.ndarray, buckets: np.ndarray
    ) -> np.ndarray:
        values = super()._history_values(chosen, roles, times, buckets)
        values[:, BUCKET] = buckets[chosen, self._train.index]
        return values
