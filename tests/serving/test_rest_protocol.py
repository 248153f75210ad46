import gzip
import json
import socket
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.core.limits import MAX_ID_BYTES, MAX_K, MAX_LIST
from serving.hosting import limits
from serving.rest.connections import TimedConnection
from tests.serving.toy import make_run, served

MODEL = "/v1/models/danser"
PREDICT = f"{MODEL}:predict"
PAIR = {"user": "ann", "item": "a"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with served(make_run(tmp_path_factory.mktemp("run"))) as client:
        yield client


def pairs(rows=1, **changes):
    return {"instances": [PAIR | changes] * rows}


def recommend(rows=1, **changes):
    return {"signature_name": "recommend", "instances": [{"user": "ann", "k": 2, "exclude": []} | changes] * rows}


def assert_error(response, status, message=""):
    assert response.status_code == status
    assert list(response.json()) == ["error"]
    assert message in response.json()["error"]


@pytest.mark.parametrize("path", [MODEL, f"{MODEL}/versions/1"])
def test_status_metadata_and_both_body_forms(client, path):
    available = {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert client.get(path).json() == {"model_version_status": [available]}

    metadata = client.get(f"{path}/metadata").json()
    assert metadata["model_spec"] == {"name": "danser", "signature_name": "", "version": "1"}
    k = metadata["metadata"]["signature_def"]["signature_def"]["recommend"]["inputs"]["k"]
    assert (k["dtype"], k["tensor_shape"]) == ("DT_INT32", {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False})

    assert client.post(f"{path}:predict", json={"instances": [PAIR, {"user": "07", "item": "é"}]}).json() == {
        "predictions": [
            {"score": 2, "known_user": True, "known_item": True},
            {"score": 3, "known_user": False, "known_item": True},
        ]
    }
    assert client.post(f"{path}:predict", json={"inputs": {"user": ["ann", "07"], "item": ["a", "é"]}}).json() == {
        "outputs": {"score": [2, 3], "known_user": [True, False], "known_item": [True, True]}
    }


def test_lists_go_in_and_come_out(client):
    assert client.post(PREDICT, json=recommend(exclude=["a", ""])).json()["predictions"] == [
        {"items": ["b", "__proto__"], "scores": [0, -1], "known_user": True}
    ]
    assert client.post(PREDICT, json=recommend(k=0)).json()["predictions"][0]["scores"] == []


def test_bytes_travel_as_base64(client):
    body = {"signature_name": "rank", "instances": [{"user": {"b64": "YW5u"}, "items": [{"b64": "/w=="}, "a\0"]}]}
    assert client.post(PREDICT, json=body).json()["predictions"] == [
        {"items": ["a\0", {"b64": "/w=="}], "known_user": True}
    ]


def test_explanations_have_their_own_name(client):
    body = pairs() | {"signature_name": "explain"}
    assert client.post(f"{MODEL}-explain:predict", json=body).json()["predictions"][0]["item_weights"] == [
        0.75,
        0.25,
        0,
    ]
    assert_error(client.post(PREDICT, json=body), 400, "not found")


@pytest.mark.parametrize(
    ("path", "status"),
    [("/v1/models/other", 404), (f"{MODEL}/versions/2", 404), (f"{MODEL}/versions/x", 404), (f"{MODEL}/labels/a", 400)],
)
def test_what_is_not_served(client, path, status):
    assert_error(client.get(path), status)
    assert_error(client.get(f"{path}/metadata"), status)
    assert_error(client.post(f"{path}:predict", json=pairs()), status)


def test_other_paths_and_methods_get_json_errors(client):
    assert_error(client.get("/nothing"), 404)
    assert_error(client.delete(MODEL), 405)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ([], "JSON object"),
        ({}, "exactly one"),
        (pairs() | {"inputs": {}}, "exactly one"),
        (pairs() | {"signature_name": ["rank"]}, "not found"),
        (pairs(0), "at least one row"),
        ({"instances": [PAIR, {"user": "ann"}]}, "exactly the keys item, user"),
        (pairs(rating=3), "exactly the keys"),
        ({"inputs": PAIR}, "must be a list"),
        ({"inputs": {"user": ["ann"], "item": ["a", "b"]}}, "same number of rows"),
        *((pairs(user=user), "must be strings") for user in (7, None, True, ["ann"], {"id": "ann"})),
        *((pairs(user={"b64": text}), "base64") for text in ("*", 5, "é")),
        *((recommend(k=k), "whole number") for k in ("2", 2.5, True, [2], -1, MAX_K + 1, 2**40)),
        (recommend(exclude="a"), "list of ids"),
        (recommend(exclude=[["a"]]), "must be strings"),
        ({"signature_name": "rank", "inputs": {"user": ["a", "b"], "items": [["a"], []]}}, "equally long"),
        (pairs(item="é" * (MAX_ID_BYTES // 2 + 1)), "over the limit"),
        (pairs(limits.MAX_PAIRS + 1), "over the limit"),
        (recommend(limits.MAX_LIST_ROWS + 1), "over the limit"),
        (recommend(exclude=["a"] * (MAX_LIST + 1)), "over the limit"),
        (recommend(limits.MAX_WORK // MAX_K + 1, k=MAX_K), "over the limit"),
        (pairs(user="refused"), "no such luck"),
    ],
)
def test_a_bad_request_is_told_why(client, body, message):
    assert_error(client.post(PREDICT, json=body), 400, message)


@pytest.mark.parametrize(
    "body",
    [
        pairs(item="x" * MAX_ID_BYTES),
        pairs(limits.MAX_PAIRS),
        recommend(limits.MAX_LIST_ROWS),
        recommend(exclude=["a"] * MAX_LIST),
        recommend(limits.MAX_WORK // MAX_K, k=MAX_K),
    ],
)
def test_a_request_at_a_limit_is_answered(client, body):
    assert len(client.post(PREDICT, json=body).json()["predictions"]) == len(body["instances"])


@pytest.mark.parametrize("content", [b"", b"{", b"\xff", b'{"a": NaN}', b'{"a": "\\ud800"}', b"[" * 9999], ids=range(6))
def test_bad_json(client, content):
    assert_error(client.post(PREDICT, content=content), 400, "not valid JSON")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["b64", "user"]), inner),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, database=None)
@given(user=JSON | st.just("ann"), k=JSON | st.just(1), exclude=JSON)
def test_no_value_causes_a_server_error(client, user, k, exclude):
    assert client.post(PREDICT, json=recommend(user=user, k=k, exclude=exclude)).status_code in (200, 400)


def test_nan_is_an_error_and_never_a_token(client):
    assert_error(client.post(PREDICT, json=pairs(user="nan")), 500, "not a finite number")


def start_upload(client, length):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), timeout=60)
    connection.sendall(f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n{{".encode())
    return connection


def test_a_large_body_is_refused_unread_or_at_the_limit(client):
    with start_upload(client, limits.MAX_BODY_BYTES + 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert_error(client.post(PREDICT, content=iter([b" " * limits.MAX_BODY_BYTES, b"{}"])), 413)


def test_stalled_and_dropped_connections_leave_it_serving(client, monkeypatch, capfd):
    start_upload(client, 100).close()
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_BODY_SECONDS", 0.01)
        with start_upload(client, 100) as connection:
            assert connection.recv(12) == b"HTTP/1.1 408"
    assert client.post(PREDICT, json=pairs()).status_code == 200
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize("path", ["/", "/page/users", MODEL])
def test_only_loopback_names_are_answered(client, path):
    for host in ("localhost", "LOCALHOST:8501", "[::1]:8501", "[::1]"):
        assert "default-src 'none'" in client.get(path, headers={"Host": host}).raise_for_status().headers.get(
            "content-security-policy"
        )
    for host in ("shop.example", "localhost.example:8501", ""):
        assert_error(client.get(path, headers={"Host": host}), 403, "Host")


def test_a_gzip_body_is_inflated_up_to_the_limit(client):
    def post(content, encoding="gzip"):
        return client.post(PREDICT, content=content, headers={"Content-Encoding": encoding})

    body = json.dumps(pairs()).encode()
    assert post(gzip.compress(body.ljust(limits.MAX_BODY_BYTES))).json() == post(body, "identity").json()
    assert_error(post(gzip.compress(body.ljust(limits.MAX_BODY_BYTES + 1))), 413, "inflates")
    for damaged in (body, gzip.compress(body)[:-4]):
        assert_error(post(damaged), 400, "not valid gzip")
    assert_error(post(body, "br"), 415, "gzip")


STATUS = f"GET {MODEL} HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.mark.parametrize("sent", ["", STATUS[:20], STATUS + STATUS[:20]], ids=["nothing", "half", "one and a half"])
def test_a_connection_that_stops_short_of_a_request_is_closed(client, monkeypatch, sent):
    monkeypatch.setattr(limits, "MAX_STALL_SECONDS", 0.3)
    monkeypatch.setattr(TimedConnection, "timeout_keep_alive_handler", lambda self: None)
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=60) as connection:
        connection.sendall(sent.encode())
        assert connection.makefile("rb").read().count(b"HTTP/1.1 200") == sent.count(STATUS)


def test_a_request_under_way_is_not_taken_for_a_stalled_connection(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STALL_SECONDS", 0.5)
    with start_upload(client, 2) as connection:
        time.sleep(0.7)
        connection.sendall(b"}")
        assert connection.recv(12) == b"HTTP/1.1 400"
