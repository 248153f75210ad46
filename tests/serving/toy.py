"""Tiny exports with Kith's signatures and answers that can be worked out by hand, and a server for them."""

import json
import shutil
import socket
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from features.core.atomic import staged
from models.backend import tf
from serving.loading import METADATA
from serving.rest.guard import LOOPBACK_NAMES
from serving.rest.server import application, web_server
from serving.warmup import write_warmup

SCRIPT = "<script>window.hacked=1</script>"
IMAGE = '<img src=x onerror="window.hacked=1">'
USERS = ["ann", "annabel", "007", "7", SCRIPT]
ITEMS = ["a", "b", "__proto__", IMAGE, "é"]
NAMES = {"a": "Alien", "b": "<b>Brazil</b>"}
EXTRAS = {
    "danser": {
        "policy_weights": [0.1, 0.2, 0.3, 0.4],
        "social_homophily": [0.1, 0.2, 0.7, 0.0],
        "social_influence": [0.3, 0.3, 0.4, 0.0],
        "item_homophily": [0.5, 0.5, 0.0],
        "item_influence": [0.9, 0.1, 0.0],
    },
    "gdsrec": {"friend_terms": [0.5, -0.25, 0.1, 0.0], "user_mean": 3.25, "item_mean": 4.5},
    "hosr": {"layer_weights": [0.5, 0.3, 0.2], "friend_weights": [0.1, -0.4, 0.2, 0.0]},
    "kith": {"friends": ["", "", "", ""]},
}

IDS = tf.TensorSpec([None], tf.string)
LISTS = tf.TensorSpec([None, None], tf.string)
_scratch = tempfile.TemporaryDirectory()


def _among(ids, known):
    return tf.reduce_any(ids[..., None] == tf.constant(known), -1)


def _model(module):
    @tf.function(input_signature=[IDS, IDS], autograph=False)
    def score(user, item):
        """The offset plus the item's length. The user "refused" is an error, and the user "nan" scores NaN."""
        with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(user != "refused"), ["no such luck"])]):
            value = module.offset + tf.cast(tf.strings.length(item), tf.float32)
        value = tf.where(user == "nan", np.nan, value)
        return {"score": value, "known_user": _among(user, USERS), "known_item": _among(item, ITEMS)}

    @tf.function(input_signature=[IDS, tf.TensorSpec([None], tf.int32), LISTS], autograph=False)
    def recommend(user, k, exclude):
        """ITEMS in order, less those excluded."""
        width = tf.reduce_max(k)
        excluded = tf.reduce_any(exclude[:, :, None] == tf.constant(ITEMS), 1)
        scores = tf.where(excluded, -1e9, module.offset - tf.range(len(ITEMS), dtype=tf.float32))
        scores, places = tf.math.top_k(tf.pad(scores, [[0, 0], [0, width]], constant_values=-1e9), width)
        real = (scores > -1e9) & (tf.range(width) < k[:, None])
        items = tf.where(real, tf.gather(ITEMS, tf.minimum(places, len(ITEMS) - 1)), "")
        return {"items": items, "scores": tf.where(real, scores, -1e9), "known_user": _among(user, USERS)}

    @tf.function(input_signature=[IDS, LISTS], autograph=False)
    def rank(user, items):
        return {"items": tf.reverse(items, [1]), "known_user": _among(user, USERS)}

    return {"serving_default": score, "recommend": recommend, "rank": rank}


def _explainer(model):
    row = {
        "score": 3.75,
        "base_part": 3.5,
        "social_part": 0.5,
        "brand_new_part": -0.25,
        "friends": ["ann", SCRIPT, "007", ""],
        "friend_weights": [0.16, 0.64, 0.2, 0.0],
        "items": ["b", IMAGE, ""],
        "item_weights": [0.75, 0.25, 0.0],
    } | EXTRAS[model]

    @tf.function(input_signature=[IDS, IDS], autograph=False)
    def explain(user, item):
        return {key: tf.gather([value], tf.zeros(tf.shape(user), tf.int32)) for key, value in row.items()}

    return {"serving_default": explain, "explain": explain}


@cache
def _saved(offset, explained):
    path = Path(tempfile.mkdtemp(dir=_scratch.name))
    module = tf.Module()
    module.offset = tf.Variable(offset)
    tf.saved_model.save(module, str(path), _explainer(explained) if explained else _model(module))
    write_warmup(path, "toy", {"serving_default": {"user": np.array(["ann"]), "item": np.array(["a"])}})
    if explained:
        pd.DataFrame(NAMES.items(), columns=["item", "name"]).to_parquet(path / "assets.extra/catalogue.parquet")
    else:
        pd.DataFrame({"user": USERS}).to_parquet(path / "assets.extra/users.parquet")
    return path


def publish(path, *, offset=1.0, model="danser", explain=False, fingerprint="f"):
    facts = {"format": 1, "model": model, "task": "rating", "scale": [1, 5], "fingerprint": fingerprint}
    facts |= {"metrics": {}, "counts": {"rows": 9, "users": 5, "items": 5}, "synthetic": True}
    with staged(path) as draft:
        shutil.copytree(_saved(offset, explain and model), draft)
        (draft / METADATA).write_text(json.dumps(facts))
    return path


def make_run(run, model="danser"):
    publish(run / "export/1", model=model)
    publish(run / "explain/1", model=model, explain=True)
    return run


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@contextmanager
def served(run):
    """A client of a real server for the run, on a free loopback port."""
    server = web_server(application(run / "export", run / "explain", None, LOOPBACK_NAMES))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
