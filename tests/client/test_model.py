"""`kith.load` and `kith.connect` give the same answers, from our server and from one as strict as TF Serving."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import kith
from features.core.errors import KithError
from serving.loading import Export
from tests.serving.toy import IMAGE, SCRIPT, make_run, publish, served


@contextmanager
def answering(respond):
    """The URL of a server that answers `respond(handler, body)`: a status and text, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if reply := respond(self, json.loads(self.rfile.read(int(self.headers["Content-Length"])))):
                self.send_response(reply[0])
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(reply[1].encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def like_tf_serving(run):
    """It fills in nothing: every input must come, in the signature's own rank and type."""
    exports = {"danser": Export.newest(run / "export"), "danser-explain": Export.newest(run / "explain")}

    def respond(handler, body):
        export = exports[handler.path.removeprefix("/v1/models/").removesuffix(":predict")]
        (row,), spec = body["instances"], export.signatures[body["signature_name"]]
        for name, tensor in spec.inputs.items():
            value = np.array([row[name]])
            assert value.size and value.ndim == len(tensor.tensor_shape.dim)
            assert value.dtype.kind == {1: "f", 2: "f", 3: "i", 7: "U", 10: "b"}[tensor.dtype]
        try:
            outputs = export.answer(body["signature_name"], {name: [value] for name, value in row.items()})
        except KithError as error:
            return 400, json.dumps({"error": str(error)})
        columns = {name: column.tolist()[0] for name, column in outputs.items()}
        text = json.dumps({"predictions": [columns]}, default=bytes.decode)
        return 200, json.dumps(json.loads(text, parse_float=lambda number: float(f"{float(number):.6g}")))

    return answering(respond)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"), feed=True)


@pytest.fixture(scope="module")
def url(run):
    with served(run) as client:
        yield str(client.base_url)


@pytest.fixture(scope="module", params=["loaded", "our server", "TF Serving"])
def model(request, run, url):
    if request.param == "TF Serving":
        with like_tf_serving(run) as strict:
            yield kith.connect(strict, "danser")
    else:
        yield kith.load(run) if request.param == "loaded" else kith.connect(url, "danser")


def test_a_feed_gets_its_defaults_and_loses_its_padding(model):
    assert model.feed() == kith.Feed(["-1.0|false"], [0], [5], False)
    assert model.feed("ann", k=0) == kith.Feed([], [], [], True)
    assert model.feed(7, history=["a", "é"]).items == ["7", "a|-1.0|", "é|-1.0|", "-1.0|false"]
    fields = {"history": np.array([3, 4]), "times": [1.7e9 + 0.5, None], "events": ("view", ""), "now": 1_700_000_009}
    feed = model.feed("new", **fields, friends=iter(["007"]), exclude={"a"}, repeats=True, diversity=0, where=None)
    assert feed.items == ["new", "3|1700000000.5|view", "4|-1.0|", "+007", "-a", "1700000009.0|true"]


def test_every_other_signature_has_a_method(model):
    assert model.score("ann", "xyz") == kith.Score(4, True, False)
    assert model.recommend("ann", exclude=["a", "b", IMAGE]) == kith.Feed(["__proto__", "é"], [-1, -3], [2, 0], True)
    assert model.recommend_new(["a"], ["b"], k=1) == kith.Items(["__proto__"], [-1.9], None)
    assert model.rank("x", ["a", 10]) == kith.Ranking(["10", "a"], [2, 1], None, False, [False, True])
    assert model.rank("x", []).items == []
    assert model.similar("a", k=2) == kith.Similar(["a", "b"], [0.1, -0.9], True)
    assert model.people("ann", exclude=["ann", 7, SCRIPT]) == kith.People(["annabel", "007"], [-0.9, -1.9], True)
    assert model.audience("new", k=1) == kith.Audience(["ann"], [0.1], False)


def test_reasons_and_explanations_come_from_the_explaining_export(model):
    reasons = model.reasons("ann", history=["a"])
    assert reasons.items == reasons.reason == model.feed("ann", history=["a"]).items
    assert reasons.because_items == [[item] for item in reasons.items]
    assert reasons.because_friends == [["ann", "ann"]] * 3
    why = model.explain("ann", "a")
    assert (why.score, why.parts) == (3.75, {"base": 3.5, "social": 0.5, "brand_new": -0.25})
    assert (why.friends, why.friend_weights) == (["ann", SCRIPT, "007"], [0.16, 0.64, 0.2])
    assert (why.items, why.item_weights) == (["b", IMAGE], [0.75, 0.25])
    lengths = {"policy_weights": 4, "social_homophily": 3, "social_influence": 3}
    assert {name: len(v) for name, v in why.details.items()} == lengths | {"item_homophily": 2, "item_influence": 2}


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda model: model.feed("ann", histroy=[]), "^unknown field 'histroy'; did you mean 'history'"),
        (lambda model: model.feed("ann", history="100"), "^'history' must be a list"),
        (lambda model: model.feed("ann", where=["brand=acme"]), r"^the model refused .* item table for 'é\\'$"),
        (lambda model: model.similar("a", exclude="b"), "^'exclude' must be a list"),
        (lambda model: model.people("ann", k=1001), "^'k' must be a whole number from 0 to 1,000"),
        (lambda model: model.score(None, "a"), "^values of 'user' must be strings or whole numbers"),
        (lambda model: model.rank("ann", [b"\xff"]), "^'items' has bytes that are not UTF-8"),
    ],
)
def test_a_refusal_is_the_same_everywhere(model, ask, cause):
    with pytest.raises(kith.BadRequest, match=cause):
        ask(model)


