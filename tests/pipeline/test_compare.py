"""One small comparison from end to end. It trains three times."""

import json
import re
import shutil

import pandas as pd
import pytest

from features.core.errors import KithError
from features.prepared.manifest import read_manifest, sealed
from pipeline.compare import compare, main
from pipeline.comparison import trials
from pipeline.preprocess import preprocess
from pipeline.reports.pages import write_csv
from tests.small import COMPARISON as OPTIONS
from tests.small import frames


class Trains(Exception):
    pass


@pytest.fixture(scope="module")
def done(compared):
    return compared()


@pytest.fixture
def again(done, tmp_path, monkeypatch):
    """A copy of the finished comparison, in which training raises `Trains` with the trials' titles."""

    def train(batch, *_):
        raise Trains([trial.title for trial in batch])

    monkeypatch.setattr(trials, "_train", train)
    return shutil.copytree(done[1], tmp_path / "out")


def runs(output):
    return [output / row["runs"][0] for row in json.loads((output / "comparison.json").read_text())["rows"]]


def test_the_table_agrees_with_the_runs(done):
    _, output, (table, sentences) = done
    found = [json.loads((run / "metrics.json").read_text()) for run in runs(output)]
    assert list(table["graph"]) == ["real", "none", "shuffled"]
    assert table["mean"].nunique() == 3
    assert list(table["mean"]) == pytest.approx([run["test"]["rmse"] for run in found])
    assert list(table["baseline_mean"]) == pytest.approx([run["baseline"]["test"]["rmse"] for run in found])
    assert table["vs_baseline_low"][0] == pytest.approx(found[0]["against_baseline"]["test"]["low"])
    assert table["vs_default_difference"][1] == pytest.approx(table["mean"][1] - table["mean"][0])
    assert list(pd.read_csv(output / "results.csv")["mean"]) == pytest.approx(list(table["mean"]))
    assert f"{table['mean'][1]:.4f} with no graph" in sentences["hosr"]


def test_sparse_users_are_those_with_five_train_rows_or_fewer(done):
    _, output, (table, _) = done
    rows = pd.read_parquet(runs(output)[0] / "measured" / "1" / "rows.parquet")
    sparse = rows[(rows["split"] == 2) & ((rows["split"] == 0).groupby(rows["user"]).transform("sum") <= 5)]
    assert table["sparse_users"][0] == sparse["user"].nunique() > 0
    assert table["sparse_mean"][0] == pytest.approx(((sparse["score"] - sparse["rating"]) ** 2).mean() ** 0.5)


def test_the_report_stands_alone_and_escapes_text(done):
    page = (done[1] / "report.html").read_text(encoding="utf-8")
    for part in (done[2].winner.partition(". ")[0], "By number of friends", "&lt;i&gt;rows.csv"):
        assert part in page
    assert "<i>" not in page
    assert "Synthetic data" not in page
    assert not re.search(r'(src|href)="[^#]', page)


def test_synthetic_data_is_labelled(done, again, tmp_path):
    data = shutil.copytree(done[0], tmp_path / "data")
    facts = {key: value for key, value in read_manifest(data).items() if key != "checksum"}
    facts["source"]["synthetic"] = True
    (data / "manifest.json").write_text(json.dumps(sealed(facts)))
    assert compare(data, output=again, graphs=["real"], **OPTIONS).table["synthetic"].all()
    assert "Synthetic data" in (again / "report.html").read_text(encoding="utf-8")


def test_the_spreadsheet_runs_no_formula(tmp_path):
    write_csv(pd.DataFrame({"value": ["=1+1", "[1, 2]"], "mean": [-0.5, None]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == 'value,mean\n\'=1+1,-0.5\n"[1, 2]",\n'


def test_a_finished_trial_serves_again_under_any_name(done, again, capsys):
    main(f"--data {done[0]} --output {again} --models hosr --seeds 1 --set epochs=1 layers=1 --sweep tau=5".split())
    printed = capsys.readouterr().out
    assert "tau=5" in printed
    assert done[2].sentences["hosr"] in printed
    assert json.loads((again / "comparison.json").read_text())["winner"] in printed
    assert "±95%" not in printed
    assert "<h2>Sweep</h2>" in (again / "report.html").read_text(encoding="utf-8")


def test_only_the_unfinished_trial_is_trained(done, again):
    (runs(again)[1] / "run.json").unlink()
    with pytest.raises(Trains) as raised:
        compare(done[0], output=again, **OPTIONS)
    assert raised.value.args[0] == ["hosr (no graph), seed 0"]


@pytest.mark.parametrize("change", [{"epochs": 2}, {"delta": 0}])
def test_other_settings_are_trained_anew(done, again, change):
    with pytest.raises(Trains):
        compare(done[0], output=again, graphs=["real"], **OPTIONS | {"settings": OPTIONS["settings"] | change})


def test_other_data_is_trained_anew(again, tmp_path):
    rows, links = frames()
    preprocess(rows[1:], links, output=tmp_path / "data", folds=2)
    with pytest.raises(Trains) as raised:
        compare(tmp_path / "data", output=again, **OPTIONS)
    assert len(raised.value.args[0]) == 3


def test_a_failed_trial_is_named_and_the_last_results_stay(done, again):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KithError, match=r"hosr \(default\), seed 1 stopped"):
        patch.setattr(trials, "_train", lambda *_: 2)
        compare(done[0], output=again, graphs=["real"], **OPTIONS | {"seeds": 2})
    assert (again / "results.csv").read_bytes() == (done[1] / "results.csv").read_bytes()
