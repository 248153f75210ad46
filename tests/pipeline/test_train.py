"""What `train` does around a model. HOSR stands for all of them here, since it compiles fastest."""

import json
import os
import shutil
import signal

import numpy as np
import pandas as pd
import pytest

from features.core import command
from features.core.errors import KithError, PublishRefused
from models.framework import keras
from pipeline import train as module
from pipeline.recommend import recommend
from pipeline.runs.record import Record
from pipeline.train import train
from pipeline.training.beam_workers import BeamWorkers
from pipeline.training.callbacks import Epochs
from pipeline.training.checkpoint import read_arrays
from serving.loading import Export, versions
from tests import small

SETTINGS = {"epochs": 4, "steps": 9, "layers": 1, "learning_rate": 0.03}
NOTHING = np.zeros((1, 0), object)


@pytest.fixture(scope="module")
def first(small_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    train("hosr", small_data, folder / "run", settings=SETTINGS, export_to=folder / "base")
    return folder


@pytest.fixture
def published(first, tmp_path):
    return shutil.copytree(first, tmp_path / "published")


def served_scores(run):
    return Export.newest(run / "export")("serving_default", user=["1", "2", small.NEWCOMER], item=["5", "6", "7"])[
        "score"
    ]


def test_the_served_model_knows_every_row(first):
    lists = recommend(first / "run", k=200)
    assert small.NEW_ITEM in set(lists["item"])
    assert lists.merge(small.frames()[0]).empty
    assert "4" in Export.newest(first / "run/explain")("explain", user=[small.NEWCOMER], item=["1"])["items"].astype(
        str
    )


@pytest.mark.parametrize("stop_at", [14, 18, 40], ids=["in the second epoch", "at its end", "in the refit"])
def test_a_terminated_job_resumes_to_the_same_weights(first, small_data, tmp_path, monkeypatch, stop_at):
    steps, step = iter(range(1, 999)), Epochs.on_train_batch_end

    def interrupted(*arguments):
        if next(steps) == stop_at:
            os.kill(os.getpid(), signal.SIGTERM)
        return step(*arguments)

    monkeypatch.setattr(Epochs, "on_train_batch_end", interrupted)
    with pytest.raises(SystemExit, match="143"):
        train("hosr", small_data, tmp_path, settings=SETTINGS)
    assert not versions(tmp_path / "export")
    with pytest.raises(KithError, match="had other seed"):
        train("hosr", small_data, tmp_path, settings=SETTINGS, resume=True, seed=1)
    train("hosr", small_data, tmp_path, settings=SETTINGS, resume=True)
    np.testing.assert_equal(*(read_arrays(run / "measured/1/weights.npz") for run in (first / "run", tmp_path)))
    np.testing.assert_equal(served_scores(first / "run"), served_scores(tmp_path))


def test_the_users_own_callbacks_see_each_epoch_and_may_stop_it(small_data, tmp_path, capsys):
    seen = []

    class Watch(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            seen.append(dict(logs))
            self.model.stop_training = epoch == 1

    found = train("kith", small_data, tmp_path, task="ranking", callbacks=[Watch()], export=False)
    assert found["epochs"] == 2
    assert found["stopping_metric"] == "log_likelihood"
    for logs, epoch in zip(seen, found["history"], strict=True):
        assert (logs["loss"], logs["val_log_likelihood"]) == (epoch["loss"], epoch["log_likelihood"])
    assert [logs["lr"] for logs in seen] == pytest.approx([0.012, 0.012 * 0.7])
    assert f"log_likelihood {found['history'][0]['log_likelihood']:.4f}" in capsys.readouterr().err


def test_a_warm_start_survives_a_new_rating_level(trained, tmp_path):
    rows, links = small.frames()
    rows.loc[rows.index[rows["split"] == "train"][0], "rating"] = 2.5
    earlier, settings = trained("kith", "rating"), {"epochs": 1, "learning_rate": 1e-9}
    data = small.prepare(tmp_path / "data", rows, links)
    train("kith", data, tmp_path / "run", settings=settings, warm_start=earlier, export=False)
    old, new = (
        read_arrays(run / "measured/1/weights.npz")["output_layer.kernel"] for run in (earlier, tmp_path / "run")
    )
    np.testing.assert_allclose(new, np.insert(old, 2, 0, axis=1), atol=1e-6)


def test_a_loss_that_turns_nan_exports_nothing(small_data, tmp_path):
    with pytest.raises(KithError, match="NaN"):
        train("hosr", small_data, tmp_path, settings=SETTINGS | {"optimizer": "sgd", "learning_rate": 1e9})
    assert not (tmp_path / "export").exists()


def test_a_model_worse_than_the_baseline_does_not_displace_the_served_one(published, small_data):
    before = (published / "run/metrics.json").read_text()
    with pytest.raises(PublishRefused, match=r"worse than .* --force"):
        train("hosr", small_data, published / "run", settings=SETTINGS | {"learning_rate": 5, "epochs": 1})
    assert versions(published / "run/export") == [1]
    assert (published / "run/metrics.json").read_text() == before


def test_half_a_log_is_published_only_by_force(published, tmp_path, capsys):
    rows, links = small.frames()
    half = small.prepare(tmp_path / "half", rows[::2], links)
    options = f"--model hosr --data {half} --output {tmp_path}/run --export-to {published}/base --set epochs=1".split()
    with pytest.raises(SystemExit, match="3"):
        command.run(module.main, options)
    assert "rows where version 1 had" in capsys.readouterr().err
    assert versions(published / "base") == [1]
    (published / "base/0").mkdir()  # not an export of ours, so not ours to remove
    command.run(module.main, [*options, "--force", "--keep", "1"])
    assert versions(published / "base") == [0, 2]


def test_an_export_that_does_not_load_is_not_published(published, small_data, monkeypatch, check_export):
    check_export(published / "run/export/1")
    monkeypatch.setattr("serving.export.check_export", check_export)
    monkeypatch.setattr("serving.export.tf.saved_model.save", lambda root, path, *_: os.mkdir(path))
    with pytest.raises(PublishRefused, match="does not load"):
        train("hosr", small_data, published / "run", settings=SETTINGS, resume=True, force=True)
    assert [entry.name for entry in (published / "run/export").iterdir()] == ["1"]
    assert Record.read(published / "run").run["version"] == 1


def test_a_warm_start_carries_weights_by_id_and_never_measures_what_they_have_seen(first, tmp_path):
    rows, links = small.frames()
    rows = rows[rows["item"] != "1"].replace({"item": {"2": "0 comes first"}})
    moved = rows.index[(rows["split"] == "train") & (rows["item"] == "3")][:2]
    rows.loc[moved, "split"] = "test"
    data = small.prepare(tmp_path / "data", rows, links)
    settings = SETTINGS | {"learning_rate": 1e-9, "epochs": 1}
    train("hosr", data, tmp_path / "run", settings=settings, warm_start=first / "run", export=False)

    old, new = (
        pd.DataFrame(read_arrays(run / "measured/1/weights.npz")["v.table"], Record.read(run).items["id"])
        for run in (first / "run", tmp_path / "run")
    )
    assert set(old.index) - set(new.index) == {"1", "2"}
    kept = new.index.intersection(old.index)
    np.testing.assert_allclose(new.loc[kept], old.loc[kept], atol=1e-5)
    assert Record.read(tmp_path / "run").rows.query("split == 2 and not target")["learned"].tolist() == [True, True]
    with pytest.raises(KithError, match="another shape"):
        train("hosr", data, tmp_path / "run", settings=SETTINGS | {"width": 3}, warm_start=first / "run")


def test_a_catalogue_keeps_delisted_items_out_of_every_list(published, small_data):
    catalogue = pd.DataFrame({"item": ["1", "2", "3", "brand new"], "name": list("abcd")})
    train("hosr", small_data, published / "run", settings=SETTINGS, resume=True, catalogue=catalogue)
    export, wide = Export.newest(published / "run/export"), {"k": [50], "exclude": NOTHING}
    answers = [
        export("recommend", user=[small.LURKER], **wide),
        export("recommend", user=["stranger"], **wide),
        export("similar", item=["4"], **wide),
        export("recommend_new", history=[["4"]], friends=NOTHING, **wide),
    ]
    assert [set(answer["items"][0]) for answer in answers] == [{b"1", b"2", b"3", b""}] * 4
    assert set(export("rank", user=["1"], items=[["4", "1", "brand new", "stranger"]])["items"][0]) == {
        b"1",
        b"brand new",
        b"",
    }


@pytest.mark.parametrize("name", ["danser", "kith"])
def test_on_pure_noise_the_first_epoch_learns_nothing(name, tmp_path):
    random = np.random.default_rng(0)  # most items have one rating, which a leak would give away
    rows = pd.DataFrame({"user": random.integers(300, size=9000), "item": random.integers(9000, size=9000)})
    data = small.prepare(tmp_path / "data", rows.assign(rating=random.integers(1, 6, 9000)), small.frames()[1])
    [epoch] = train(name, data, tmp_path / "run", settings={"epochs": 1}, export=False)["history"]
    assert epoch["loss"] ** 0.5 > 0.97 * epoch["rmse"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--set widht=3", "unknown setting 'widht'"),
        ("--set width=0", "width = 0"),
        ("--set variant=dual_gcn", "variant 'dual_gcn' is not one of"),
        ("--set width", "KEY=VALUE"),
        ("--config missing.toml", "missing.toml"),
        ("--task ranking --set liked=9", "no train row has a liked item"),
        ("--keep 0", "at least 1"),
        ("--warm-start nowhere", "nowhere holds no finished run"),
        ("--data nowhere", "nowhere"),
    ],
)
def test_a_users_fault_exits_2_with_its_cause(small_data, tmp_path, capsys, options, message):
    with pytest.raises(SystemExit, match="2"):
        command.run(module.main, f"--model hosr --data {small_data} --output {tmp_path} {options}".split())
    assert message in capsys.readouterr().err


def test_a_runner_builds_the_lists_of_neighbours_and_changes_no_weight(small_data, tmp_path, monkeypatch):
    asked, build = [], BeamWorkers.__call__
    monkeypatch.setattr(BeamWorkers, "__call__", lambda self, tasks: asked.append(tasks) or build(self, tasks))
    options = f"--model kith --task ranking --data {small_data} --no-export --set epochs=1 lists=50".split()
    for name, beam in (("threads", []), ("beam", ["--runner=DirectRunner", f"--temp_location={tmp_path}"])):
        module.main([*options, "--output", str(tmp_path / name), *beam])
        assert bool(asked) == bool(beam)
    threads, beam = (dict(np.load(tmp_path / name / "measured/1/weights.npz")) for name in ("threads", "beam"))
    np.testing.assert_equal(beam, threads)


def test_a_folder_that_is_not_ours_is_left_alone(small_data, tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(KithError, match="holds other files"):
        train("hosr", small_data, tmp_path)
    assert [entry.name for entry in tmp_path.iterdir()] == ["thesis.tex"]


def test_damage_and_newer_formats_are_named(published):
    run = published / "run"
    rows = run / "measured/1/rows.parquet"
    rows.write_bytes(rows.read_bytes()[:-20])
    with pytest.raises(KithError, match=r"rows\.parquet is damaged"):
        Record.read(run)
    (run / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(KithError, match="newer than this Kith"):
        Record.read(run)


@pytest.mark.parametrize(("name", "task"), [("kith", "rating"), ("kith", "ranking"), ("gdsrec", "ranking")])
def test_three_users_with_constant_ratings_and_no_links_train(name, task, tmp_path):
    rows = pd.DataFrame({"user": list("aaabbbccc"), "item": list("123234345"), "rating": 4.0})
    train(
        name,
        small.prepare(tmp_path / "data", rows, scale=(4, 5)),
        tmp_path / "run",
        task=task,
        settings={"epochs": 1, "liked": 4},
    )
    lists = recommend(tmp_path / "run", ratings=task == "rating")
    assert set(lists.query("user == 'a'")["item"]) == {"4", "5"}
    assert task == "ranking" or (lists["rating"] == 4).all()
