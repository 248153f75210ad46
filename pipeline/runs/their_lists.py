"""Another system's answers as ranked lists, in which nothing but its scores or ranks earns credit."""

import numpy as np
import pandas as pd

from features.core.command import say
from features.core.dataset import SPLITS, TRAIN
from features.core.errors import KithError
from pipeline.runs import figures
from pipeline.runs.record import Record

PAIR = ["user", "item"]
TAIL = 0.25  # the last part of a list
LEAST_EVIDENCE = 5  # held-out rows
MOST_PRECISION = 0.9
LEAST_SHARE_MISSED = 0.1  # of the held-out rows that the lists' tails predict just beyond their ends


def ranked_lists(record: Record, split: int, answers: pd.DataFrame, source: str) -> pd.DataFrame:
    """User, rank from 1, and item. What a user already has is skipped, and a user without a list scores 0.

    `answers` has user and item as positions in the record (-1 if unknown), line, and score or rank.
    """
    truth = figures.truth(record, split)[PAIR]
    lists = answers[answers["user"].isin(truth["user"])]
    if lists.empty:
        raise KithError(f"{source} names no user of the run's {SPLITS[split]} rows")
    lists = _ordered(lists, source).merge(record.rows[[*PAIR, "split"]], how="left", on=PAIR)
    known = lists["split"] < split
    lists = lists.assign(skipped=known.groupby(lists["user"]).cumsum())[~known]
    lists["position"] = lists.groupby("user").cumcount() + 1
    lists["length"] = lists.groupby("user")["item"].transform("size")
    if _only_held_out(lists, split, record.run["settings"]["k"]) or _built_around(truth, lists, record, split):
        raise KithError(
            f"{source} cannot rank the catalogue: its items were picked with the {SPLITS[split]} rows in hand (those "
            "rows alone, or with sampled negatives), so any scores would do well. Give a score for every item, or each "
            "user's best items out of the whole catalogue"
        )
    if absent := truth["user"].nunique() - lists["user"].nunique():
        say(f"{source} has no list for {absent:,} of the {truth['user'].nunique():,} users, who score 0")
    rank = lists["position"]
    if "rank" in lists:  # a gap stands for items that the file leaves out, so it stays
        rank = np.maximum(rank, lists["rank"] + int(answers["rank"].min() == 0) - lists["skipped"])
        if moved := (rank > lists["position"]).sum():
            say(f"{source} has gaps in its ranks; the {moved:,} items behind them keep their places")
    return lists.assign(rank=rank)[["user", "rank", "item"]]


def _ordered(lists: pd.DataFrame, source: str) -> pd.DataFrame:
    """Best first. A hash of the pair orders ties, so neither the file's order nor the ids do."""
    keys = {name: name == "rank" for name in ("rank", "score") if name in lists}
    if (empty := lists[lists[next(iter(keys))].isna()]).size:
        raise KithError(f"{source}, line {empty['line'].iloc[0]}: the {next(iter(keys))} is empty")
    lists = lists.assign(lot=pd.util.hash_pandas_object(lists[PAIR], index=False))
    lists = lists.sort_values(["user", *keys, "lot"], ascending=[True, *keys.values(), True])
    if len(keys) == 2 and (rising := lists[lists.groupby("user")["score"].diff() > 0]).size:
        raise KithError(
            f"{source}, line {rising['line'].iloc[0]}: this item has a higher score than one that is ranked before it; "
            "give either the scores or the ranks"
        )
    return lists


def _only_held_out(lists: pd.DataFrame, split: int, k: int) -> bool:
    """Whether the file, or the part of it whose lists are too short to lose anything at `k`, is just held-out rows."""
    held_out = lists["split"] == split
    short = held_out[lists["length"] < k]
    return held_out.mean() > MOST_PRECISION or (short.sum() >= LEAST_EVIDENCE and short.mean() > MOST_PRECISION)


def _built_around(truth: pd.DataFrame, lists: pd.DataFrame, record: Record, split: int) -> bool:
    """Whether the lists hold nearly all held-out rows, wherever the scores put them.

    A list that was cut from a ranking of the catalogue misses about as many just beyond its end as it has just before.
    Items without train rows are left aside, as a system may be unable to score them.
    """
    rows = record.rows
    trained = rows.loc[rows["split"] == TRAIN, "item"].unique()
    known = rows[(rows["split"] < split) & rows["item"].isin(trained)]
    lists = lists[lists["item"].isin(trained)]
    tail = lists[lists["position"] > (1 - TAIL) * lists["length"]]
    users = pd.DataFrame({"listed": lists["user"].value_counts()})
    for name, part in {"known": known, "tail": tail, "hits": tail[PAIR].merge(truth)}.items():
        users[name] = part["user"].value_counts().reindex(users.index, fill_value=0)
    unlisted = len(trained) - users["known"] - users["listed"]
    expected = (users["hits"] * (unlisted / users["tail"].clip(lower=1)).clip(upper=1)).sum()
    wanted = truth[truth["user"].isin(users.index) & truth["item"].isin(trained)]
    missed = len(wanted) - len(wanted.merge(lists[PAIR]))
    return expected >= LEAST_EVIDENCE and missed < LEAST_SHARE_MISSED * expected
