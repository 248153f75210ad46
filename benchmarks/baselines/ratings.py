"""Baselines that predict ratings. Each is tuned on the validation rows, and then fitted to all the given rows."""

from itertools import product

import numpy as np
import pandas as pd
import scipy.sparse as sp

from benchmarks.baselines.numbered import Numbered, divided
from models.tasks.metrics import average, rating_errors

RIDGES = tuple(product((2, 5, 10, 20), (1, 2, 4, 8)))  # of users, and of items
SWEEPS, FOLDS = 12, 10
TREES = {"learning_rate": 0.05, "min_data_in_leaf": 200, "feature_fraction": 0.7, "verbose": -1}


class Biases:
    """The mean, plus a ridge-penalised offset for each user and each item."""

    def __init__(self, data: Numbered, rows: pd.DataFrame, ridges: tuple[int, int]) -> None:
        self.mean, nodes = rows["rating"].mean(), (rows["u"].to_numpy(), rows["i"].to_numpy())
        self.offsets, centred = [np.zeros(len(data.users)), np.zeros(len(data.items))], rows["rating"] - self.mean
        for _, side in product(range(SWEEPS), (1, 0)):
            size, rest = len(self.offsets[side]), centred - self.offsets[1 - side][nodes[1 - side]]
            count = np.bincount(nodes[side], minlength=size)
            self.offsets[side] = np.bincount(nodes[side], rest, size) / (count + ridges[side])

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        return self.mean + self.offsets[0][rows["u"]] + self.offsets[1][rows["i"]]


def biases(data: Numbered) -> dict[str, float]:
    given, test = _rows(data)
    return _figures(data, Biases(data, given, _ridges(data, given))(test))


def boosted_trees(data: Numbered) -> dict[str, float]:
    """LightGBM, on statistics of the user, the item and the user's friends that leave out the row's own fold."""
    import lightgbm

    given, test = _rows(data)
    ridges, (train, validation) = _ridges(data, given), _split(given)

    def examples(rows: pd.DataFrame) -> "lightgbm.Dataset":
        folds = rows.groupby(np.random.default_rng(0).integers(FOLDS, size=len(rows)))
        columns = [_statistics(data, rows.drop(fold.index), fold, ridges) for _, fold in folds]
        return lightgbm.Dataset(np.vstack(columns), np.concatenate([fold["rating"] for _, fold in folds]))

    judged = lightgbm.Dataset(_statistics(data, train, validation, ridges), validation["rating"])
    stopping = lightgbm.early_stopping(30, verbose=False)
    rounds = lightgbm.train(TREES, examples(train), 1000, [judged], callbacks=[stopping]).best_iteration
    trees = lightgbm.train(TREES, examples(given), rounds)
    return _figures(data, trees.predict(_statistics(data, given, test, ridges)))


def bayesian_fm(data: Numbered) -> dict[str, float]:
    """A factorisation machine of rank 8 over each side's id, its rows, and the user's friends. It is not tuned."""
    import myfm

    given, test = _rows(data)
    rated, users, items = data.matrix(given), len(data.users), len(data.items)
    sides = {
        "u": [sp.eye_array(users), divided(rated, 0.5), divided(data.links, 0.5)],
        "i": [sp.eye_array(items), divided(rated.T, 0.5)],
    }

    def blocks(rows: pd.DataFrame) -> list["myfm.RelationBlock"]:
        tables = {side: sp.csr_matrix(sp.hstack(parts), dtype=np.float64) for side, parts in sides.items()}
        return [myfm.RelationBlock(rows[side].to_numpy(), table) for side, table in tables.items()]

    machine, groups = myfm.MyFMRegressor(rank=8), [part.shape[1] for parts in sides.values() for part in parts]
    machine.fit(None, given["rating"].to_numpy(), blocks(given), n_iter=100, n_kept_samples=70, group_shapes=groups)
    return _figures(data, machine.predict(None, blocks(test)))


def _rows(data: Numbered) -> list[pd.DataFrame]:
    """The given rows and the test rows, with their users' and items' numbers as `u` and `i`."""
    return [rows.assign(**dict(zip("ui", data.cells(rows), strict=True))) for rows in (data.held.given, data.held.test)]


def _split(given: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    return given[given["split"] == "train"], given[given["split"] == "validation"]


def _ridges(data: Numbered, given: pd.DataFrame) -> tuple[int, int]:
    train, validation = _split(given)
    errors = [np.square(Biases(data, train, each)(validation) - validation["rating"]).mean() for each in RIDGES]
    return RIDGES[int(np.argmin(errors))]


def _statistics(data: Numbered, known: pd.DataFrame, asked: pd.DataFrame, ridges: tuple[int, int]) -> np.ndarray:
    fitted, user, item = Biases(data, known, ridges), asked["u"].to_numpy(), asked["i"].to_numpy()
    residual, levels = known["rating"].to_numpy() - fitted(known), np.unique(data.held.given["rating"])
    per_row = np.column_stack([residual**2, known["rating"].to_numpy()[:, None] == levels])
    columns = [fitted(asked)]
    for side, offsets in zip("ui", fitted.offsets, strict=True):
        member = sp.csr_array((np.ones(len(known)), (known[side], np.arange(len(known)))), (len(offsets), len(known)))
        count = member.sum(1)
        columns.append(np.column_stack([offsets, count, member @ per_row / (count + 2)[:, None]])[asked[side]])
    links, friends = data.links, data.links.sum(1)
    columns.append(np.column_stack([friends, links.sum(0), links @ fitted.offsets[0] / (friends + 2)])[user])
    raters, opinion = (
        links[user].multiply(data.matrix(known, each).T.tocsr()[item]).sum(1) for each in (None, residual)
    )
    return np.column_stack([*columns, raters, opinion / (raters + 1)])


def _figures(data: Numbered, scores: np.ndarray) -> dict[str, float]:
    given = data.held.given["rating"]
    return average(rating_errors(data.held.test, np.clip(scores, given.min(), given.max())))
