"""The lists of the popularity and trending baselines, and the fixed negatives of the AUC."""

import numpy as np

from features.core.graph import Graph
from models.data.view import View


def popular_lists(view: View, known: Graph, users: np.ndarray, k: int) -> np.ndarray:
    """`[B, k]`: the most liked items that each user lacks, padded with 0."""
    return _lacked(view, _ordered(view, view.popularity), known, users[:, None], np.arange(k))


def trending_lists(view: View, barred: Graph, k: int) -> np.ndarray:
    """`[B, k]`: for each node of `barred`, the other items that were liked most of late, padded with 0."""
    rows = np.arange(len(barred.count))[:, None]
    return _lacked(view, _ordered(view, view.current_popularity), barred, rows, np.arange(k))


def fixed_negatives(view: View, known: Graph, users: np.ndarray) -> np.ndarray:
    """For each user, an item of the view that they lack, uniformly and the same for every model; 0 if there is none."""
    catalogue = np.flatnonzero(view.listed)
    has = np.bincount(known.owner, view.listed[known.target], len(known.count))
    nth = np.random.default_rng(0).random(len(users)) * (len(catalogue) - has[users])
    return _lacked(view, catalogue, known, users, nth.astype(np.int64))


def _ordered(view: View, scores: np.ndarray) -> np.ndarray:
    catalogue = np.flatnonzero(view.listed)
    return catalogue[np.argsort(-scores[catalogue], kind="stable")]


def _lacked(view: View, catalogue: np.ndarray, known: Graph, users: np.ndarray, nth: np.ndarray) -> np.ndarray:
    """The `nth` item of `catalogue`, from 0, among those that the user does not have."""
    span = np.int64(len(catalogue) + 1)
    position = np.full(view.problem.items, -1)
    position[catalogue] = np.arange(len(catalogue))
    listed = position[known.target] >= 0
    keys = np.sort(known.owner[listed] * span + position[known.target[listed]])
    first = np.searchsorted(keys, np.arange(len(known.count)) * span)
    gaps = keys - (np.arange(len(keys)) - first[keys // span])  # how many lacked items come before each known one
    skipped = np.searchsorted(gaps, users * span + np.minimum(nth, span - 1), "right") - first[users]
    return np.r_[catalogue, 0][np.minimum(nth + skipped, len(catalogue))]
