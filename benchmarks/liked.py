"""How many of the liked test items the lists of a rating run hold, beside the most liked items."""

import sys
from pathlib import Path

import pandas as pd

from benchmarks.targets import report
from features.core import command
from features.core.dataset import TEST
from features.reading import INTERACTIONS, read_frame
from models.tasks.metrics import list_quality
from pipeline.recommend import recommend

K = 20


def popular_lists(given: pd.DataFrame, liked: pd.DataFrame, users: pd.Series) -> pd.DataFrame:
    order, owned = liked["item"].value_counts().index, given.groupby("user")["item"].agg(set)
    lists = []
    for user in users:
        own = owned.get(user, set())
        lacked = [item for item in order[: K + len(own)] if item not in own]
        lists += [(user, rank, item) for rank, item in enumerate(lacked[:K], 1)]
    return pd.DataFrame(lists, columns=["user", "rank", "item"])


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.liked", __doc__)
    parser.add_argument("folder", type=Path, help="holds interactions.csv, with ratings and a split column")
    parser.add_argument("runs", type=Path, nargs="+", help="rating runs that were trained without the test rows")
    options = parser.parse_args(arguments)
    rows = read_frame(options.folder / "interactions.csv*", INTERACTIONS)
    given, liked = rows["split"] != TEST, rows["rating"] > (rows["rating"].min() + rows["rating"].max()) / 2
    truth = rows[liked & ~given]
    users = truth["user"].drop_duplicates()

    def recall(lists: pd.DataFrame) -> float:
        return float(list_quality(truth, lists, K)[f"recall@{K}"].mean())

    popularity = recall(popular_lists(rows[given], rows[given & liked], users))
    report("popularity", popularity)
    met = [report(str(run), recall(recommend(run, users.to_frame(), K)), 0.9 * popularity) for run in options.runs]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    command.run(main)
