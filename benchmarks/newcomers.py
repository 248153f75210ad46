"""Recall@20 of `feed` for strangers: users held out of training, and known users who do not say who they are."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.targets import report
from features.core import command
from features.core.dataset import SPLITS, TEST
from features.reading import INTERACTIONS, TRUST, read_frame
from models.registry import MODELS
from models.tasks.metrics import list_quality
from pipeline.preprocess import preprocess
from pipeline.recommend import recommend
from pipeline.train import train

K, HISTORY, HELD_OUT = 20, 5, 0.1


def recall(run: Path, truth: pd.DataFrame, **fields: pd.Series) -> float:
    """Each field is indexed by user."""
    users = truth["user"].unique()
    requests = pd.DataFrame(fields).reindex(users).reset_index(drop=True)  # a named index would count as a column
    lists = recommend(run, requests=requests, k=K)
    return float(list_quality(truth, lists.assign(user=users[lists["request"] - 1]), K)[f"recall@{K}"].mean())


def lists_of(rows: pd.DataFrame, column: str) -> pd.Series:
    return rows.groupby("user")[column].agg(list)


def trained(model: str, rows: pd.DataFrame, links: pd.DataFrame, folder: Path) -> Path:
    preprocess(rows, links, output=folder / "data")
    train(model, folder / "data", folder / "run")
    return folder / "run"


def unseen(options: Any, rows: pd.DataFrame, links: pd.DataFrame, folder: Path) -> list[bool]:
    """Every line is judged on the same items, with the five given ones excluded."""
    sizes = rows["user"].value_counts().sort_index()
    users = sizes[sizes > HISTORY].sample(frac=HELD_OUT, random_state=options.seed).index
    held, stay = rows[rows["user"].isin(users)].sample(frac=1, random_state=options.seed), ~links["friend"].isin(users)
    given = held.groupby("user").cumcount() < HISTORY
    history, friends, rest = lists_of(held[given], "item"), lists_of(links[stay], "friend"), held[~given]
    run = trained(options.model, rows[~rows["user"].isin(users)], links[~links["user"].isin(users) & stay], folder)
    popularity = recall(run, rest, exclude=history)
    return [
        report(f"popularity, {len(users)} held-out users", popularity),
        report("five items", recall(run, rest, history=history), least=1.2 * popularity),
        report("friends alone", recall(run, rest, friends=friends, exclude=history), least=popularity),
        report("both", recall(run, rest, history=history, friends=friends)),
    ]


def unnamed(options: Any, rows: pd.DataFrame, links: pd.DataFrame, folder: Path) -> list[bool]:
    given, test = rows[rows["split"] != TEST], rows[rows["split"] == TEST]
    given = given.assign(split=pd.Series(SPLITS)[given["split"]].to_numpy())
    run, users = trained(options.model, given, links, folder), test["user"].unique()
    known = recall(run, test, user=pd.Series(users, users))
    stranger = recall(run, test, history=lists_of(given, "item"), friends=lists_of(links, "friend"))
    return [report("known users", known), report("their history and friends alone", stranger, least=0.97 * known)]


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.newcomers", __doc__)
    parser.add_argument(
        "folder", type=Path, help="holds interactions.csv, of clicks with a split column, and trust.csv"
    )
    parser.add_argument("--model", choices=MODELS, default="kith")
    parser.add_argument("--seed", type=int, default=0, help="chooses the held-out users and their five items")
    options = parser.parse_args(arguments)
    rows = read_frame(options.folder / "interactions.csv*", INTERACTIONS)[["user", "item", "split"]]
    links = read_frame(options.folder / "trust.csv*", TRUST)[["user", "friend"]]
    with tempfile.TemporaryDirectory() as scratch:
        met = unseen(options, rows[["user", "item"]], links, Path(scratch, "unseen"))
        met += unnamed(options, rows, links, Path(scratch, "unnamed"))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    command.run(main)
