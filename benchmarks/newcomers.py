"""Recall@20 of `recommend_new` for users held out of training, beside popularity."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.targets import report
from features.core import command
from features.reading import INTERACTIONS, TRUST, read_frame
from models.tasks.metrics import list_quality
from pipeline.preprocess import preprocess
from pipeline.train import train
from serving.loading import Export

K, HISTORY, HELD_OUT = 20, 5, 0.1


def padded(rows: pd.DataFrame, column: str, users: np.ndarray) -> np.ndarray:
    table = rows.assign(slot=rows.groupby("user").cumcount()).pivot(index="user", columns="slot", values=column)
    return table.reindex(users).fillna("").to_numpy(object)


def recall(export: Export, users: np.ndarray, truth: pd.DataFrame, **lists: np.ndarray) -> float:
    nothing = np.zeros((len(users), 0), object)
    inputs = {"history": nothing, "friends": nothing, "exclude": nothing, "k": np.full(len(users), K)} | lists
    items = [item.decode() for item in export("recommend_new", **inputs)["items"].ravel()]
    found = pd.DataFrame({"user": users.repeat(K), "rank": np.tile(np.arange(K) + 1, len(users)), "item": items})
    return float(list_quality(truth, found, K)[f"recall@{K}"].mean())


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.newcomers", __doc__)
    parser.add_argument("folder", type=Path, help="holds interactions.csv and trust.csv, of clicks")
    parser.add_argument("--seed", type=int, default=0, help="chooses the users and their five items")
    options = parser.parse_args(arguments)
    rows = read_frame(options.folder / "interactions.csv*", INTERACTIONS)[["user", "item"]]
    links = read_frame(options.folder / "trust.csv*", TRUST)[["user", "friend"]]
    sizes = rows["user"].value_counts().sort_index()
    users = sizes[sizes > HISTORY].sample(frac=HELD_OUT, random_state=options.seed).index.to_numpy(object)

    held, stay = rows[rows["user"].isin(users)].sample(frac=1, random_state=options.seed), ~links["friend"].isin(users)
    given = held.groupby("user").cumcount() < HISTORY
    history, friends = (
        padded(held[given], "item", users),
        padded(links[links["user"].isin(users) & stay], "friend", users),
    )
    with tempfile.TemporaryDirectory() as scratch:
        data, run = Path(scratch, "data"), Path(scratch, "run")
        preprocess(rows[~rows["user"].isin(users)], links[~links["user"].isin(users) & stay], output=data)
        train("hosr", data, run, settings={"epochs": 1, "refit_epochs": 0})  # every model answers newcomers alike
        export = Export.newest(run / "export")

    rest = held[~given]  # every line is judged on the same items, with the five given ones excluded
    popularity = recall(export, users, rest, exclude=history)
    report(f"popularity, {len(users)} users", popularity)
    met = [
        report("five items", recall(export, users, rest, history=history), least=1.2 * popularity),
        report("friends alone", recall(export, users, rest, friends=friends, exclude=history), least=popularity),
    ]
    report("both", recall(export, users, rest, history=history, friends=friends))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    command.run(main)
