"""What a release has stored opens whole in every later one. `tests/stored/make.py` says how the archives were made."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from features.core.dataset import TEST, VALIDATION
from features.core.errors import KithError
from models.trainable import Trainable
from pipeline.evaluate import evaluate
from pipeline.people import people
from pipeline.recommend import recommend
from pipeline.refresh import refresh
from pipeline.runs import migration
from pipeline.runs.record import Record
from pipeline.train import train
from pipeline.training.checkpoint import read_arrays
from tests.stored import make

KITH_RUNS = [name for name in make.RUNS if name.startswith("kith")]  # their signals have changed since 0.1.0
PAPER_RUNS = [name for name in make.RUNS if name not in KITH_RUNS]
# Each case builds a model. So each paper run starts warm from one release and resumes from the other.
PAPER_RUNS_OF = {"0.1.0": PAPER_RUNS[0::2], "0.2.0": PAPER_RUNS[1::2]}
WARM_STARTS = [(release, name) for release, names in PAPER_RUNS_OF.items() for name in names]
RESUMES = [(release, name) for release, names in PAPER_RUNS_OF.items() for name in PAPER_RUNS if name not in names]
WARM_STARTS += [("0.2.0", "kith-ranking-timed"), ("0.2.0", "kith-rating-plain")]
RESUMES += [("0.2.0", "kith-rating-timed"), ("0.2.0", "kith-ranking-plain")]


@pytest.fixture
def release():
    """A test that names no release is about the first."""
    return "0.1.0"


@pytest.fixture
def expected(release, tmp_path, monkeypatch):
    """What the release answered. The test runs in a fresh copy of what it stored."""
    monkeypatch.chdir(tmp_path)
    return make.unpack(release, tmp_path)


@pytest.fixture
def no_learning(monkeypatch):
    """Steps change no weight, so a model answers with what it loaded, and no step is compiled."""
    monkeypatch.setattr(Trainable, "make_train_function", lambda model: lambda _: model.report(0.0))


def assert_holds(found, stored, path=""):
    """A later release may add keys, and must keep these."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value, f"{path}/{key}")
    elif isinstance(stored, list):
        for position, (ours, theirs) in enumerate(zip(found, stored, strict=True)):
            assert_holds(ours, theirs, f"{path}/{position}")
    else:
        assert found == pytest.approx(stored, abs=1e-4, nan_ok=True), path


def comparable(found, stored):
    """Both records. Formats 1 and 2 answered timed test rows without the validation events, so those are left out."""
    last = VALIDATION if found.run["timed"] else TEST
    return (
        replace(each, rows=each.rows[each.rows["split"] <= last], lists=each.lists[each.lists["split"] <= last])
        for each in (found, stored)
    )


def assert_same_answers(run, stored):
    found, stored = comparable(Record.read(Path(run)), stored)
    scores = [name for name in ("score", "negative_score") if name in stored.rows]
    if (stored.run["model"], stored.run["task"]) == ("kith", "ranking"):  # a query's factors are now solved for
        assert found.rows["score"].corr(stored.rows["score"]) > 0.98
        return
    rerated = any(name.endswith("_0.03") for name in stored.run.get("signals", ()))  # a rating's age is now its own
    np.testing.assert_allclose(found.rows[scores], stored.rows[scores], atol=0.02 if rerated else 1e-3)
    # Rounding may swap two items that all but tie.
    assert len(stored.lists.merge(found.lists)) >= 0.98 * len(stored.lists)


@pytest.mark.parametrize("release", make.RELEASES)
def test_runs_evaluate_as_they_did(expected):
    for name, run in expected["runs"].items():
        assert_holds(evaluate(f"runs/{name}"), run["figures"], name)


@pytest.mark.parametrize(
    ("release", "name"),
    [("0.1.0", make.EXPORTED[0]), *(("0.2.0", n) for n in make.EXPORTED), ("0.3.0", make.DESCRIBED)],
)
def test_exports_answer_every_signature_and_batch_job_as_they_did(expected, name):
    assert_holds(make.answers(f"runs/{name}"), expected["answers"][name])


@pytest.mark.parametrize("release", ["0.3.0"])
def test_an_export_without_a_catalogue_says_what_it_lacks(expected):
    run = f"runs/{make.DESCRIBED}"
    for call in (
        lambda: recommend(run, requests=[{"where": ["kind=a"]}]),
        lambda: people(run),
        lambda: refresh(run, pd.DataFrame({"item": ["1"]})),
    ):
        with pytest.raises(KithError, match=r"earlier Kith.*--resume"):
            call()


