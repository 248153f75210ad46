"""SPLITS WIDTH K: the lists a second of `implicit`'s `recommend` for all users, at its better thread setting."""

import json
import statistics
import sys

import numpy as np
import scipy.sparse as sp
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from benchmarks.pairs import read_pairs
from benchmarks.timing import repeated


def lists_a_second(splits: str, width: int, k: int) -> float:
    rows = read_pairs(splits)
    clicks = sp.csr_matrix((np.ones(len(rows), "float32"), (rows.user.factorize()[0], rows.item.factorize()[0])))
    users, times = np.arange(clicks.shape[0]), []
    with threadpool_limits(1, "blas"):  # it runs its own threads
        model = AlternatingLeastSquares(width, 10, alpha=10, iterations=3, random_state=0)
        model.fit(clicks, show_progress=False)
    for threads in (1, None):
        with threadpool_limits(threads, "blas"):
            times.append(statistics.median(repeated(lambda: model.recommend(users, clicks, N=k), 1)))
    return len(users) / min(times)


if __name__ == "__main__":
    print(json.dumps({"rate": lists_a_second(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))}))
