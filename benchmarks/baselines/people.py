"""A baseline for whom to follow, judged on the folder's later_links.csv."""

import numpy as np
import scipy.sparse as sp

from benchmarks.baselines.numbered import Numbered, best
from benchmarks.held_out import LIST_K
from features.reading import TRUST, read_frame

USERS_AT_ONCE = 512


def adamic_adar(data: Numbered) -> dict[str, float]:
    """Each shared neighbour counts by one over the logarithm of their degree. The number of followers breaks ties."""
    later = read_frame(data.held.folder / "later_links.csv*", TRUST)
    truth = later[later["user"].isin(data.users)].groupby("user")["friend"].agg(set)
    circle, users, found = (data.links + data.links.T).sign(), data.users.get_indexer(truth.index), []
    weighted = sp.diags_array(1 / np.log(np.maximum(circle.sum(1), 2))) @ circle
    for some in np.array_split(users, -(-len(users) // USERS_AT_ONCE)):
        scores = (circle[some] @ weighted).toarray() + 1e-6 * np.log1p(data.links.sum(0))
        scores[data.links[some].toarray() > 0] = scores[np.arange(len(some)), some] = -np.inf
        found.extend(data.users.to_numpy()[best(scores, LIST_K)])
    shares = [len(right.intersection(listed)) / len(right) for right, listed in zip(truth, found, strict=True)]
    return {f"recall@{LIST_K}": float(np.sum(shares)) / later["user"].nunique()}
