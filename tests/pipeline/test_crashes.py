"""A job that is killed, or whose disk is full, leaves the earlier output whole, and the next job succeeds."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from features.core.errors import KithError
from features.prepared import load
from pipeline.predict import predict
from pipeline.preprocess import preprocess
from pipeline.recommend import recommend
from pipeline.runs.record import Record
from pipeline.train import train
from serving.loading import versions
from tests import small

ROWS, LINKS = small.frames()


@contextmanager
def full_disk(room):
    """No file grows past `room` bytes. Python ignores SIGXFSZ, so the write fails as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and ".partial-" not in str(path)
    }


def retrain(data, run):
    train("hosr", data, run, settings={"epochs": 1, "steps": 2, "refit_epochs": 0}, keep=1, force=True)


@pytest.fixture(scope="module")
def run(small_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    retrain(small_data, folder)
    return folder


def test_preprocess_killed(small_data, tmp_path):
    data = shutil.copytree(small_data, tmp_path / "data")
    ROWS[:500].to_csv(tmp_path / "rows.csv", index=False)
    command = [sys.executable, "-m", "pipeline.preprocess", "--interactions", tmp_path / "rows.csv", "--output", data]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE, text=True) as job:
        next(line for line in job.stderr if line.startswith("[3/6]"))
        job.kill()
    assert job.returncode == -signal.SIGKILL
    assert contents(data) == contents(small_data)
    preprocess(tmp_path / "rows.csv", output=data)
    assert len(load(data).rows.user) == 500
    assert not list(data.glob(".partial-*"))


def test_preprocess_on_a_full_disk(small_data, tmp_path):
    data = shutil.copytree(small_data, tmp_path / "data")
    with pytest.raises(KithError, match=f"^cannot write to {data}: File too large"), full_disk(20_000):
        preprocess(ROWS, LINKS, output=data)
    assert contents(data) == contents(small_data)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet"])
def test_a_batch_job_on_a_full_disk(run, tmp_path, name):
    (output := tmp_path / name).write_text("earlier")
    with pytest.raises(KithError, match=f"^cannot write to {output}: File too large"), full_disk(2000):
        predict(run, ROWS, output)
    assert contents(tmp_path) == {Path(name): b"earlier"}


def test_training_stopped_at_any_rename(run, small_data, tmp_path, monkeypatch):
    """A copy of the folder at each rename is what a kill at that moment leaves."""
    live, moments = shutil.copytree(run, tmp_path / "live"), []

    def copying(rename):
        def renamed(*arguments, **options):
            moments.append(shutil.copytree(live, tmp_path / str(len(moments))))
            rename(*arguments, **options)

        return renamed

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, copying(getattr(os, name)))
        retrain(small_data, live)

    whole = {1: run, 2: live}
    assert {tuple(versions(moment / "export")) for moment in moments} == {(1,), (1, 2), (2,)}
    for moment in moments:
        assert len(Record.read(moment).rows) == len(ROWS)
        for name in ("export", "explain", "measured"):
            for version in versions(moment / name):
                assert contents(moment / name / str(version)) == contents(whole[version] / name / str(version))

    exporting = next(moment for moment in moments if any((moment / "export").glob(".partial-*")))
    retrain(small_data, exporting)
    assert not list(exporting.rglob(".partial-*"))
    assert len(recommend(exporting, pd.DataFrame({"user": ["1"]}), k=3)) == 3