def test_an_unknown_event_type_is_named(run, url):
    for model in (kith.load(run), kith.connect(url, "danser")):
        with pytest.raises(KithError, match=r"^'events' has the unknown type 'click'; the model knows buy, view"):
            model.feed(history=["a"], events=["click"])


def test_threads_get_their_own_answers(model):
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda user: model.reasons(user).items[0], range(12))) == list(map(str, range(12)))


def test_load_takes_a_base_path_or_a_version_and_says_what_is_missing(tmp_path):
    publish(tmp_path / "9")
    publish(tmp_path / "10", offset=10.0)
    newest = kith.load(tmp_path)
    assert (newest.score("ann", "a").score, kith.load(str(tmp_path / "9")).score("ann", "a").score) == (11, 2)
    for ask, cause in [
        (newest.feed, "earlier Kith"),
        (lambda: newest.people("ann"), "has no 'people' signature, only rank, recommend, serving_default$"),
        (lambda: newest.explain("ann", "a"), "load the run's folder"),
        (lambda: kith.load(tmp_path / "missing"), "holds no export"),
        (lambda: kith.load("gs://bucket/models"), "must be a local folder"),
    ]:
        with pytest.raises(KithError, match=cause):
            ask()


def test_the_token_is_a_bearer_header_and_follows_no_redirect():
    seen = []
    with answering(
        lambda handler, _: seen.append((handler.path, handler.headers["Authorization"])) or (307, "")
    ) as url:
        for token in ("s3cret\n", None):
            with pytest.raises(kith.ServerError, match="answered 307"):
                kith.connect(f"{url}/behind/", "a b", token=token).feed()
        with pytest.raises(KithError, match=r"^the token must be printable ASCII without spaces, and not empty$"):
            kith.connect(url, "kith", token="s3cret\r\nX: 1")
        for bad in (url.removeprefix("http://"), url.replace("//", "//me:s3cret@")):
            with pytest.raises(KithError, match="must look like http://"):
                kith.connect(bad, "kith")
    assert seen == [("/behind/v1/models/a%20b:predict", header) for header in ("Bearer s3cret", None)]


def test_a_dropped_connection_is_tried_once_more():
    replies = [None, (200, '{"predictions": [{"score": 1.5, "known_user": true, "known_item": true}]}'), None, None]
    with answering(lambda *_: replies.pop(0)) as url:
        assert kith.connect(url, "kith").score("1", "2").score == 1.5
        with pytest.raises(kith.ServerError, match="no answer from"):
            kith.connect(url, "kith").score("1", "2")


def test_a_server_that_does_not_answer_is_a_server_error(url):
    with pytest.raises(kith.ServerError, match="answered 404: model 'hosr' not found") as caught:
        kith.connect(url, "hosr").feed()
    assert caught.value.status == 404
    with answering(lambda *_: (200, "<html>")) as other, pytest.raises(kith.ServerError, match="not in TF Serving's"):
        kith.connect(other, "kith").feed()
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(kith.ServerError, match="timed out") as caught:
        kith.connect(f"http://127.0.0.1:{silent.getsockname()[1]}", "kith", timeout=0.05).feed()
    assert caught.value.status is None
