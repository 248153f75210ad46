"""What `where` keeps of the exact best items, and what `diversity` gains in variety and costs in recall."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.held_out import LIST_K, HeldOut
from benchmarks.targets import report
from features.core import command
from features.core.limits import MAX_LIST
from features.reading import read_item_table
from serving.loading import Export

SHELF_USERS, SHELF_SIZES = 150, (30, 300, 3000, 30_000)
DIVERSITIES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0)
MOST_RECALL_LOST = 0.05


def shelves(export: Export, held: HeldOut, values: pd.Series) -> list[bool]:
    """For the values whose numbers of items are nearest to `SHELF_SIZES`, and for all items but those of the first."""
    sizes, users = values.value_counts(), held.firsts["user"].drop_duplicates().sample(frac=1, random_state=0)
    chosen = dict.fromkeys(np.log(sizes / size).abs().idxmin() for size in SHELF_SIZES)
    qualifying = {f"{values.name}={value}": values.index[values == value] for value in chosen}
    first = next(iter(chosen))
    qualifying[f"{values.name}!={first}"] = values.index.unique().difference(values.index[values == first])
    owned, met = held.given.groupby("user")["item"].agg(list), []
    for condition, items in qualifying.items():
        kept = []
        for user in users[: SHELF_USERS // (1 + len(items) // 5000)]:
            listed = export("feed", user=[user], where=[[condition]], k=[LIST_K])["items"][0].astype(str)
            exact = _scores(export, user, items.difference(owned.get(user, []))).nlargest(LIST_K)
            kept.append(exact.index.isin(listed).mean())
        met.append(report(f"share of the exact list kept, {condition} ({len(items):,} items)", np.mean(kept), 0.95))
    return met


def _scores(export: Export, user: str, items: pd.Index) -> pd.Series:
    parts = (items[start : start + MAX_LIST] for start in range(0, len(items), MAX_LIST))
    ranked = (export("rank", user=[user], items=[part.tolist()]) for part in parts)
    return pd.concat(pd.Series(each["scores"][0], each["items"][0].astype(str)) for each in ranked)


def trade(export: Export, held: HeldOut, values: pd.Series) -> pd.DataFrame:
    """Recall, and the mean number of distinct values in a list, at each diversity."""
    users, found = held.firsts["user"].unique(), {}
    for diversity in DIVERSITIES:
        items = export("feed", user=users, diversity=[diversity] * len(users))["items"].astype(str)
        row, place = np.nonzero(items != "")
        lists = pd.DataFrame({"user": users[row], "rank": place + 1, "item": items[row, place]})
        distinct = lists.join(values, on="item").groupby("user")[values.name].nunique().mean()
        found[diversity] = {"recall": held.list_figures(lists)[f"recall@{LIST_K}"], "distinct": distinct}
    return pd.DataFrame(found).T.rename_axis("diversity")


def plot(found: pd.DataFrame, column: str, path: Path) -> None:
    axes = Figure((6, 3.6), dpi=110, layout="constrained").subplots()
    axes.plot(found["distinct"], found["recall"], "o-", color="#0072b2")
    for diversity, point in found.iterrows():
        axes.annotate(f"{diversity:g}", point[["distinct", "recall"]], (5, 4), textcoords="offset points")
    axes.set(xlabel=f"Distinct {column} in a list of {LIST_K}", ylabel=f"Recall@{LIST_K}")
    axes.set_title("Each point is labelled with its diversity", fontsize=10)
    axes.margins(0.07, 0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.savefig(path)


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.shelves", __doc__)
    parser.add_argument("folder", type=Path, help="holds interactions.csv with a split column, and items.csv")
    parser.add_argument("--run", type=Path, required=True, help="a ranking run, as `benchmarks.feed --work` keeps it")
    parser.add_argument("--column", required=True, help="a column of categories or lists")
    parser.add_argument("--only", choices=("shelves", "variety"))
    parser.add_argument("--plot", type=Path, metavar="FILE.png")
    options = parser.parse_args(arguments)
    held, export = HeldOut(options.folder), Export.newest(options.run / "export")
    table = read_item_table(options.folder / "items.csv*").to_pandas()
    values = table.set_index("item")[options.column].explode().fillna("")
    met = shelves(export, held, values) if options.only != "variety" else []
    if options.only != "shelves":
        found = trade(export, held, values[values != ""])
        print(found.round(4).to_string())
        ratios = found / found.iloc[0]
        best = ratios["distinct"][ratios["recall"] >= 1 - MOST_RECALL_LOST].max()
        met.append(report(f"times the distinct {options.column}, for at most 5% of recall", best, 1.3))
        if options.plot:
            plot(found, options.column, options.plot)
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    command.run(main)
