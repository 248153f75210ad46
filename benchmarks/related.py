"""Recall@20 of `audience` on the test rows and of `people` on later links; and what a stranger learns of one friend."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.held_out import LIST_K, HeldOut
from benchmarks.targets import report
from features.core import command
from features.reading import TRUST, read_frame
from serving.loading import Export

FRIENDS = 200


def recall(truth: pd.Series, lists: np.ndarray) -> float:
    """`truth` has a set for each row of `lists`."""
    return float(
        np.mean([len(right.intersection(listed)) / len(right) for right, listed in zip(truth, lists, strict=True)])
    )


def listed_users(export: Export, signature: str, **asked: pd.Index) -> np.ndarray:
    rows = len(next(iter(asked.values())))
    return export(signature, **asked, k=[LIST_K] * rows, exclude=[[]] * rows)["users"].astype(str)


def audience(export: Export, held: HeldOut) -> list[bool]:
    truth, active = held.firsts.groupby("item")["user"].agg(set), held.given["user"].value_counts().index
    owners = held.given.groupby("item")["user"].agg(set)
    having = (list(owners.get(item, ())) for item in truth.index)
    lists = [active[: LIST_K + len(have)].difference(have, sort=False)[:LIST_K] for have in having]
    baseline = recall(truth, np.array(lists))
    found = recall(truth, listed_users(export, "audience", item=truth.index))
    return [report("the most active users", baseline), report("audience", found, 2 * baseline)]


def people(export: Export, links: pd.DataFrame) -> list[bool]:
    truth = links.groupby("user")["friend"].agg(set)
    return [report("people", recall(truth, listed_users(export, "people", user=truth.index)), 0.26)]


def exposure(export: Export, held: HeldOut) -> None:
    theirs = held.given.groupby("user")["item"].agg(set).sample(FRIENDS, random_state=0)
    for label, friends in (("nobody", [[]] * FRIENDS), ("that user", [[user] for user in theirs.index])):
        lists = export("feed", friends=friends)["items"].astype(str)
        share = np.mean([len(own.intersection(listed)) / LIST_K for own, listed in zip(theirs, lists, strict=True)])
        report(f"share of one user's items in the list of a stranger who follows {label}", share)


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.related", __doc__)
    parser.add_argument(
        "folder", type=Path, help="holds interactions.csv with a split column, and perhaps later_links.csv"
    )
    parser.add_argument("--run", type=Path, required=True, help="as `benchmarks.feed --work` keeps it")
    options = parser.parse_args(arguments)
    held, export = HeldOut(options.folder), Export.newest(options.run / "export")
    exposure(export, held)
    met = audience(export, held)
    if any(options.folder.glob("later_links.csv*")):
        met += people(export, read_frame(options.folder / "later_links.csv*", TRUST))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    command.run(main)
