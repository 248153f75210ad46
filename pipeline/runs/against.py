"""Scores another system's answers on a run's own held-out rows."""

from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import SPLITS
from features.core.errors import KithError
from models.tasks import metrics
from pipeline.runs import figures
from pipeline.runs.record import Record
from pipeline.runs.their_lists import ranked_lists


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
    if record.task.predicts_ratings:
        theirs = metrics.rating_errors(truth, _scores(record, truth, answers, source))
    else:
        theirs = metrics.list_quality(truth, ranked_lists(record, split, answers, source), record.run["settings"]["k"])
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
