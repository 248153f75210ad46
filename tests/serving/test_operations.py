"""The token, the probes, the metrics and the access log."""

import json
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

import kith
from serving.hosting.tokens import Tokens
from tests import small
from tests.serving.toy import make_run, served

TOKENS = ("first-token-0123456789", "second-token-0123456789")
BEARER = {"Authorization": f"Bearer {TOKENS[0]}"}
PAIR = {"instances": [{"user": "ann", "item": "a"}]}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "access.log"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, log):
    with served(make_run(tmp_path_factory.mktemp("run"), feed=True), tokens=Tokens(TOKENS), access_log=log) as client:
        yield client


@pytest.mark.parametrize("path", ["/v1/models/danser", "/v1/models/danser-explain/metadata", "/page/users", "/metrics"])
def test_all_that_holds_data_needs_a_token(guarded, path):
    for wrong in (
        "",
        "Bearer",
        f"Bearer {TOKENS[0][:-1]}",
        f"Bearer {TOKENS[0]}0",
        f"Basic {TOKENS[0]}",
        b"Bearer \xff",
    ):
        refused = guarded.get(path, headers={"Authorization": wrong})
        assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
    for right in (f"Bearer {TOKENS[0]}", f"bearer {TOKENS[1]}"):
        assert guarded.get(path, headers={"Authorization": right}).status_code == 200


def test_the_probes_and_the_pages_own_files_need_none(guarded):
    assert [guarded.get(path).status_code for path in ("/", "/page/page.js", "/nothing")] == [200, 200, 401]
    for path, status in (("/healthz", "ok"), ("/readyz", "ready")):
        assert guarded.get(path, headers={"Host": "10.1.2.3:8501"}).json() == {"status": status}


def test_a_full_queue_is_not_ready(guarded, monkeypatch):
    monkeypatch.setattr("serving.hosting.limits.MAX_WAITING", 0)
    assert (guarded.get("/readyz").status_code, guarded.get("/healthz").status_code) == (503, 200)


def test_the_client_sends_its_token(guarded):
    assert kith.connect(str(guarded.base_url), "danser", token=TOKENS[1]).score("ann", "a").score == 2
    with pytest.raises(kith.ServerError, match="401"):
        kith.connect(str(guarded.base_url), "danser").score("ann", "a")


def test_the_access_log_has_each_request_and_nothing_that_a_caller_wrote(guarded, log):
    guarded.post("/v1/models/danser:predict", json=PAIR, headers=BEARER)
    guarded.post("/v1/models/secret:predict", json=PAIR, headers=BEARER)
    guarded.post("/v1/models/danser:predict", json=PAIR | {"signature_name": "secret"}, headers=BEARER)
    guarded.get(f"/page/users?q=secret&token={TOKENS[0]}")
    guarded.get("/healthz")  # by its answer, the lines before it are written
    text = log.read_text()
    lines = [line for line in map(json.loads, text.splitlines()) if line["route"] != "health"][-4:]
    assert [(line["route"], line["model"], line["signature"], line["rows"], line["status"]) for line in lines] == [
        ("predict", "danser", "serving_default", 1, 200),
        ("predict", "", "", 0, 404),
        ("predict", "danser", "", 0, 400),
        ("", "", "", 0, 401),
    ]
    assert not [word for word in ("secret", "ann", *TOKENS) if word in text]


def test_metrics_count_requests_unknown_ids_and_short_lists(shop_run, monkeypatch):
    monkeypatch.setattr("serving.hosting.versions.read_warmup", lambda _: ())

    def ask(signature, *instances):
        body = {"signature_name": signature, "instances": instances}
        return client.post("/v1/models/kith:predict", json=body).status_code

    def value(name, **labels):
        found = [
            each
            for each in samples
            if each.name == name and (labels | {"model": "kith"}).items() <= each.labels.items()
        ]
        return sum(each.value for each in found) if found else None

    with served(shop_run) as client:
        rows = {"user": "1", "history": ["7", "secret item"]}, {"user": "secret user"}, {"where": ["price<7"]}
        assert [ask("feed", *rows), ask("feed", {"where": ["secret=1"]}), ask("secret", {})] == [200, 400, 400]
        assert ask("audience", {"item": "secret item", "k": 3, "exclude": []}) == 200
        text = client.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    expected = {
        "requests": 2,
        "errors": 1,
        "users": 2,
        "unknown_users": 1,
        "items": 2,
        "unknown_items": 1,
        "lists": 3,
        "short_lists": 1,
    }
    assert {name: value(f"kith_{name}_total", signature="feed") for name in expected} == expected
    assert value("kith_unknown_items_total", signature="audience") == 1
    assert value("kith_request_seconds_count", signature="feed", protocol="rest") == 2
    assert (value("kith_model_version"), value("kith_queue_depth"), value("kith_broken_versions")) == (1, 0, 0)
    age = time.time() - small.timed_frames()[0]["timestamp"].max()
    assert value("kith_data_age_seconds") == pytest.approx(age, abs=600)
    assert "secret" not in text
