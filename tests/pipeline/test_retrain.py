import errno
import inspect
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from features.core import command
from features.core.atomic import claimed, locked, write_json
from features.core.errors import KithError, PublishRefused
from features.prepared import load
from features.transforms import DataSettings, rebuild
from kith.versions import read_metadata, versions
from pipeline.nightly import night
from pipeline.nightly.job_file import Preprocess, Train, read_job
from pipeline.preprocess import preprocess
from pipeline.retrain import main, retrain
from pipeline.runs import publishing
from pipeline.train import train
from tests import small
from tests.serving.toy import publish

GONE = "erase-me@example.org"
ROWS, LINKS = (frame.replace({"user": {"1": GONE}, "friend": {"1": GONE}}) for frame in small.frames())
JOB = """
folder = "nightly"
[preprocess]
interactions = "log-*.csv"
trust = "trust.csv"
forget = "forget.csv"
private = "private.csv"
folds = 2
[train]
model = "hosr"
task = "ranking"
keep = 2
refit = false
settings = {epochs = 4, steps = 12, layers = 1}
"""


@pytest.fixture
def job(tmp_path):
    ROWS[100:].to_csv(tmp_path / "log-1.csv", index=False)
    LINKS.to_csv(tmp_path / "trust.csv", index=False)
    (tmp_path / "forget.csv").touch()
    (tmp_path / "private.csv").write_text(f"user\n{GONE}\n2\n")
    (tmp_path / "job.toml").write_text(JOB)
    return tmp_path / "job.toml"


@pytest.fixture
def quick(monkeypatch):
    """In place of the slow work, what it leaves on disk, in the same order."""

    def trained(output, export_to, keep, **_):
        with claimed(output, "run.json"):
            publishing.share(publish(output / "export/1"), export_to, keep)
            write_json(output / "run.json", {})
        return {"headline": "rmse", "validation": {"rmse": 1}, "baseline": {"validation": {"rmse": 2}}}

    monkeypatch.setattr(night, "preprocess", lambda **_: None)
    monkeypatch.setattr(night, "data_changes", lambda *_: {})
    monkeypatch.setattr(night, "train", trained)


def holding(folder, text):
    """The files that hold the text, as bytes or in a compressed table."""

    def holds(file):
        content = pd.read_parquet(file).to_csv().encode() if file.suffix == ".parquet" else file.read_bytes()
        return text.encode() in content

    return [file for file in folder.rglob("*") if file.is_file() and holds(file)]


def records(folder):
    return [json.loads(file.read_text()) for file in sorted(folder.glob("nights/*.json"))]


def test_nights_start_warm_refuse_broken_data_and_erase(job, capsys):
    folder = job.with_name("nightly")
    assert retrain(job)["warm_start"] == {"from": None, "why_not": "no earlier run was published here"}

    ROWS[:100].to_csv(job.with_name("log-2.csv"), index=False)
    second = retrain(job)
    assert second["warm_start"]["from"] == records(folder)[0]["run"]
    assert (second["version"], second["data"]["changes"]["events"]) == (2, 100)
    assert (folder / "latest").resolve() == folder / second["run"]

    job.with_name("trust.csv").write_text(f"user,friend\n{GONE},2\n")
    with pytest.raises(SystemExit, match="3"):
        command.run(main, ["--config", str(job)])
    refused = records(folder)[-1]
    assert (refused["outcome"], refused["published"], refused["data"]["links"]) == ("refused", False, 1)
    assert "links" in refused["why"]
    assert (versions(folder / "models"), len(list(folder.glob("runs/*")))) == ([1, 2], 2)

    LINKS.to_csv(job.with_name("trust.csv"), index=False)
    write_json(sorted(folder.glob("nights/*"))[-1], refused | {"why": f"line 3 has {GONE!r}"})
    shutil.copytree(folder / "data", folder / "data/.partial-0-work")  # a killed job's scratch files
    job.with_name("forget.csv").write_text(f"User ID\n{GONE}\n")
    assert len(holding(folder, GONE)) > 10
    erased = retrain(job)
    assert (erased["forget"], erased["warm_start"]["from"]) == ({"users": 1, "erased": True}, None)
    assert holding(folder, GONE) == []
    assert (versions(folder / "models"), len(list(folder.glob("runs/*")))) == ([3], 1)
    assert GONE not in capsys.readouterr().err


def test_an_impossible_warm_start_is_said_and_done_without(job, trained, monkeypatch, capsys):
    """The folder is as `deploy/nightly.sh` of Kith 0.3 left it, with a run of another width."""
    folder = job.with_name("nightly")
    shutil.copytree(trained("hosr", "ranking"), folder / "runs/20260101T030000Z")
    (folder / "latest").symlink_to("runs/20260101T030000Z")
    job.write_text(JOB.replace("layers = 1", "width = 3"))
    monkeypatch.setattr("pipeline.training.trainer.Trainer.fit", lambda *_: pytest.fail("trains afresh"))
    with pytest.raises(pytest.fail.Exception, match="trains afresh"):
        retrain(job)
    assert "Training afresh, because a warm start is impossible" in capsys.readouterr().err
    assert "another shape" in records(folder)[-1]["warm_start"]["why_not"]