@pytest.mark.parametrize("release", ["0.3.0"])
def test_a_run_with_an_item_table_resumes_with_the_same_scores(expected, no_learning):
    run = Path("runs", make.DESCRIBED)
    stored = Record.read(run)
    shutil.rmtree(run / "export")
    train(**expected["runs"][make.DESCRIBED]["options"], output=run, resume=True, export=False)
    np.testing.assert_allclose(Record.read(run).rows["score"], stored.rows["score"], atol=1e-3)


@pytest.mark.parametrize(("release", "name"), WARM_STARTS)
def test_a_warm_start_begins_with_the_stored_model(expected, no_learning, name):
    train(**expected["runs"][name]["options"], output="warm", warm_start=f"runs/{name}", export=False)
    assert_same_answers("warm", Record.read(Path("runs", name)))


@pytest.mark.parametrize(("release", "name"), RESUMES)
def test_a_finished_run_resumes_as_the_stored_model(expected, no_learning, name):
    run = Path("runs", name)
    stored = Record.read(run)
    shutil.rmtree(run / "export", ignore_errors=True)  # exporting again is slow, and reads nothing that is stored
    train(**expected["runs"][name]["options"], output=run, resume=True, export=False)
    assert Record.read(run).run["version"] == 2
    assert_same_answers(run, stored)


@pytest.mark.parametrize("name", KITH_RUNS)
def test_kith_carries_each_signals_weights_over_by_name(expected, no_learning, name):
    options, stored = expected["runs"][name]["options"], Record.read(Path("runs", name))
    old = read_arrays(Path("runs", name, "measured/1/weights.npz"))
    names = pd.Index(migration.run(stored, old)[0]["signals"])
    assert names.is_unique
    assert len(names) == len(old["centre"])

    train(**options, output="warm", warm_start=f"runs/{name}", export=False)
    found, new = Record.read(Path("warm")), read_arrays(Path("warm/measured/1/weights.npz"))
    rows, kernel = names.get_indexer(found.run["signals"]), "hidden_layers.0.kernel"
    assert all("_level_" in lost for lost in names.difference(found.run["signals"]))
    np.testing.assert_array_equal(new[kernel], np.where(rows[:, None] >= 0, old[kernel][rows], 0))
    found, stored = comparable(found, stored)
    # On ranking, the base that the network adds to no longer holds the friends' votes.
    assert found.rows["score"].corr(stored.rows["score"]) > (0.95 if "rating" in name else 0.75)


@pytest.mark.parametrize("name", KITH_RUNS)
def test_the_names_given_to_format_1_signals_are_the_right_ones(expected, no_learning, monkeypatch, name):
    """A signal's mean over the first examples is what it was. Only the sizes of votes are now defined otherwise."""
    monkeypatch.setattr("models.kith.ranking.model.homophily", lambda _: 1.0)  # format 1 read every graph
    train(**expected["runs"][name]["options"], output="fresh", export=False)
    old, new = (read_arrays(Path(run, "measured/1/weights.npz")) for run in (f"runs/{name}", "fresh"))
    old = pd.Series(old["centre"], migration.run(Record.read(Path("runs", name)), old)[0]["signals"])
    new = pd.Series(new["centre"], Record.read(Path("fresh")).run["signals"])
    gaps = (new - old).dropna().abs()
    if "timed" in name:  # a slice of time no longer sees the links that were made after it began
        gaps = gaps[~gaps.index.str.contains("friends|followers|circle")]
    assert gaps[~gaps.index.str.endswith("_size")].max() < (1e-4 if "rating" in name else 0.25)


@pytest.mark.parametrize("release", make.RELEASES)
def test_a_stopped_kith_run_resumes_from_its_weights(expected, no_learning):
    run = Path("stopped", make.STOPPED[0])
    stored = read_arrays(run / "checkpoints/latest.npz")
    train(**expected["runs"][make.STOPPED[0]]["options"], output=run, resume=True, export=False)
    found = read_arrays(run / "measured/1/weights.npz")["output_layer.kernel"]
    assert any(np.array_equal(found, array) for array in stored.values())


@pytest.mark.parametrize("release", ["0.2.0"])
def test_a_stopped_paper_run_resumes_from_its_weights(expected, no_learning):
    run = Path("stopped", make.STOPPED[1])
    stored = read_arrays(run / "checkpoints/latest.npz").values()
    train(**expected["runs"][make.STOPPED[1]]["options"], output=run, resume=True, export=False)
    found = read_arrays(run / "measured/1/weights.npz")
    assert found
    for name, weight in found.items():
        assert any(np.array_equal(weight, array) for array in stored), name
