"""Puts the held-out rows to the measured model and to the trivial baseline."""

from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import EVIDENCE, TEST, TRAIN, VALIDATION
from models.data.problem import ABSENT
from models.evaluation.evaluator import Evaluator
from pipeline.runs.record import Record


def record_answers(evaluator: Evaluator, run: dict[str, Any]) -> Record:
    problem, view, dataset = evaluator.problem, evaluator.view, evaluator.problem.dataset
    rows = pd.DataFrame({name: getattr(dataset.rows, name) for name in ("user", "item", "rating")})
    answers = {split: evaluator.answers(split) for split in (VALIDATION, TEST) if len(problem.split(split))}
    measured = pd.concat(answer.rows for answer in answers.values())
    rows["split"], rows["learned"] = problem.splits, (problem.splits == TRAIN) | problem.spent
    rows = rows.assign(target=rows.index.isin(measured.index)).join(measured)
    if "negative" in rows:
        rows["negative"] = rows["negative"].fillna(0).astype(np.int32)
    rows = rows[(dataset.rows.role != EVIDENCE) | rows["rating"].notna()]
    lists = pd.concat(answer.lists.assign(split=split) for split, answer in answers.items())
    interactions = view.count("users", view.roles != ABSENT).astype(int)
    users = pd.DataFrame(
        {"id": dataset.users.ids, "interactions": interactions, "friends": np.diff(view.trust().indptr)}
    )
    return Record(run, users, pd.DataFrame({"id": dataset.items.ids}), rows.reset_index(drop=True), lists)
