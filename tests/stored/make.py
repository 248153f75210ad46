"""Write an archive of all that a release stores, with the answers that it gave, for `tests/test_stored.py`.

Run it from the root of that release's tree, so that it imports that release's code:

    PYTHONPATH=. python PATH/TO/make.py PATH/TO/NAME.tar.xz

`0.1.0.tar.xz` was written by commit 4a2d9fb, `0.2.0.tar.xz` by af4a801 and `0.3.0.tar.xz` by 2f60afe, all from
synthetic data. Never write an archive again: add one when a format changes.

    data/NAME/        prepared data
    runs/NAME/        a finished run; only those in EXPORTED have exports
    stopped/NAME/     a run that was stopped in its second epoch
    expected.json     each run's options and figures, each signature's answer, and a digest of each prepared array

`0.1.0.tar.xz` has only the first run of EXPORTED and of STOPPED, and its answers are not keyed by the run's name.
From `0.3.0.tar.xz` on, DESCRIBED takes the place of the second run of EXPORTED.
"""

import dataclasses
import hashlib
import itertools
import json
import os
import signal
import sys
import tarfile
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from features.datasets.synthetic import generate
from features.prepared import load
from pipeline.evaluate import evaluate
from pipeline.predict import predict
from pipeline.preprocess import preprocess
from pipeline.recommend import recommend
from pipeline.train import train

RELEASES = ("0.1.0", "0.2.0", "0.3.0")
SHORT = {"epochs": 2, "steps": 4}
NARROW = {"width": 4, "retrieval_width": 4}
# `kith` reads other signals when the split is by time, so it has runs on both kinds of data.
MODELS = [
    ("kith", "plain", {}),
    ("kith", "timed", {"hidden": 8}),
    ("danser", "timed", NARROW),
    ("gdsrec", "timed", NARROW | {"hidden": 4}),
    ("hosr", "plain", {"width": 4}),
]
RUNS = {
    f"{model}-{task}-{data}": {"model": model, "data": f"data/{data}", "task": task, "settings": SHORT | settings}
    for model, data, settings in MODELS
    for task in ("rating", "ranking")
}
EXPORTED = ("kith-rating-plain", "kith-ranking-timed")
DESCRIBED = "kith-ranking-described"  # on events of several types, with an item table
LATER_RUNS = {DESCRIBED: RUNS["kith-ranking-timed"] | {"data": "data/described"}}
STOPPED = ("kith-rating-plain", "hosr-ranking-plain")
PAIRS = {"user": ["1", "2", "3", "stranger"], "item": ["5", "stranger", "7", "8"]}
CALLS = {
    "serving_default": PAIRS,
    "recommend": {"user": ["1", "stranger"], "k": [5, 3], "exclude": [["2"], [""]]},
    "rank": {"user": ["1"], "items": [["3", "stranger", "4", ""]]},
    "recommend_new": {"history": [["1", "2"]], "friends": [["3"]], "k": [5], "exclude": [["4"]]},
    "similar": {"item": ["1"], "k": [5], "exclude": [["2"]]},
    "explain": PAIRS,
}
FEED = {"user": ["1", "stranger"], "history": [["1", "2"], ["3"]], "k": [5, 3]}


def unpack(release, folder):
    """Extract a release's archive into the folder, and return what that release answered."""
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as packed:
        packed.extractall(folder, filter="data")
    expected = json.loads(Path(folder, "expected.json").read_text(encoding="utf-8"))
    return expected | {"answers": {EXPORTED[0]: expected["answers"]}} if release == "0.1.0" else expected


def arrays(folder):
    """A digest of each array of prepared data, whatever its integer or float type."""
    data = load(folder)
    return {
        f"{table}.{field.name}": _digest(getattr(getattr(data, table), field.name))
        for table in ("rows", "users", "items", "links", "coclicks")
        for field in dataclasses.fields(getattr(data, table))
    }


def _digest(array):
    return hashlib.sha256(json.dumps(np.asarray(array).tolist()).encode()).hexdigest()[:16]


def answers(run):
    """What each signature and each batch job answers, as lists."""
    from serving.loading import Export

    exports = {name: Export.newest(Path(run, name)) for name in ("export", "explain")}
    found = {
        name: exports["explain" if name == "explain" else "export"](name, **inputs) for name, inputs in CALLS.items()
    }
    if "feed" in exports["export"].signatures:
        found["feed"] = exports["export"]("feed", **FEED)
    found["predict job"] = predict(run, pd.DataFrame(PAIRS))
    found["recommend job"] = recommend(run, k=2)
    return {
        f"{call}: {name}": np.asarray(value, str if value.dtype == object else None).tolist()
        for call, outputs in found.items()
        for name, value in outputs.items()
    }


def _prepare():
    rows, links = generate(rows=400, users=50, items=40, links=150, seed=2)
    random = np.random.default_rng(0)
    preprocess(rows, links, output="data/plain", folds=2, tau=1)
    rows["timestamp"], links["timestamp"] = (1.7e9 + random.integers(0, 10**7, len(each)) for each in (rows, links))
    links["weight"], links["messages"] = random.integers(1, 4, (2, len(links)))
    # Some pairs are rated again, so that their first time is not their rating's.
    again = rows[:12].assign(rating=rows["rating"][:12].to_numpy()[::-1], timestamp=rows["timestamp"][:12] + 3e6)
    rows = pd.concat([rows, again], ignore_index=True)
    preprocess(rows, links, output="data/timed", folds=2, tau=1, edge_features=["messages"])
    events = rows.assign(event=np.where(rows["rating"] > 2, "buy", "view")).drop(columns="rating")
    items = pd.DataFrame({"item": np.arange(1, 44), "kind": random.choice(list("abc"), 43), "price": random.random(43)})
    preprocess(events, links, item_table=items, goal="buy", output="data/described", folds=2, tau=1)


def _stop(name):
    from pipeline.training.callbacks import Epochs

    steps, step = itertools.count(1), Epochs.on_train_batch_end

    def interrupted(*arguments):
        if next(steps) == SHORT["steps"] + 2:
            os.kill(os.getpid(), signal.SIGTERM)
        return step(*arguments)

    with mock.patch.object(Epochs, "on_train_batch_end", interrupted), suppress(SystemExit):
        train(**RUNS[name], output=f"stopped/{name}", export=False)


def make(archive):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        _prepare()
        runs, exported = RUNS | LATER_RUNS, (EXPORTED[0], DESCRIBED)
        for name, options in runs.items():
            train(**options, output=f"runs/{name}", export=name in exported)
        for name in STOPPED:
            _stop(name)
        expected = {
            "data": {data.as_posix(): arrays(data) for data in sorted(Path("data").iterdir())},
            "runs": {name: {"options": runs[name], "figures": evaluate(f"runs/{name}")} for name in runs},
            "answers": {name: answers(f"runs/{name}") for name in exported},
        }
        Path("expected.json").write_text(json.dumps(expected), encoding="utf-8")
        with tarfile.open(archive, "x:xz", preset=9) as packed:
            for name in sorted(os.listdir()):
                packed.add(name, filter=_anonymous)


def _anonymous(member):
    """Nothing reads the TensorBoard logs back, and their names hold the machine's."""
    return None if "/logs" in member.name else member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve())
