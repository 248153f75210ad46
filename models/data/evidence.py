"""What follows from any subset of the rows, without the tables that Beam computed for the views."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from features.core.dataset import TRAIN
from models.data.biases import Biases, fit_biases
from models.data.problem import Problem

MEMORIES = (0.03, 0.15)  # how far back "recent" reaches, as shares of the rows
CUTS = np.linspace(0.2, 1, 9)  # forecasts start at these shares of the train rows


class Evidence:
    """`rows [R]` and `links [L]` are masks."""

    def __init__(self, problem: Problem, rows: np.ndarray, links: np.ndarray) -> None:
        self.problem, self.dataset, self.rows, self.links = problem, problem.dataset, rows, links
        self.targets = rows & problem.targets

    def trust(self) -> sp.csr_array:
        """The user-by-user matrix of link weights, in the links' own order."""
        links = self.dataset.links
        ends = np.cumsum(np.bincount(links.user[self.links], minlength=self.problem.users))
        parts = self.link_weights(), links.friend[self.links], np.r_[0, ends].astype(np.int32)
        return sp.csr_array(parts, (self.problem.users,) * 2)

    def link_weights(self) -> np.ndarray:
        """Relative to the mean, so that their unit does not matter."""
        links = self.dataset.links
        return links.weight[self.links] / (links.weight[~links.late].mean() if not links.late.all() else np.float32(1))

    @cached_property
    def popularity(self) -> np.ndarray:
        """How many users like each item."""
        liked = self.dataset.rows.item[self.rows & self.problem.liked]
        return np.bincount(liked, minlength=self.problem.items).astype(np.float32)

    @cached_property
    def biases(self) -> Biases:
        problem = self.problem
        mean, user, item = fit_biases(problem.matrix(self.targets), problem.labels[self.targets], problem.ridges)
        return Biases(mean, user[:, 0], item[:, 0])

    def ages(self) -> np.ndarray:
        """For each target, the share of the targets that came later."""
        times = self.dataset.rows.timestamp[self.targets]
        return 1 - np.searchsorted(np.sort(times), times, "right") / max(len(times), 1)


def forecasts(problem: Problem) -> Iterator[tuple[Evidence, np.ndarray]]:
    """Slices of the train rows in time, latest first, each with the evidence that came before it.

    The future holds more new users and items than a random fold does, and a model must learn what to do with them.
    """
    times, train = problem.rows.timestamp, problem.rows.split == TRAIN
    cuts = np.r_[np.unique(np.quantile(times[train], CUTS[:-1], method="higher")), np.inf]
    for start, end in zip(cuts[-2::-1], cuts[:0:-1], strict=True):
        rows = np.flatnonzero(train & problem.targets & (times >= start) & (times < end))
        yield Evidence(problem, train & (times < start), ~problem.dataset.links.late), rows
