"""Puts the held-out rows to the measured model and to the baselines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import EVIDENCE, TEST, TRAIN, VALIDATION
from models.data.problem import ABSENT
from models.data.view import View
from models.evaluation.evaluator import Evaluator
from pipeline.runs.record import Record


def record_answers(evaluator: Evaluator, run: dict[str, Any], refit: Callable[[], None]) -> Record:
    """A backtest answers its test rows as a served model would, after a `refit` on the validation rows."""
    problem, dataset = evaluator.problem, evaluator.problem.dataset
    rows = pd.DataFrame({name: getattr(dataset.rows, name) for name in ("user", "item", "rating")})
    answers = {VALIDATION: evaluator.answers(VALIDATION)}
    if problem.test_windows:
        refit()
    if len(problem.split(TEST)):
        answers[TEST] = evaluator.answers(TEST)
    measured = pd.concat(answer.rows for answer in answers.values())
    learned = VALIDATION if problem.test_windows else TRAIN
    rows["split"], rows["learned"] = problem.splits, (problem.splits <= learned) | problem.spent
    rows = rows.assign(target=rows.index.isin(measured.index)).join(measured)
    if "negative" in rows:
        rows["negative"] = rows["negative"].fillna(0).astype(np.int32)
    rows = rows[(dataset.rows.role != EVIDENCE) | rows["rating"].notna()]
    lists = pd.concat(answer.lists.assign(split=split) for split, answer in answers.items())
    asked = [each.next_events.assign(split=split) for split, each in answers.items() if each.next_events is not None]
    users = _sizes(evaluator.view).assign(id=dataset.users.ids)
    if dataset.timed:
        users = users.join(_sizes(evaluator.view_for(TEST)).add_prefix("test_"))
    return Record(
        run | {"timed": dataset.timed, "variety": evaluator.variety(*max(answers.items()))},
        users,
        pd.DataFrame({"id": dataset.items.ids}),
        rows.reset_index(drop=True),
        lists,
        pd.concat(asked) if asked else None,
    )


def _sizes(view: View) -> pd.DataFrame:
    interactions = view.count("users", view.roles != ABSENT).astype(int)
    return pd.DataFrame({"interactions": interactions, "friends": np.diff(view.trust().indptr)})
