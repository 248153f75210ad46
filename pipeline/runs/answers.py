"""Puts the held-out rows to the measured model and to the baselines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import EVIDENCE, TEST, TRAIN, VALIDATION
from models.data.problem import ABSENT, Problem
from models.data.view import View
from models.evaluation.evaluator import Evaluator
from pipeline.runs.record import Record


def record_answers(evaluator: Evaluator, run: dict[str, Any], refit: Callable[[], None]) -> Record:
    """A backtest answers its test rows as a served model would, after a `refit` on the validation rows."""
    problem, dataset = evaluator.problem, evaluator.problem.dataset
    users = _sizes(evaluator.view).assign(id=dataset.users.ids)
    answers = {VALIDATION: evaluator.answers(VALIDATION)}
    if problem.test_windows:
        refit()
    if len(problem.split(TEST)):
        answers[TEST] = evaluator.answers(TEST)
    variety = evaluator.variety(*max(answers.items()))
    evaluator.forget()
    rows = _rows(problem, pd.concat(answer.rows for answer in answers.values()))
    lists = pd.concat(answer.lists.assign(split=split) for split, answer in answers.items())
    asked = [each.next_events.assign(split=split) for split, each in answers.items() if each.next_events is not None]
    if dataset.timed:
        users = users.join(_sizes(evaluator.view_for(TEST)).add_prefix("test_"))
    return Record(
        run | {"timed": dataset.timed, "variety": variety},
        users,
        pd.DataFrame({"id": dataset.items.ids}),
        rows,
        lists,
        pd.concat(asked) if asked else None,
    )


def _rows(problem: Problem, measured: pd.DataFrame) -> pd.DataFrame:
    """`Record.rows`. Its columns are made once and not copied, as it has nearly every row."""
    rows, last = problem.rows, VALIDATION if problem.test_windows else TRAIN
    columns = {name: getattr(rows, name) for name in ("user", "item", "rating")}
    columns |= {"split": problem.splits, "learned": (problem.splits <= last) | problem.spent}
    for name, values in measured.assign(target=True).items():
        absent = {"target": False, "negative": np.int32(0)}.get(str(name), np.float32(np.nan))
        columns[str(name)] = np.full(len(rows.user), absent)
        columns[str(name)][measured.index] = values.fillna(absent)
    kept = (rows.role != EVIDENCE) | ~np.isnan(rows.rating)
    return pd.DataFrame(columns if kept.all() else {name: each[kept] for name, each in columns.items()}, copy=False)


def _sizes(view: View) -> pd.DataFrame:
    interactions = view.count("users", view.roles != ABSENT).astype(int)
    return pd.DataFrame({"interactions": interactions, "friends": np.diff(view.trust().indptr)})
