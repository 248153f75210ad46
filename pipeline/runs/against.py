"""Scores another system's answers on a run's own held-out rows."""

from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import SPLITS
from features.core.errors import KithError
from models.tasks import metrics
from pipeline.runs import figures
from pipeline.runs.record import Record


def compare_with(record: Record, answers: pd.DataFrame, source: str) -> dict[str, Any]:
    """`answers` has user, item, line, and score or rank. `source` names it in messages."""
    split = figures.final_split(record)
    truth = figures.truth(record, split)
    if (repeats := answers[answers.duplicated(["user", "item"])]).size:
        line, user, item = repeats.iloc[0][["line", "user", "item"]]
        raise KithError(f"{source}, line {line}: user {user!r} and item {item!r} stand here a second time")
    answers = answers.assign(
        user=pd.Index(record.users["id"]).get_indexer(answers["user"]),
        item=pd.Index(record.items["id"]).get_indexer(answers["item"]),
    )
    if record.run["task"] == "rating":
        theirs = metrics.rating_errors(truth, _scores(record, truth, answers, source))
    else:
        theirs = metrics.list_quality(truth, _lists(record, split, answers, source), record.run["settings"]["k"])
    name = figures.headline(record)
    paired = metrics.paired_test(figures.unit_values(record, split)[name], theirs[name])
    return {"split": SPLITS[split], "metrics": metrics.average(theirs), "paired": paired}


def _scores(record: Record, truth: pd.DataFrame, answers: pd.DataFrame, source: str) -> np.ndarray:
    if "score" not in answers:
        raise KithError(f"{source} has no score column, which a run on ratings is compared by")
    scores = truth[["user", "item"]].merge(answers, how="left")["score"].to_numpy()
    if (missing := truth[np.isnan(scores)]).size:
        user, item = record.users["id"][missing["user"].iloc[0]], record.items["id"][missing["item"].iloc[0]]
        raise KithError(
            f"{source} has no score for {len(missing):,} of the {len(truth):,} {SPLITS[truth['split'].iloc[0]]} rows, "
            f"such as user {user!r} and item {item!r}; the prepared data's splits name them all"
        )
    return scores


def _lists(record: Record, split: int, answers: pd.DataFrame, source: str) -> pd.DataFrame:
    """Their lists under our rule: what a user already has is skipped. A user without a list scores 0."""
    if not answers["user"].isin(figures.truth(record, split)["user"]).any():
        raise KithError(f"{source} names no user of the run's {SPLITS[split]} rows")
    known = record.rows.loc[record.rows["split"] < split, ["user", "item"]].assign(known=True)
    lists = answers.merge(known, how="left", on=["user", "item"])
    by_rank = "rank" in lists
    lists = lists[lists["known"].isna()].sort_values("rank" if by_rank else "score", ascending=by_rank, kind="stable")
    return lists.assign(rank=lists.groupby("user").cumcount() + 1)[["user", "rank", "item"]]
