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
from kith.feed import to_arrays
from kith.requests import FeedChecker
from models.backend import tf
from serving.loading import METADATA
from serving.rest.guard import LOOPBACK_NAMES
from serving.rest.server import application, web_server
from serving.rpc import RpcServer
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
KS = tf.TensorSpec([None], tf.int32)
_scratch = tempfile.TemporaryDirectory()


def _among(ids, known):
    return tf.reduce_any(ids[..., None] == tf.constant(known), -1)


FEED_INPUTS = {
    **dict.fromkeys(("history", "events", "friends", "exclude", "where"), LISTS),
    "user": IDS,
    "times": tf.TensorSpec([None, None], tf.float64),
    "now": tf.TensorSpec([None], tf.float64),
    **{
        name: tf.TensorSpec([None], kind)
        for name, kind in (("k", "int32"), ("repeats", "bool"), ("diversity", "float"))
    },
}


def _feed(user, history, times, events, friends, exclude, where, now, k, repeats, diversity):
    """A list that spells out what the graph was given, padding aside: the user, `item|time|type` for each event,
    `+friend`, `-excluded`, and `now|repeats`. Scores count down from 0, and ratings from 5."""
    rows, width = tf.shape(history)[0], tf.shape(history)[1]
    checks = [
        tf.debugging.Assert(tf.reduce_all(where == ""), ["where needs an item table", "for 'é\\'"]),
        tf.debugging.Assert(tf.reduce_all(diversity == 0), ["diversity must be 0"]),
        *(tf.debugging.Assert(tf.shape(x)[1] * (tf.shape(x)[1] - width) == 0, ["widths"]) for x in (times, events)),
    ]
    with tf.control_dependencies(checks):
        times = tf.concat([tf.maximum(times, -1), -tf.ones([rows, width], tf.float64)], 1)[:, :width]
        events = tf.concat([events, tf.fill([rows, width], "")], 1)[:, :width]
    words = [
        user[:, None],
        tf.where(history == "", "", history + "|" + tf.as_string(times, precision=1) + "|" + events),
        tf.where(friends == "", "", "+" + friends),
        tf.where(exclude == "", "", "-" + exclude),
        (tf.as_string(now, precision=1) + "|" + tf.as_string(repeats))[:, None],
    ]
    words, place = tf.concat(words, 1), tf.range(tf.reduce_max(k))
    items = tf.ragged.boolean_mask(words, words != "").to_tensor("", shape=[rows, tf.size(place)])
    items = tf.where(place < k[:, None], items, "")
    scores = tf.where(items == "", -1e30, -tf.cast(place, tf.float32))
    return {"items": items, "scores": scores, "ratings": scores + 5, "known_user": _among(user, USERS)}


def _reasons(**inputs):
    """The feed. An item's reason is its own name, and it comes from one item and two friends."""
    answer = _feed(**inputs)
    items = answer["items"]
    none, friend = tf.fill(tf.shape(items), ""), tf.where(items == "", "", "ann")
    because = {"because_items": [items, none, none], "because_friends": [friend, friend, none]}
    return answer | {"reason": items} | {name: tf.stack(ids, 2) for name, ids in because.items()}


def _with_feed_inputs(function):
    specs = {name: tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in FEED_INPUTS.items()}
    return tf.function(function, autograph=False).get_concrete_function(**specs)


def _first(ids, k, exclude, offset):
    """`ids` in order, minus those excluded, and their scores."""
    width = tf.reduce_max(k)
    excluded = tf.reduce_any(exclude[:, :, None] == tf.constant(ids), 1)
    scores = tf.where(excluded, -1e9, offset - tf.range(len(ids), dtype=tf.float32))
    scores, places = tf.math.top_k(tf.pad(scores, [[0, 0], [0, width]], constant_values=-1e9), width)
    real = (scores > -1e9) & (tf.range(width) < k[:, None])
    return tf.where(real, tf.gather(ids, tf.minimum(places, len(ids) - 1)), ""), tf.where(real, scores, -1e9)


