"""SPLITS WIDTH K USERS: `implicit`'s lists a second for so many users, at its better thread setting."""

import json
import statistics
import sys

import numpy as np
import scipy.sparse as sp
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from benchmarks.pairs import read_pairs
from benchmarks.timing import repeated

MOST_SCORES = 1 << 30


def lists_a_second(splits: str, width: int, k: int, most: int) -> float:
    rows = read_pairs(splits)
    clicks = sp.csr_matrix((np.ones(len(rows), "float32"), (rows.user.factorize()[0], rows.item.factorize()[0])))
    # A million items take it a long time for each user, and its rate does not depend on their number.
    users = np.random.default_rng(0).permutation(clicks.shape[0])[: min(most, MOST_SCORES // clicks.shape[1])]
    theirs, times = clicks[users], []
    with threadpool_limits(1, "blas"):  # it runs its own threads
        model = AlternatingLeastSquares(width, 10, alpha=10, iterations=3, random_state=0)
        model.fit(clicks, show_progress=False)
    for threads in (1, None):
        with threadpool_limits(threads, "blas"):
            times.append(statistics.median(repeated(lambda: model.recommend(users, theirs, N=k), 1)))
    return len(users) / min(times)


if __name__ == "__main__":
    print(json.dumps({"rate": lists_a_second(sys.argv[1], *map(int, sys.argv[2:]))}))
