"""Base paths at an address, exports of earlier releases, and what a resumed run keeps."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from features import storage
from features.core import command
from features.core.errors import KithError, PublishRefused
from features.prepared import load
from pipeline import compare, evaluate, train
from pipeline.runs import publishing
from pipeline.runs.early_exports import EarlyExport
from pipeline.runs.gate.checks import Gate
from pipeline.runs.resuming import Choices
from serving.loading import METADATA
from tests import small
from tests.pipeline.test_gate import rated, renamed
from tests.stored import make
from tests.stores import store  # noqa: F401

pytestmark = pytest.mark.usefixtures("store")
SETTINGS = {"epochs": 1, "steps": 9, "layers": 1, "learning_rate": 0.03}
CATALOGUE = pd.DataFrame({"item": ["1", "007", "NA"], "name": ["One", None, "Namibia"]})


@pytest.fixture
def exported(monkeypatch):
    """Each export's catalogue and metadata. No graph is traced."""
    calls = []

    def write_export(model, view, catalogue, metadata, *folders):
        calls.append((catalogue, metadata))
        for folder in folders:
            (folder / METADATA).parent.mkdir(parents=True)
            (folder / METADATA).write_text(json.dumps({"format": 1, **metadata}))
            (folder / publishing.MARKER).write_text("graph")

    monkeypatch.setattr("pipeline.runs.storing.write_export", write_export)
    return calls


def test_an_address_is_published_to_guarded_and_pruned(exported, store, small_data, tmp_path, monkeypatch, capsys):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    base = "bucket://b/models"
    train.train("hosr", small_data, "run", settings=SETTINGS, export_to=base)
    assert json.loads(Path("run/metrics.json").read_text())["device"] in capsys.readouterr().err
    before, (rows, links) = dict(store.files), small.frames()
    small.prepare("broken", rows.assign(item=rows["item"] + ".0"), links)
    with pytest.raises(SystemExit, match="3"):
        command.run(train.main, f"--model hosr --data broken --output other --export-to {base}".split())
    assert "item ids, which now look like" in capsys.readouterr().err
    assert store.files == before

    train.train("hosr", small_data, "run", settings=SETTINGS, resume=True, export_to=base, keep=1, force=True)
    assert storage.names(base) == ["2"]
    assert storage.names(".") == ["broken", "other", "run"]


@pytest.mark.parametrize("scheme", ["bucket", "cluster"])
def test_what_killed_jobs_left_is_never_served_and_is_cleared(store, tmp_path, scheme):  # noqa: F811
    base = f"{scheme}://b/models"
    theirs = ["1/saved_model.pb", "2/notes.txt"]
    killed = [f"3/{METADATA}", "4/variables/index", ".partial-0a-4/saved_model.pb", ".partial-0b-5/saved_model.pb"]
    store.files |= {f"{base}/{name}": b"x" for name in theirs + killed}
    for name in (METADATA, publishing.MARKER):
        with storage.staged(tmp_path / name) as draft:
            draft.write_text("x")
    assert publishing.exports(base) == []
    assert publishing.share(tmp_path, base, keep=1) == f"{base}/6"
    assert storage.names(base) == ["1", "2", "6"]


@pytest.mark.parametrize("release", make.RELEASES)
@pytest.mark.parametrize("base", ["runs/kith-rating-plain/export", "bucket://b/models"])
def test_an_export_without_a_summary_is_compared_by_what_it_has(release, base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make.unpack(release, tmp_path)
    if storage.is_address(base):
        publishing.share(Path("runs/kith-rating-plain/export/1"), base, None)
    gate, data = Gate(base), load("data/plain")
    gate.check_data(data, "rating")
    gate.check_quality(json.loads(Path("runs/kith-rating-plain/metrics.json").read_text()))
    broken = {
        "shuffled or renumbered": renamed(data, "users", np.random.default_rng(0).permutation),
        "item ids, which now look like": renamed(data, "items", lambda ids: ids + ".0"),
        "every rating is 0": rated(data, 0),
    }
    for words, changed in broken.items():
        with pytest.raises(PublishRefused, match=words):
            gate.check_data(changed, "rating")


def test_a_resumed_run_keeps_its_task_catalogue_and_refit(exported, small_data, tmp_path, monkeypatch):
    def resume(options=""):
        arguments = f"--model hosr --data {small_data} --output {tmp_path} --resume --keep 1 --force {options}".split()
        train.main([*arguments, "--set", *(f"{key}={value}" for key, value in SETTINGS.items())])
        catalogue, metadata = exported[-1]
        return None if catalogue is None else catalogue.fillna("").to_dict("list"), metadata["refit"], metadata["task"]

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("pipeline.training.job.record_answers", lambda *_: 1 / 0)
        train.train("hosr", small_data, tmp_path, task="ranking", settings=SETTINGS, catalogue=CATALOGUE, refit=False)
    assert resume() == (CATALOGUE.fillna("").to_dict("list"), False, "ranking")
    assert resume("--no-catalogue") == (None, False, "ranking")
    assert Choices.read(tmp_path) == Choices(task="ranking", refit=False)


def test_a_run_of_an_earlier_release_keeps_what_its_export_shows(tmp_path):
    make.unpack("0.2.0", tmp_path)
    run = tmp_path / "runs/kith-ranking-timed"
    assert Choices.read(run) == Choices(task="ranking")

    from models.backend import tf

    # A restricted export also has a mask of the items, and the number -1 for those without rows.
    prefix = str(run / "export/1/variables/variables")
    reader = tf.train.load_checkpoint(prefix)
    stored = {name: reader.get_tensor(name) for name in reader.get_variable_to_dtype_map()}
    keys, values = (f"lookups/1/.ATTRIBUTES/table-{part}" for part in ("keys", "values"))
    stored["arrays/999/.ATTRIBUTES/VARIABLE_VALUE"] = (stored[keys] == b"7")[np.argsort(stored[values])]
    stored[keys], stored[values] = np.append(stored[keys], b"new"), np.append(stored[values], -1)
    shutil.rmtree(run / "export/1/variables")
    tensors = [tf.constant(value) for value in stored.values()]
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=list(stored), shape_and_slices=[""] * len(stored), tensors=tensors)
    assert EarlyExport(run / "export/1").catalogue().tolist() == ["7", "new"]
    assert Choices.read(run).catalogue == {"item": ["7", "new"]}

    named = CATALOGUE.dropna()
    named.to_parquet(run / "explain/1" / METADATA.with_name("catalogue.parquet"))
    assert Choices.read(run).catalogue == named.to_dict("list")


@pytest.mark.parametrize(
    ("main", "arguments"),
    [
        *((train.main, f"--model hosr {option}") for option in ("--output", "--warm-start", "--config")),
        *((compare.main, option) for option in ("--data", "--output", "--config")),
        (evaluate.main, "--run"),
    ],
)
def test_other_paths_refuse_an_address(main, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(KithError, match=f"{arguments.split()[-1]} must be a local path"):
        main([*arguments.split(), "gs://bucket/x"])
    assert not list(tmp_path.iterdir())