def _other_lists():
    """ITEMS or USERS in order. `recommend_new` also leaves out the history and, as if they were items, the friends."""

    def listed(name, ids, k, exclude):
        return dict(zip((name, "scores"), _first(ids, k, exclude, 0.1), strict=True))

    def similar(item, k, exclude):
        return listed("items", ITEMS, k, exclude) | {"known_item": _among(item, ITEMS)}

    def people(user, k, exclude):
        return listed("users", USERS, k, exclude) | {"known_user": _among(user, USERS)}

    def audience(item, k, exclude):
        return listed("users", USERS, k, exclude) | {"known_item": _among(item, ITEMS)}

    def recommend_new(history, friends, k, exclude):
        return listed("items", ITEMS, k, tf.concat([history, friends, exclude], 1))

    inputs = dict.fromkeys((similar, people, audience), (IDS, KS, LISTS)) | {recommend_new: (LISTS, LISTS, KS, LISTS)}
    return {f.__name__: tf.function(f, input_signature=specs, autograph=False) for f, specs in inputs.items()}


def _model(module, feed):
    @tf.function(input_signature=[IDS, IDS], autograph=False)
    def score(user, item):
        """The offset plus the item's length. The user "refused" is an error, and the user "nan" scores NaN."""
        with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(user != "refused"), ["no such luck"])]):
            value = module.offset + tf.cast(tf.strings.length(item), tf.float32)
        value = tf.where(user == "nan", np.nan, value)
        return {"score": value, "known_user": _among(user, USERS), "known_item": _among(item, ITEMS)}

    @tf.function(input_signature=[IDS, KS, LISTS], autograph=False)
    def recommend(user, k, exclude):
        items, scores = _first(ITEMS, k, exclude, module.offset)
        answer = {"items": items, "scores": scores, "known_user": _among(user, USERS)}
        return answer | ({"ratings": answer["scores"] + 3} if feed else {})

    @tf.function(input_signature=[IDS, LISTS], autograph=False)
    def rank(user, items):
        items = tf.reverse(items, [1])
        scored = {"scores": tf.cast(tf.strings.length(items), tf.float32), "known_items": _among(items, ITEMS)}
        return {"items": items, "known_user": _among(user, USERS)} | (scored if feed else {})

    signatures = {"serving_default": score, "recommend": recommend, "rank": rank}
    if feed:
        signatures |= {"feed": _with_feed_inputs(_feed), **_other_lists()}
    return signatures


def _explainer(model, feed):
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

    return {"serving_default": explain, "explain": explain} | ({"reasons": _with_feed_inputs(_reasons)} if feed else {})


@cache
def _saved(offset, explained, feed):
    path = Path(tempfile.mkdtemp(dir=_scratch.name))
    module = tf.Module()
    module.offset = tf.Variable(offset)
    tf.saved_model.save(module, str(path), _explainer(explained, feed) if explained else _model(module, feed))
    requests = {"serving_default": {"user": np.array(["ann"]), "item": np.array(["a"])}}
    if feed:
        asked = FeedChecker({"format": 2}, False).rows([{"history": ["a"], "times": [1e9]}])
        requests["reasons" if explained else "feed"] = to_arrays(asked)
    write_warmup(path, "toy", requests)
    if explained:
        pd.DataFrame(NAMES.items(), columns=["item", "name"]).to_parquet(path / "assets.extra/catalogue.parquet")
    else:
        pd.DataFrame({"user": USERS}).to_parquet(path / "assets.extra/users.parquet")
    return path


def publish(path, *, offset=1.0, model="danser", explain=False, fingerprint="f", feed=False, **changes):
    """With `feed` the export has format 3, and otherwise format 1."""
    facts = {"format": 1, "model": model, "task": "rating", "scale": [1, 5], "fingerprint": fingerprint}
    facts |= {"metrics": {}, "counts": {"rows": 9, "users": 5, "items": 5}, "synthetic": True}
    facts |= ({"format": 3, "event_types": ["buy", "view"]} if feed else {}) | changes
    with staged(path) as draft:
        shutil.copytree(_saved(offset, explain and model, feed), draft)
        (draft / METADATA).write_text(json.dumps(facts))
    return path


def make_run(run, model="danser", feed=False):
    publish(run / "export/1", model=model, feed=feed)
    publish(run / "explain/1", model=model, explain=True, feed=feed)
    return run


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@contextmanager
def served(run, grpc=False, **options):
    """A client of a real server for the run, on a free loopback port. Its `grpc_port` is another."""
    app = application(run / "export", run / "explain", None, LOOPBACK_NAMES, **options)
    app.state.rpc = RpcServer(app.state.host, "127.0.0.1", 0) if grpc else None
    server = web_server(app)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                client.grpc_port = grpc and app.state.rpc.port
                yield client
        finally:
            server.should_exit = True
            thread.join()
