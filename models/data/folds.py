"""The folds that a model learns from: each has target rows, and a view that does not hold them."""

from typing import NamedTuple

import numpy as np

from features.core.dataset import TRAIN
from models.data.problem import Problem
from models.data.view import View


class Fold(NamedTuple):
    """Target rows, and the arguments of the view that they are predicted from."""

    problem: Problem
    rows: np.ndarray
    number: int | None  # of the prepared view
    before: float | None = None
    new_items: np.ndarray | None = None  # [I], items whose events the view lacks

    def view(self) -> View:
        view = View(self.problem, self.number, self.before)
        if self.new_items is not None:
            view.events &= ~self.new_items[self.problem.dataset.events.item]
        return view


def prepared_folds(problem: Problem) -> list[Fold]:
    """The prepared data's folds that have targets: slices of time if it is timed, else random shares.

    The first slice of time has no past, so it only supplies features, unless no other has a target.
    """
    dataset, train = problem.dataset, problem.targets & (problem.splits == TRAIN)
    number = problem.rows.fold if dataset.fold_starts is None else _slice_numbers(problem, dataset.fold_starts)
    folds = [Fold(problem, rows, n) for n in range(dataset.folds) if len(rows := np.flatnonzero(train & (number == n)))]
    return folds if dataset.fold_starts is None else [fold for fold in folds if fold.number] or folds


def time_slices(problem: Problem, shares: np.ndarray) -> list[Fold]:
    """Slices of time that start at these `shares` of the train events, latest first. Their views are not prepared.

    The future holds more new users and items than a random fold does, and a model must learn what to do with them.
    """
    events, train = problem.dataset.events, problem.targets & (problem.splits == TRAIN)
    starts = np.unique(np.nanquantile(events.timestamp[events.split == TRAIN], shares, method="higher"))
    number = _slice_numbers(problem, starts)
    slices = [Fold(problem, np.flatnonzero(train & (number == n)), None, start) for n, start in enumerate(starts, 1)]
    return [fold for fold in slices[::-1] if len(fold.rows)] or prepared_folds(problem)


def new_item_folds(problem: Problem, count: int) -> list[Fold]:
    """The first `count` tenths of the items, in a seeded order. Each fold has all the train rows of its items."""
    tenth = np.random.default_rng(0).integers(10, size=problem.items)
    train = problem.targets & (problem.splits == TRAIN)
    hidden = ((tenth == n) & (np.arange(problem.items) > 0) for n in range(count))
    view = problem.dataset.train_view
    folds = (Fold(problem, np.flatnonzero(train & items[problem.rows.item]), view, new_items=items) for items in hidden)
    return [fold for fold in folds if len(fold.rows)]


def _slice_numbers(problem: Problem, starts: np.ndarray) -> np.ndarray:
    return np.searchsorted(starts, np.nan_to_num(problem.times, nan=-np.inf), "right")


def held_out_fold(problem: Problem) -> Fold:
    """The validation and test rows, predicted from the train rows. Only the refit learns from it."""
    held_out = (problem.splits != TRAIN) & (problem.splits <= problem.last_learned)
    return Fold(problem, np.flatnonzero(problem.targets & held_out), problem.dataset.train_view)
