import shutil
import subprocess
import sys

import pandas as pd
import pytest

import kith
from features.core.errors import KithError, PublishRefused
from kith.versions import read_metadata, versions
from pipeline.refresh import refresh
from serving.catalogue_file import NAMES, listed_items
from tests import small
from tests.manual.pages import ROOT
from tests.serving.toy import publish

TABLE = small.item_table(added=2)


@pytest.fixture
def run(shop_run, tmp_path):
    return shutil.copytree(shop_run, tmp_path / "run")


def test_stock_prices_and_new_items_are_served_without_tensorflow_or_the_data(run, tmp_path):
    today = TABLE.assign(in_stock=TABLE["item"].isin(["7", "added 1"]), price=TABLE["price"] / 10, colour="red")
    today[today["item"] != "unsold 0"].to_csv(tmp_path / "items.csv", sep=";", index=False)
    arguments = ["-X", "importtime", "-m", "pipeline.refresh", "--run", run, "--item-table", tmp_path / "items.csv"]
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=True)
    assert not {"tensorflow", "apache_beam"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}

    model = kith.load(run)
    assert sorted(model.feed(where=["in_stock=true", "colour=red"]).items) == ["7", "added 1"]
    assert model.reasons(where=["price>10"]).reason == ["new"]
    assert "unsold 0" not in model.feed(k=200).items
    assert model.similar("added 1", k=3).known_item
    assert model.audience("added 1", k=3).users != model.audience("no such item", k=3).users
    assert model.explain("1", "added 1").score == pytest.approx(model.score("1", "added 1").score, abs=1e-4)
    assert model.feed("1", history=["added 1"]).scores != model.feed("1").scores
    assert "added 1" in set(pd.read_parquet(run / "explain/2" / NAMES)["item"])
    assert "added 1" not in listed_items(run / "export/1")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE[:30], "it has 30 of the items with events"),
        (TABLE.assign(item="x" + TABLE["item"]), "it has 0 of the items"),
        (TABLE.drop(columns="in_stock"), "no boolean column 'in_stock'"),
    ],
)
def test_a_broken_table_is_refused_unless_forced(run, table, cause):
    with pytest.raises(PublishRefused, match=cause):
        refresh(run, table)
    assert versions(run / "export") == versions(run / "explain") == [1]
    assert refresh(run, table, force=True)["version"] == 2


def test_a_column_is_read_as_it_was_in_training(run):
    refresh(run, TABLE.assign(tags="t0", category=7))
    columns = read_metadata(run / "export/2")["item_columns"]
    assert (columns["tags"]["type"], columns["category"]) == ("list", {"type": "category", "values": ["7"]})
    with pytest.raises(KithError, match=r"row 1.*price"):
        refresh(run, TABLE.assign(price="cheap"))


def test_a_catalogue_stays_until_it_is_replaced(run):
    refresh(run, TABLE, catalogue=pd.DataFrame({"item": ["1", "added 0", "added 2"]}))
    refresh(run, small.item_table(added=4))
    assert list(listed_items(run / "export/3")) == ["1", "added 0", "added 2"]
    refresh(run, TABLE, catalogue=False)
    assert set(listed_items(run / "export/4")) == set(TABLE["item"])


def test_a_shared_base_keeps_its_trained_version_and_is_not_taken_back(run, tmp_path):
    base = tmp_path / "models"
    shutil.copytree(run / "export/1", base / "5")
    for _ in range(3):
        refresh(run, TABLE, export_to=base, keep=2)
    assert (versions(base), versions(run / "export"), versions(run / "explain")) == ([5, 7, 8], [1, 3, 4], [1, 3, 4])
    publish(base / "9")
    with pytest.raises(PublishRefused, match=r"version 9 .* would be displaced"):
        refresh(run, TABLE, export_to=base)
    assert versions(base)[-1] == 9


def test_a_job_file_names_the_run_the_table_and_the_base(run, tmp_path):
    (tmp_path / "latest").symlink_to(run)
    TABLE.to_csv(tmp_path / "items.csv", index=False, encoding="utf-16")
    job = 'folder = "."\n[preprocess]\ninteractions = "log.csv"\nitem-table = "items.csv"\nencoding = "utf-16"\n'
    (tmp_path / "job.toml").write_text(job)
    assert refresh(config=tmp_path / "job.toml") == {"version": 2, "items": 97, "added": 2}
    assert versions(tmp_path / "models") == [1]
