"""Puts the held-out rows to the measured model and to the trivial baseline."""

from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import TEST, TRAIN, VALIDATION
from models.tasks import trivial
from models.tasks.examiner import Examiner, list_frame
from pipeline.runs.record import Record


def record_answers(examiner: Examiner, run: dict[str, Any]) -> Record:
    problem, view = examiner.problem, examiner.view
    dataset, held = problem.dataset, np.r_[problem.split(VALIDATION), problem.split(TEST)]
    rows = pd.DataFrame({name: getattr(dataset.rows, name) for name in ("user", "item", "rating", "split")})
    rows["learned"], rows["target"] = (rows["split"] == TRAIN) | problem.spent, rows.index.isin(held)

    users, asked = dataset.rows.user[held], {"": dataset.rows.item[held]}
    if examiner.model.ranking:
        asked["negative_"] = trivial.fixed_negatives(view, problem.known(TEST), users)
        rows["negative"] = pd.Series(asked["negative_"], held).reindex(rows.index, fill_value=0)
    scores = examiner.scores(np.tile(users, len(asked)), np.concatenate(list(asked.values())))
    for (prefix, items), ours in zip(asked.items(), np.split(scores, len(asked)), strict=True):
        rows[f"{prefix}score"] = pd.Series(ours, held)
        rows[f"{prefix}baseline"] = pd.Series(trivial.trivial_scores(view, users, items), held)

    people = {"id": dataset.users.ids, "interactions": view.count("users").astype(int), "friends": view.friends().count}
    return Record(run, pd.DataFrame(people), pd.DataFrame({"id": dataset.items.ids}), rows, _lists(examiner))


def _lists(examiner: Examiner) -> pd.DataFrame:
    """A split's lists leave out what the user has in the splits before it."""
    problem, frames = examiner.problem, []
    for split in (VALIDATION, TEST) if examiner.model.ranking else ():
        users = np.unique(problem.rows.user[problem.split(split)])
        popular = trivial.popular_lists(examiner.view, problem.known(split - 1), users, examiner.model.settings.k)
        frames.append(examiner.lists(users, split - 1).assign(split=split, system="score"))
        frames.append(list_frame(users, popular).assign(split=split, system="baseline"))
    return pd.concat(frames) if frames else pd.DataFrame(columns=["user", "rank", "item", "split", "system"])
