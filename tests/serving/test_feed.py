"""`feed` through REST, `Export` and the batch job, against a graph that lists what it was given."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

import pipeline.recommend
from features.core.errors import KithError
from features.core.limits import MAX_ID_BYTES, MAX_K, MAX_LIST
from pipeline.batch import requests as batch_requests
from pipeline.recommend import recommend
from serving.hosting import limits
from serving.loading import Export
from tests.serving.toy import make_run, publish, served

PREDICT = "/v1/models/danser:predict"
REQUESTS = [
    {"user": "ann", "history": ["a", "é"], "times": [1.7e9 + 0.5, None], "events": ["VIEW", ""], "now": 1_700_000_009},
    {},
    {"user": "new", "history": ["b"], "friends": ["7", "007"], "exclude": ["a"], "repeats": True, "where": []},
    {"history": ["a", "b", "c"], "k": 2, "diversity": 0, "user": None},
]
LISTS = [
    ["ann", "a|1700000000.5|view", "é|-1.0|", "1700000009.0|false"],
    ["-1.0|false"],
    ["new", "b|-1.0|", "+7", "+007", "-a", "-1.0|true"],
    ["a|-1.0|", "b|-1.0|"],
]
PADDED = {
    "user": ["ann", "", "new", ""],
    "history": [["a", "é", ""], ["", "", ""], ["b", "", ""], ["a", "b", "c"]],
    "times": [[1.7e9 + 0.5, -1, -1], [0, 0, 0], [-5, -1, -1], [-1, -1, -1]],
    "events": [["view", "", ""], ["", "", ""], ["", "", ""], ["", "", ""]],
    "friends": [["", ""], ["", ""], ["7", "007"], ["", ""]],
    "exclude": [[""], [""], ["a"], [""]],
    "where": [[""]] * 4,
    "now": [1_700_000_009, -1, -1, -1],
    "k": [20, 20, 20, 2],
    "repeats": [False, False, True, False],
    "diversity": [0.0] * 4,
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"), feed=True)


@pytest.fixture(scope="module")
def client(run):
    with served(run) as client:
        yield client


@pytest.fixture(scope="module")
def export(run):
    return Export.newest(run / "export")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def post(client, **body):
    return client.post(PREDICT, json={"signature_name": "feed", **body})


def columns(requests):
    return {name: [request.get(name) for request in requests] for name in {name for row in requests for name in row}}


def unpadded(items):
    return [[item.decode() if isinstance(item, bytes) else item for item in row if item] for row in items]


def by_request(frame):
    return frame.groupby("request")["item"].agg(list).to_dict()


def write(requests, name="asked.jsonl"):
    with open(name, "w", encoding="utf-8") as file:
        file.writelines(json.dumps(request) + "\n" for request in requests)
    return name


def test_rest_takes_any_fields_by_row_or_by_column_and_padded_or_not(client):
    predictions = post(client, instances=REQUESTS).json()["predictions"]
    assert unpadded(row["items"] for row in predictions) == LISTS
    assert [row["known_user"] for row in predictions] == [True, False, False, False]
    assert predictions[3]["ratings"] == [5, 4] + [-1e30] * 18
    outputs = {name: [row[name] for row in predictions] for name in predictions[0]}
    for inputs in (columns(REQUESTS), PADDED):
        assert post(client, inputs=inputs).json()["outputs"] == outputs


def test_reasons_take_what_the_feed_takes(run, client):
    body = {"signature_name": "reasons", "instances": REQUESTS}
    predictions = client.post("/v1/models/danser-explain:predict", json=body).json()["predictions"]
    assert unpadded(row["reason"] for row in predictions) == LISTS
    assert predictions[3]["because_friends"] == [["ann", "ann", ""]] * 2 + [["", "", ""]] * 18
    answer = Export.newest(run / "explain")("reasons", **columns(REQUESTS))
    assert answer["because_items"].shape == (4, 20, 3)
    assert unpadded(answer["because_items"][:, :, 0]) == LISTS


def test_python_gets_what_the_graph_gives_for_padded_inputs(export):
    expected = export.run("feed", PADDED)
    assert unpadded(expected["items"]) == LISTS
    for inputs in (columns(REQUESTS), PADDED, {name: np.array(column) for name, column in PADDED.items()}):
        answer = export("feed", **inputs)
        assert answer.keys() == expected.keys()
        for name in expected:
            np.testing.assert_array_equal(answer[name], expected[name], strict=True)


def test_whole_numbers_are_ids_except_over_rest(run, export, client):
    request = {"user": 7, "history": [2**70, 3.0], "friends": [-1]}
    listed = ["7", f"{2**70}|-1.0|", "3|-1.0|", "+-1", "-1.0|false"]
    assert by_request(recommend(run, requests=write([request]))) == {1: listed}
    assert unpadded(export("feed", **columns([request | {"friends": [np.int64(-1)]}]))["items"]) == [listed]
    assert "'user' must be strings" in post(client, instances=[{"user": 7}]).json()["error"]


REFUSED = [
    ({"histroy": []}, "unknown field 'histroy'; did you mean 'history'?"),
    ({"zzz": None}, "the fields are user, history"),
    ({"user": ["ann"]}, "'user' must be strings"),
    ({"user": True}, "'user' must be strings"),
    ({"user": 1e17}, "'user' must be strings"),
    ({"user": "x" * (MAX_ID_BYTES + 1)}, "'user' has 1,025 bytes"),
    ({"history": "a"}, "'history' must be a list"),
    ({"history": [1.5]}, "'history' must be strings"),
    ({"friends": [None]}, "'friends' must be strings"),
    ({"exclude": ["a"] * (MAX_LIST + 1)}, "'exclude' has 10,001 entries, over the limit"),
    ({"history": ["a"], "events": ["Click"]}, "unknown type 'Click'; the model knows buy, view"),
    ({"history": ["a", "b"], "events": ["buy"]}, "'events' has 1 entries and 'history' has 2"),
    ({"times": [1]}, "'times' has 1 entries and 'history' has 0"),
    ({"history": ["a"], "times": [1.7e12]}, "'times' has 1700000000000.0, which looks like milliseconds"),
    ({"history": ["a"], "times": ["2024-01-31"]}, "'times' takes numbers of seconds"),
    ({"now": 1_700_000_000_000}, "'now' has 1700000000000, which looks like milliseconds"),
    ({"k": MAX_K + 1}, "'k' must be a whole number"),
    ({"k": 2.5}, "'k' must be a whole number"),
    ({"repeats": "false"}, "'repeats' must be true or false"),
    ({"diversity": 2}, "'diversity' must be a number from 0 to 1"),
    ({"where": [5]}, "'where' takes conditions"),
    ({"where": {"brand": "acme"}}, "'where' must be a list"),
    ({"where": ["brand=acme"]}, "the model refused the request: where needs an item table"),
    ({"diversity": 0.5}, "the model refused the request: diversity must be 0"),
]


@pytest.mark.parametrize(("request_", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_every_way_in_names_the_fault_and_its_request(run, export, client, monkeypatch, request_, cause):
    monkeypatch.setattr("serving.loading.Export", lambda path, small_calls: export)
    requests = [{"user": "ann"}, request_, {"user": "7"}]
    response = post(client, instances=requests)
    assert response.status_code == 400
    assert response.json()["error"].startswith("request 2: ")
    assert cause in response.json()["error"]
    for place, ask in [
        ("asked.jsonl, line 2: ", lambda: recommend(run, requests=write(requests))),
        ("request 2: ", lambda: recommend(run, requests=requests)),
        ("" if "field" in cause else "request 2: ", lambda: export("feed", **columns(requests))),
    ]:
        with pytest.raises(KithError) as caught:
            ask()
        assert str(caught.value).startswith(place)
        assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"instances": ["ann"]}, "must be an object"),
        ({"instances": []}, "at least one row"),
        ({"inputs": {}}, "at least one field"),
        ({"inputs": ["ann"]}, "at least one field"),
        ({"inputs": {"user": []}}, "at least one row"),
        ({"inputs": {"user": "ann"}}, "one entry a row"),
        ({"inputs": {"user": ["1", "1"], "exclude": [["a"]]}}, "'user' has 2, 'exclude' has 1"),
        ({"instances": [{}] * (limits.MAX_LIST_ROWS + 1)}, "over the limit"),
        ({"instances": [{"history": ["a"] * MAX_LIST}] * 10}, "over the limit"),
    ],
)
def test_a_bad_body_is_told_why(client, body, cause):
    response = post(client, **body)
    assert response.status_code == 400
    assert cause in response.json()["error"]


def test_one_long_history_pads_no_other_row(export, monkeypatch):
    shapes, call = [], export.run
    monkeypatch.setattr(
        export, "run", lambda name, inputs: shapes.append(inputs["history"].shape) or call(name, inputs)
    )
    histories = [[str(row)] * (MAX_LIST if row == 50 else 1 + row % 3) for row in range(100)]
    answer = export("feed", history=histories, k=[1] * 100)
    assert shapes == [(99, 3), (1, MAX_LIST)]
    assert unpadded(answer["items"]) == [[f"{row}|-1.0|"] for row in range(100)]


@pytest.mark.parametrize("beam", [[], ["--runner=DirectRunner", "--temp_location=work"]])
def test_the_command_numbers_lines_and_lets_a_lines_own_k_win(run, tmp_path, monkeypatch, capsys, beam):
    monkeypatch.setattr(batch_requests, "BLOCK_REQUESTS", 2)
    lines = ['{"user": "ann"}', "", '{"user": "new", "k": 2}', '{"k": 0}', '{"friends": ["7"]}']
    (tmp_path / "asked.jsonl.gz").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    options = ["--run", str(run), "--k", "1", "--output", "top.csv", *beam]
    pipeline.recommend.main(["--requests", "asked.jsonl.gz", *options])
    written = "request,rank,item,score\n1,1,ann,-0\n3,1,new,-0\n3,2,'-1.0|false,-1\n5,1,+7,-0\n"
    assert (tmp_path / "top.csv").read_text() == written
    assert "scored 4 requests: 1 with an unknown user" in capsys.readouterr().err

    with pytest.raises(KithError, match=r"asked\.jsonl, line 4: the model refused the request: diversity must be 0$"):
        pipeline.recommend.main(["--requests", write([{}, {}, {}, {"diversity": 1}]), *options])
    assert (tmp_path / "top.csv").read_text() == written


def test_a_file_a_list_and_a_frame_get_the_same_lists(run):
    frame = pd.DataFrame(REQUESTS)
    frame.to_json("from pandas.jsonl", orient="records", lines=True)
    for requests in (write(REQUESTS), REQUESTS, frame, frame.set_index("user"), "from pandas.jsonl"):
        assert by_request(recommend(run, requests=requests)) == dict(enumerate(LISTS, 1))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n", "holds no requests"),
        (b"{}\nuser,item\n", "line 2: not valid JSON"),
        (b"[{}, {}]", "line 1: a request must be an object"),
        (b'{"history": ["a"], "times": [NaN]}', "line 1: 'times' has nan, which is not a finite number"),
        (b'{"now": -Infinity}', "line 1: 'now' has -inf"),
        (b'{"user": "\\ud800"}', "line 1: 'user' is not valid Unicode"),
        ('{}\n{"user": "é"}'.encode("cp1252"), "line 2: not utf-8 text"),
    ],
)
def test_a_bad_file_is_told_why(run, tmp_path, content, cause):
    (tmp_path / "asked.jsonl").write_bytes(content)
    with pytest.raises(KithError, match=cause):
        recommend(run, requests="asked.jsonl")


def test_options_that_do_not_go_with_requests(run):
    for options, cause in [
        ({"requests": write([{}]), "users": "users.csv"}, "cannot be combined"),
        ({"requests": write([{}], "asked.txt"), "output": "asked.txt"}, "is also an input"),
        ({"requests": "asked.*"}, "names 2 files"),
        ({"requests": {"user": "ann"}}, "a list of dictionaries"),
    ]:
        with pytest.raises(KithError, match=cause):
            recommend(run, **options)


def test_ratings_are_a_column_only_on_request(run, tmp_path):
    assert list(recommend(run, k=1).columns) == ["user", "rank", "item", "score"]
    assert recommend(run, k=1, ratings=True).iloc[0].to_dict() == {
        "user": "ann",
        "rank": 1,
        "item": "a",
        "score": 1,
        "rating": 4,
    }
    assert recommend(run, requests=[{"user": "ann"}], ratings=True)["rating"].tolist() == [5, 4]
    publish(tmp_path / "export/1", feed=True, task="ranking")
    with pytest.raises(KithError, match="task is ranking"):
        recommend(tmp_path, ratings=True)


def test_a_model_without_event_types_refuses_one(tmp_path):
    export = Export(publish(tmp_path / "1", feed=True, event_types=[]))
    with pytest.raises(KithError, match="'buy'; the model's data has no event types"):
        export("feed", history=[["a"]], events=[["buy"]])


def test_a_format_1_export_says_how_to_get_a_feed(tmp_path):
    with served(make_run(tmp_path)) as client:
        response = post(client, instances=[{}])
    assert response.status_code == 400
    assert "--resume" in response.json()["error"]
    for ask in (
        lambda: Export.newest(tmp_path / "export")("feed", user=["ann"]),
        lambda: recommend(tmp_path, requests=[{}]),
        lambda: recommend(tmp_path, ratings=True),
    ):
        with pytest.raises(KithError, match=r"earlier Kith.*--resume"):
            ask()
