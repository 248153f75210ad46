"""A small dataset with every awkward kind of node, and models built on it without training."""

import numpy as np
import pandas as pd

from features.datasets.synthetic import generate
from features.prepared import load
from pipeline.preprocess import preprocess

LONER, LURKER, GLUTTON, NEWCOMER = "no friends", "no rows", "has everything", "only held out"
ONE_HIT, NEW_ITEM = "one five-star rating", "only in test"
COMPARISON = {"models": ["hosr"], "seeds": 1, "settings": {"epochs": 1, "layers": 1}}
BACKTEST = {"models": ["hosr"], "windows": 2, "settings": {"epochs": 1, "layers": 1}}


def settings(name):
    """Few candidates, so that retrieval leaves some items out."""
    return {"epochs": 3, "steps": 12} | ({"candidates": 60} if name in ("danser", "gdsrec", "kith") else {})


def frames():
    rows, links = generate(rows=2400, users=160, items=90, links=900, seed=1)
    rows["split"] = np.random.default_rng(0).choice(["train", "validation", "test"], len(rows), p=[0.76, 0.12, 0.12])
    odd = [
        *((LONER, item, 4.0, "train") for item in ("1", "2", "3")),
        *((GLUTTON, item, 1.0 + n % 5, "train") for n, item in enumerate(rows["item"].unique())),
        (GLUTTON, ONE_HIT, 5.0, "train"),
        (GLUTTON, NEW_ITEM, 3.0, "test"),
        (NEWCOMER, "4", 5.0, "test"),
    ]
    links = pd.concat([links, pd.DataFrame({"user": [LURKER], "friend": ["1"]})], ignore_index=True)
    links["weight"] = 1.0 + np.arange(len(links)) % 3
    return pd.concat([rows, pd.DataFrame(odd, columns=rows.columns)], ignore_index=True), links


def timed_frames():
    """The same users and items as a log in time: views and purchases, some repeated, and a few dislikes."""
    (rows, links), random = frames(), np.random.default_rng(0)
    rows = rows[~rows["user"].isin([GLUTTON, NEWCOMER])]
    log = rows.assign(event=np.select([rows["rating"] > 2, rows["rating"] > 1], ["buy", "view"], "dislike"))
    log = pd.concat([log, log.sample(300, random_state=0).assign(event="view"), log.sample(200, random_state=1)])
    log = log.assign(timestamp=1.7e9 + 600 * random.permutation(len(log))).sort_values("timestamp", ignore_index=True)
    return log[["user", "item", "event", "timestamp"]], links


def item_table(added=0):
    """The items "1" to "90", five that have no events, and then `added` more."""
    random, ids = np.random.default_rng(0), [*map(str, range(1, 91)), *(f"unsold {n}" for n in range(5))]
    ids += [f"added {n}" for n in range(added)]
    at = np.arange(len(ids))
    columns = {"item": ids, "name": [f"Thing {n}" for n in at], "category": np.array(list("aaabbcde"))[at % 8]}
    columns |= {"tags": [f"t{n % 3}|u{n % 5}" for n in at], "price": 5.0 + at, "in_stock": at % 3 > 0}
    return pd.DataFrame(columns | {"latitude": 48 + random.random(200)[at] / 10, "longitude": 2.0})


PRIVATE = ["2", "3", "5", "8", "13"]
TYPES = {"goal": ["buy"], "negative": ["dislike"]}


def prepare(folder, rows, links=None, **options):
    preprocess(rows, links, output=folder, **{"folds": 3, "tau": 2} | options)
    return folder


def build(name, task, folder, jitter=0.3, **settings):
    """A model whose weights are all random, so that no term is too small to matter."""
    from models.data.problem import Problem
    from models.framework import keras
    from models.registry import model_class
    from models.tasks.registry import TASKS

    kind = model_class(name, task)
    keras.utils.set_random_seed(0)
    model = kind(Problem(load(folder), TASKS[task]), kind.Settings.resolve(task, settings))
    random = np.random.default_rng(0)
    for weight in model.trainable_variables:
        weight.assign_add(random.normal(0, jitter, weight.shape).astype(np.float32))
    return model


def frozen(model, view):
    """The model's scorer, and all that it reads of a view."""
    from models.scoring.registry import SCORERS
    from models.tracing import as_tensors

    scorer, encoding = SCORERS[model.problem.task.name](model, None), model.encode(as_tensors(model.tables(view)))
    return scorer, scorer.freeze(view, encoding, view.problem.owned(view.events))


def scores(model, view, users, items):
    """The model's raw scores of pairs of indices, with no fallback for a stranger."""
    from models.data.requests import Request, profiles
    from models.framework import tf
    from models.query import build_query
    from models.tracing import as_tensors

    encoding, rows = model.encode(as_tensors(model.tables(view))), tf.constant(users, tf.int32)
    if not model.problem.task.predicts_ratings:
        query = build_query(profiles(view, view.roles), Request.of(np.asarray(users)), model.latest)
        encoding, rows = encoding._replace(queries=model.encode_query(encoding.nodes, query)), tf.range(len(users))
    return model.forward(encoding, rows, tf.constant(items, tf.int32)[:, None]).score.numpy()[:, 0]


def first_batch(model):
    from pipeline.training.batches import Batches

    return next(iter(Batches(model).dataset()))
