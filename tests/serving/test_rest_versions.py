import gc
import shutil
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from serving.hosting.versions import Servable
from serving.loading import Export
from serving.rest import server
from serving.warmup import WARMUP
from tests.serving.toy import eventually, make_run, publish, served


def states(servable):
    servable.refresh()
    return {int(entry["version"]): entry["state"] for entry in servable.status()}


def test_a_new_version_takes_over_under_load_without_a_failure(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "POLL_SECONDS", 0.02)
    stop = threading.Event()
    seen = [[] for _ in range(4)]

    def keep_asking(scores):
        while not stop.is_set():
            response = client.post("/v1/models/danser:predict", json={"inputs": {"user": ["ann"], "item": ["a"]}})
            scores += response.raise_for_status().json()["outputs"]["score"]

    with served(make_run(tmp_path)) as client, ThreadPoolExecutor(len(seen)) as pool:
        callers = [pool.submit(keep_asking, scores) for scores in seen]
        try:
            eventually(lambda: all(seen))
            publish(tmp_path / "export/2", offset=10.0)
            eventually(lambda: all(scores[-1] == 11 for scores in seen) or any(caller.done() for caller in callers))
        finally:
            stop.set()
        for caller in callers:
            caller.result()
        assert client.get("/v1/models/danser/versions/1").status_code == 404
    assert all(scores == sorted(scores) and set(scores) == {2, 11} for scores in seen)


@pytest.mark.parametrize("file", ["saved_model.pb", "variables/variables.index", "assets.extra/kith.json", WARMUP])
def test_a_broken_version_is_passed_over_until_it_is_mended(tmp_path, file, capsys):
    publish(tmp_path / "1")
    running = Servable(tmp_path)
    running.refresh()
    first = running.current
    damaged = publish(tmp_path / "2") / file
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[: len(whole) // 2])

    assert states(running) == states(running) == {2: "END", 1: "AVAILABLE"}
    assert running.current is first
    assert capsys.readouterr().err.count("not serving") == 1
    assert states(Servable(tmp_path)) == {2: "END", 1: "AVAILABLE"}

    damaged.write_bytes(whole)
    assert states(running) == {2: "AVAILABLE"}


def test_a_version_that_warms_up_to_nan_is_broken(tmp_path):
    publish(tmp_path / "1")
    publish(tmp_path / "2", offset=float("nan"))
    assert states(Servable(tmp_path)) == {2: "END", 1: "AVAILABLE"}


@pytest.mark.parametrize("same_weights", [True, False])
def test_only_a_refresh_serves_before_its_idle_signatures_are_warm(tmp_path, monkeypatch, same_weights):
    servable, serving = Servable(tmp_path), {}
    publish(tmp_path / "1", feed=True)
    servable.refresh()
    if same_weights:
        shutil.copytree(tmp_path / "1", tmp_path / "2")
    else:
        publish(tmp_path / "2", offset=10.0, feed=True)
    monkeypatch.setattr(Export, "answer", lambda _, name, inputs: serving.update({name: servable.current.number}) or {})

    assert states(servable) == {2: "AVAILABLE"}
    assert (serving["feed"], serving["serving_default"]) == (1, 2 if same_weights else 1)


def test_a_refresh_whose_idle_signature_fails_is_taken_back(tmp_path, monkeypatch):
    servable = Servable(tmp_path)
    publish(tmp_path / "1")
    servable.refresh()
    shutil.copytree(tmp_path / "1", tmp_path / "2")
    monkeypatch.setattr(Export, "answer", lambda *_: {"score": np.array(np.nan)})
    assert states(servable) == {2: "END", 1: "AVAILABLE"}


def test_removing_a_version_rolls_back_and_removing_all_changes_nothing(tmp_path):
    publish(tmp_path / "1")
    publish(tmp_path / "2")
    servable = Servable(tmp_path)
    assert states(servable) == {2: "AVAILABLE"}
    session = weakref.ref(servable.current.batchers["rank"]._run.args[0]._session)
    shutil.rmtree(tmp_path / "2")
    assert states(servable) == {1: "AVAILABLE"}
    assert session() is None, "a replaced version must give its memory back"
    shutil.rmtree(tmp_path)
    assert states(servable) == {1: "AVAILABLE"}
    publish(tmp_path / "1", offset=10.0, fingerprint="trained again")
    servable.refresh()
    assert servable.current.metadata["fingerprint"] == "trained again"


def test_a_swap_frees_the_old_graph_though_the_collector_never_runs_by_itself(tmp_path):
    publish(tmp_path / "1")
    servable = Servable(tmp_path)
    servable.refresh()
    graph = weakref.ref(servable.current.batchers["rank"]._run.args[0]._session.graph)
    publish(tmp_path / "2")
    gc.disable()
    try:
        servable.refresh()
        assert graph() is None
    finally:
        gc.enable()