@pytest.mark.parametrize("forget", ["", "user\nann\n"], ids=["plain", "erasing"])
def test_after_a_kill_at_any_step_the_served_version_is_whole_and_the_next_night_recovers(job, quick, forget):
    folder, states = job.with_name("nightly"), []
    for _ in range(2):
        retrain(job)
    job.with_name("forget.csv").write_text(forget)

    def copying_first(step):
        def call(*arguments, **keywords):
            states.append(shutil.copytree(folder, job.with_name(f"killed-{len(states)}"), symlinks=True))
            return step(*arguments, **keywords)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for module, name in ((os, "replace"), (os, "rename"), (shutil, "rmtree")):
            patch.setattr(module, name, copying_first(getattr(module, name)))
        retrain(job)
    assert len(states) >= 10
    for state in states:
        newest = state / "models" / str(versions(state / "models")[-1])
        assert read_metadata(newest)["model"]
        assert (newest / "variables/variables.index").is_file()
        assert (state / "latest/run.json").is_file()
        erased = (state / "erased.json").exists()
        job.write_text(JOB.replace("nightly", state.name))
        record, kept = retrain(job), 1 if forget and not erased else 2
        assert (state / "latest").resolve() == state / record["run"]
        assert len(versions(state / "models")) == len(list(state.glob("runs/*"))) == kept
        assert not list(state.rglob(".partial-*"))


def test_a_full_disk_is_named_and_changes_nothing_that_is_served(job, quick):
    folder = job.with_name("nightly")
    retrain(job)

    def full(source, target, copy=shutil.copyfile, **options):
        if Path(target).is_relative_to(folder / "models"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return copy(source, target, **options)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KithError, match="make room"):
        patch.setattr(shutil, "copyfile", full)
        retrain(job)
    assert [record["outcome"] for record in records(folder)] == ["published", "failed"]
    assert (versions(folder / "models"), len(list(folder.glob("runs/*")))) == ([1], 1)
    assert retrain(job)["version"] == 2


def test_one_list_to_forget_is_erased_once_and_other_files_stay(job, quick):
    folder = job.with_name("nightly")
    (folder / "runs/2019-notes").mkdir(parents=True)
    job.with_name("forget.csv").write_text("user\nann\n")
    assert [bool(retrain(job)["warm_start"]["from"]) for _ in range(3)] == [False, True, True]
    assert versions(folder / "models") == [2, 3]
    assert (folder / "runs/2019-notes").is_dir()


def test_a_user_who_came_back_is_erased_again(job, quick):
    for listed in ("user\nann\n", "", "user\nann\n"):
        job.with_name("forget.csv").write_text(listed)
        record = retrain(job)
    assert (record["warm_start"]["from"], versions(job.with_name("nightly") / "models")) == (None, [3])


def test_two_nights_do_not_share_a_folder(job, quick):
    with locked(job.with_name("nightly")), pytest.raises(KithError, match="another job"):
        retrain(job)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("folds", "fold", r"job.toml: unknown key preprocess.fold; did you mean preprocess.folds\?"),
        ("[preprocess]\n", "", r"unknown key interactions; did you mean preprocess.interactions\?"),
        ("keep = 2", "epochs = 2", r"unknown key train.epochs; .* \[train.settings\]"),
        ("keep = 2", "keep = 0", "train.keep = 0"),
        ("keep = 2", 'output = "x"', "train.output cannot be set"),
        ("layers", "layres", "unknown setting 'layres'"),
        ("hosr", "horse", "unknown model"),
        ('folder = "nightly"', "", "folder is missing"),
        ('interactions = "log-*.csv"', "", "needs interactions"),
        ("folds = 2", "folds = ", "line 8"),
    ],
)
def test_a_fault_in_the_job_file_is_refused_before_any_work(job, before, after, message):
    job.write_text(JOB.replace(before, after))
    with pytest.raises(KithError, match=message) as refused:
        retrain(job)
    assert not isinstance(refused.value, PublishRefused)
    assert not job.with_name("nightly").exists()


def test_the_job_file_has_every_option_of_both_commands(job):
    of_preprocess, of_train = (set(inspect.signature(function).parameters) for function in (preprocess, train))
    assert set(Preprocess.model_fields) == of_preprocess - {"output", "settings"} | set(DataSettings.model_fields)
    assert set(Train.model_fields) == of_train - {"data", "output", "resume", "export", "strategy", "callbacks"}
    assert Path(read_job(job).preprocess.trust) == job.with_name("trust.csv")


def test_forgetting_is_the_same_as_never_having_read(job, tmp_path):
    others = ROWS[ROWS["user"] != GONE], LINKS[(LINKS[["user", "friend"]] != GONE).all(axis=1)]
    private = tmp_path / "private.csv"
    found = preprocess(
        ROWS, LINKS, forget=pd.DataFrame({"user": [GONE]}), private=private, output=tmp_path / "a", folds=2
    )
    assert found["fingerprint"] == preprocess(*others, output=tmp_path / "b", folds=2)["fingerprint"]
    assert found["counts"]["forgotten_rows"] == len(ROWS) - len(others[0]) > 0
    assert holding(tmp_path / "a", GONE) == []
    rebuild(tmp_path / "a", tmp_path / "c", "none")
    assert (data := load(tmp_path / "c")).users.ids[data.private].tolist() == ["2"]
