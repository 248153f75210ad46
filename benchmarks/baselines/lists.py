"""Baselines that give one list a user. Each is tuned on the validation rows, and then fitted to all the given rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve

from benchmarks.baselines.numbered import Numbered, best, divided
from benchmarks.held_out import LIST_K, HeldOut
from models.tasks.metrics import average, list_quality

Scores = Callable[[np.ndarray], np.ndarray]  # from users' numbers to their scores of every item
TUNING_USERS, USERS_AT_ONCE = 4000, 512


def als(data: Numbered) -> dict[str, float]:
    """`implicit`'s weighted least squares, of rank 128."""
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    def fit(clicks: sp.csr_array, setting: tuple[float, float]) -> Callable[[None], Scores]:
        with threadpool_limits(1, "blas"):  # it runs its own threads
            model = AlternatingLeastSquares(
                128, alpha=setting[0], regularization=setting[1], iterations=10, random_state=0
            )
            model.fit(sp.csr_matrix(clicks), show_progress=False)
        return lambda _: lambda users: model.user_factors[users] @ model.item_factors.T

    return _tuned(data, fit, [(3, 10), (10, 30), (10, 80), (30, 100)], [None])


def auto_encoder(data: Numbered) -> dict[str, float]:
    """A ridge regression from the degree-normalised matrix to itself. A share of the friends' rows joins the query.

    It is solved in its dual form, and so holds a dense matrix of users by users.
    """

    def fit(clicks: sp.csr_array, ridge: float) -> Callable[[float], Scores]:
        matrix = divided(clicks, 0.35, 0.25)
        overlaps = (matrix @ matrix.T + ridge * sp.eye_array(len(data.users), dtype=np.float32)).toarray(order="F")
        factor, theirs = cho_factor(overlaps, overwrite_a=True, check_finite=False), divided(data.links, 1) @ matrix

        def scores(share: float, users: np.ndarray) -> np.ndarray:
            query = matrix[users] + share * theirs[users]
            return cho_solve(factor, (matrix @ query.T).toarray(), check_finite=False).T @ matrix

        return lambda share: lambda users: scores(share, users)

    return _tuned(data, fit, [3, 10], [0, 0.3, 1])


def _tuned(data: Numbered, fit: Callable[..., Any], settings: Sequence[Any], uses: Sequence[Any]) -> dict[str, float]:
    """`fit(clicks, setting)(use)` gives `Scores`. A `use` needs no new fit."""
    earlier, qualities = data.held.earlier(), {}
    users = earlier.firsts["user"].drop_duplicates().sample(frac=1, random_state=0)[:TUNING_USERS]
    truth = earlier.firsts[earlier.firsts["user"].isin(users)]
    for setting in settings:
        fitted = fit(data.matrix(earlier.given), setting)
        for use in uses:
            found = average(list_quality(truth, _lists(data, earlier, fitted(use), users), LIST_K))
            qualities[setting, use] = found[f"recall@{LIST_K}"] + found[f"ndcg@{LIST_K}"]
    (setting, use), held = max(qualities, key=qualities.__getitem__), data.held
    scores = fit(data.matrix(held.given), setting)(use)
    return held.list_figures(_lists(data, held, scores, held.firsts["user"].drop_duplicates()))


def _lists(data: Numbered, held: HeldOut, scores: Scores, users: pd.Series) -> pd.DataFrame:
    clicks, numbers, found = data.matrix(held.given), data.users.get_indexer(users), []
    for some in np.array_split(numbers, -(-len(numbers) // USERS_AT_ONCE)):
        barred = (clicks[some].toarray() > 0) | (clicks.sum(0) == 0)
        found.append(best(np.where(barred, -np.inf, scores(some)), LIST_K))
    return data.lists(users.to_numpy(), np.vstack(found))
