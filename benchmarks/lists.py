"""Top-20 lists from a run's export: how much of the exact top 20 they keep, and their rate beside `implicit`'s."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import report
from features.core import command
from features.prepared import load
from pipeline.runs.record import read_run
from serving.loading import Export

K, CHECKED_USERS, REPEATS, BLOCK = 20, 50, 5, 2048

# Run by the peer's own Python: the seconds of each of several `recommend` calls for all users.
IMPLICIT = """
import sys, time
import numpy as np, pandas as pd, scipy.sparse as sp
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

rows = pd.read_parquet(sys.argv[1])
clicks = sp.csr_matrix((np.ones(len(rows), "float32"), (rows.user.factorize()[0], rows.item.factorize()[0])))
with threadpool_limits(1, "blas"):
    model = AlternatingLeastSquares(int(sys.argv[2]), 10, alpha=10, iterations=3, random_state=0)
    model.fit(clicks, show_progress=False)
for threads in (1, None):
    with threadpool_limits(threads, "blas"):
        for _ in range(int(sys.argv[3])):
            start = time.perf_counter()
            model.recommend(np.arange(clicks.shape[0]), clicks, N=20)
            print(clicks.shape[0] / (time.perf_counter() - start), end=" ")
    print()
"""


def top(export: Export, users: np.ndarray) -> np.ndarray:
    return export("recommend", user=users, k=np.full(len(users), K), exclude=np.zeros((len(users), 0), object))["items"]


def kept_share(export: Export, data: Path) -> float:
    """The share of listed items that score at least as well as the 20th best of all that the user lacks."""
    dataset = load(data)
    items, shares = dataset.items.ids[1:], []
    for user in np.random.default_rng(0).choice(np.unique(dataset.rows.user), CHECKED_USERS):
        lacked = np.delete(items, dataset.rows.item[dataset.rows.user == user] - 1)
        asked = dataset.users.ids[[user]]
        scores = pd.Series(export("serving_default", user=asked.repeat(len(lacked)), item=lacked)["score"], lacked)
        shares.append(
            (scores[[item.decode() for item in top(export, asked)[0]]] >= scores.nlargest(K).min() - 1e-5).mean()
        )
    return float(np.mean(shares))


def users_a_second(export: Export) -> float:
    users = pd.read_parquet(export.path / "assets.extra/users.parquet")["user"].to_numpy(object)
    top(export, users[:1])
    rates = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        for first in range(0, len(users), BLOCK):
            top(export, users[first : first + BLOCK])
        rates.append(len(users) / (time.perf_counter() - start))
    return statistics.median(rates)


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.lists", __doc__)
    parser.add_argument("data", type=Path, help="prepared data")
    parser.add_argument("run", type=Path, help="a run trained on it")
    parser.add_argument(
        "--peer", metavar="PYTHON", help="a Python with implicit, pandas and pyarrow, to race HOSR against"
    )
    options = parser.parse_args(arguments)
    export = Export.newest(options.run / "export")
    met = [report("share of the exact top 20 kept", kept_share(export, options.data), least=0.95)]
    if options.peer:
        width = read_run(options.run)["settings"]["width"]
        peer = [options.peer, "-c", IMPLICIT, options.data / "splits.parquet", str(width), str(REPEATS)]
        lines = subprocess.check_output(peer, text=True).splitlines()
        ours, theirs = users_a_second(export), max(statistics.median(map(float, line.split())) for line in lines)
        report("our lists a second", ours)
        report("implicit's, with its better BLAS thread setting", theirs)
        met.append(report("ratio", ours / theirs, least=2))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    command.run(main)
