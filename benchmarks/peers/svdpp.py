"""SPLITS: Surprise's SVD++ with its defaults (20 factors, 20 epochs) and its rating cache. It can use one core only."""

import json
import sys
import time

import numpy as np
from surprise import Dataset, Reader, SVDpp

from benchmarks.pairs import read_pairs
from models.tasks.metrics import average, rating_errors

if __name__ == "__main__":
    start = time.perf_counter()
    rows = read_pairs(sys.argv[1]).dropna(subset="rating")
    train, validation = (rows[rows["split"] == name][["user", "item", "rating"]] for name in ("train", "validation"))
    dataset = Dataset.load_from_df(train, Reader(rating_scale=(train["rating"].min(), train["rating"].max())))
    model = SVDpp(cache_ratings=True, random_state=0).fit(dataset.build_full_trainset())
    seconds = time.perf_counter() - start
    scores = np.array([guess.est for guess in model.test(validation.itertuples(index=False))])
    rmse = average(rating_errors(validation, scores))["rmse"]
    print(
        json.dumps(
            {"value": rmse, "epochs": model.n_epochs, "seconds": seconds, "elapsed": time.perf_counter() - start}
        )
    )
