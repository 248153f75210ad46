"""Puts the held-out rows to the measured model and to the trivial baseline."""

from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import TEST, TRAIN, VALIDATION
from models.tasks import trivial
from models.tasks.examiner import Examiner, list_frame
from pipeline.runs.record import Record

MEASURED_USERS = 20_000  # of a split, on ranking: each list costs the whole catalogue
AUC_ROWS = 100  # of a user


def record_answers(examiner: Examiner, run: dict[str, Any]) -> Record:
    problem, view, dataset = examiner.problem, examiner.view, examiner.problem.dataset
    rows = pd.DataFrame({name: getattr(dataset.rows, name) for name in ("user", "item", "rating", "split")})
    truths = {split: examiner.truth(split, MEASURED_USERS) for split in (VALIDATION, TEST)}
    held = pd.concat(truths.values())
    rows["learned"], rows["target"] = (rows["split"] == TRAIN) | problem.spent, rows.index.isin(held.index)
    rows["baseline"] = pd.Series(trivial.trivial_scores(view, held["user"], held["item"]), held.index)
    if examiner.model.ranking:
        held["negative"] = trivial.fixed_negatives(view, problem.known(TEST), held["user"].to_numpy())
        answered = [_ranked(examiner, split, held.loc[truth.index]) for split, truth in truths.items() if len(truth)]
        scores, lists = map(pd.concat, zip(*answered, strict=True))
        rows = rows.join(scores.drop(columns="negative"))
        rows["negative"] = scores["negative"].reindex(rows.index, fill_value=0)
    else:
        rows["score"] = pd.Series(examiner.ratings(held), held.index)
        lists = pd.DataFrame(columns=["user", "rank", "item", "split", "system"])
    people = {"id": dataset.users.ids, "interactions": view.count("users").astype(int), "friends": view.friends().count}
    return Record(run, pd.DataFrame(people), pd.DataFrame({"id": dataset.items.ids}), rows, lists)


def _ranked(examiner: Examiner, split: int, truth: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores of a split's rows and negatives, and its lists, which leave out what the splits before it hold."""
    view, known, asked = examiner.view, examiner.problem.known(split - 1), truth.groupby("user").head(AUC_ROWS)
    users = np.unique(asked["user"])
    ours, scores = examiner.lists(pd.concat([asked, asked.assign(item=asked["negative"])]), known)
    popular = trivial.popular_lists(view, known, users, examiner.model.settings.k)
    columns = {"score": scores[: len(asked)], "negative_score": scores[len(asked) :]}
    columns["negative_baseline"] = trivial.trivial_scores(view, asked["user"], asked["negative"])
    lists = pd.concat([ours.assign(system="score"), list_frame(users, popular).assign(system="baseline")])
    return asked[["negative"]].assign(**columns), lists.assign(split=split)
