"""What each group of `kith`'s ranking signals is worth, on the validation rows of prepared data.

The signals are computed once. For each group, the network learns again from the same start with that group's signals
blanked. The candidates stay the same, so this leaves out what a group adds to retrieval.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from features.core import command
from features.core.dataset import VALIDATION
from features.prepared import load
from models.data.problem import Problem
from models.data.requests import Request, user_tables
from models.data.view import View
from models.framework import keras, tf
from models.kith.ranking.lists import ListMaker, Lists, Questions, timed_questions, user_questions
from models.kith.ranking.model import Kith
from models.query import build_query
from models.tasks.registry import TASKS
from models.tracing import as_tensors
from pipeline.training.batches import Batches

USERS, EVENTS = 4000, 9000  # the most that are judged
METRICS = {"recall@20": 20, "next_new_hit@10": 10, "next_any_hit@10": 10}
BLANK = 1e9  # as a signal's spread


def group_signals(model: Kith, view: View) -> dict[str, set[str]]:
    query = build_query(user_tables(view, None, model.reading).profiles, Request.of(np.zeros(1)))
    responses = model.encode_query(as_tensors(model.tables(view)), query).responses
    return {
        group.name: {*response.features(query.user, query.user[None]), *response.facts}
        for group, response in zip(model.groups, responses, strict=True)
    }


def recall(model: Kith, asked: Questions, lists: Lists, k: int) -> float:
    """A next-event question has one target, so its recall is its hit rate."""
    blocks = np.array_split(lists.signals, asked.size // 256 + 1)
    scores = np.concatenate([model.predict_from(tf.constant(block)).score for block in blocks])
    best = np.argsort(-np.where(lists.present, scores, -np.inf), 1)[:, :k]
    return float((np.take_along_axis(lists.label > 0, best, 1).sum(1) / asked.targets.count).mean())


def ablate(data: Path) -> Iterator[tuple[str, dict[str, float]]]:
    problem = Problem(load(data), TASKS["ranking"])
    keras.utils.set_random_seed(0)
    model, view = Kith(problem, Kith.Settings.resolve("ranking", {})), View(problem, problem.dataset.train_view)
    batches, rows = Batches(model), problem.split(VALIDATION)
    questions = [user_questions(problem, rows, USERS)]
    questions += list(timed_questions(view, rows, EVENTS))[1:] if problem.dataset.timed else []
    made = ListMaker(model, model.signals)(view, model.tables(view), view.listed, questions, None)
    judged = list(zip(METRICS.items(), questions, (lists for _, lists in made), strict=False))
    start, settings = model.get_weights(), model.settings
    anneal = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * settings.anneal if epoch else rate)
    for name, signals in ({"none": set()} | group_signals(model, view)).items():
        model.set_weights(start)
        model.spread.assign(tf.where([each in signals for each in model.signal_names], BLANK, model.spread))
        model.compile()
        model.fit(
            batches.dataset(), steps_per_epoch=batches.steps(), epochs=settings.epochs, callbacks=[anneal], verbose=0
        )
        yield name, {metric: recall(model, asked, lists, k) for (metric, k), asked, lists in judged}


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.ablation", __doc__)
    parser.add_argument("data", type=Path, help="the folder that preprocess wrote")
    table = pd.DataFrame(dict(ablate(parser.parse_args(arguments).data))).T.rename_axis("without")
    print(table.round(4).to_string())


if __name__ == "__main__":
    command.run(main)
