"""What is decided or checked over a whole input, and large files that are divided among workers."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from features.core.errors import KithError
from features.reading import INTERACTIONS, ReadOptions, read_frame
from features.transforms import division
from features.transforms.sources import sources_of
from pipeline.preprocess import preprocess

NUMBER = np.arange(600)
LOG = pd.DataFrame({"user": NUMBER % 50, "item": NUMBER % 37, "rating": NUMBER % 5 + 1, "timestamp": NUMBER * 1000})
# Every line inside these quotes could pass for a row.
REVIEWS = LOG.assign(text=np.where(NUMBER % 40 == 0, "a\n" + "1,2,3,4,b\n" * 20 + '1,2,3,4,"c"', "fine"))
WRITERS = {
    "plain.csv": lambda path: LOG.to_csv(path, index=False, lineterminator="\r\n"),
    "reviews.csv": lambda path: REVIEWS.to_csv(path, index=False),
    "reviews.jsonl": lambda path: REVIEWS.to_json(path, orient="records", lines=True),
    "reviews.parquet": lambda path: REVIEWS.to_parquet(path, row_group_size=70),
}


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(division, "PART_BYTES", 1100)


@pytest.mark.parametrize("name", WRITERS)
def test_the_parts_of_a_file_give_its_rows_and_lines(tmp_path, small_parts, name):
    WRITERS[name](tmp_path / name)
    sources = sources_of("rows", tmp_path / name, ReadOptions(), 1000)
    assert len(sources) > 3
    found = pa.concat_tables(table for source in sources for table in source.blocks()).to_pandas()
    assert len(found) == len(LOG)
    pd.testing.assert_frame_equal(found, read_frame(tmp_path / name, INTERACTIONS))


def test_workers_prepare_the_same_data_from_parts(tmp_path, small_parts):
    REVIEWS.to_csv(tmp_path / "a.csv", index=False)
    whole, parts = (preprocess(given, output=tmp_path / "data") for given in (LOG, tmp_path / "a.csv"))
    assert whole["fingerprint"] == parts["fingerprint"]


@pytest.mark.parametrize("row", ["1,2,good,4", '1,"2,3,4', "1,2,3,never"])
def test_a_fault_in_a_later_part_has_its_true_line(tmp_path, small_parts, row):
    lines = LOG.to_csv(index=False).splitlines()
    (tmp_path / "a.csv").write_text("\n".join([*lines[:499], row, *lines[499:]]))
    with pytest.raises(KithError, match=r"a\.csv, line 500: "):
        [list(source.blocks()) for source in sources_of("rows", tmp_path / "a.csv", ReadOptions(), 1000)]


def test_a_rating_column_with_one_value_is_no_rating(tmp_path, capsys):
    assert preprocess(LOG.assign(rating=1), output=tmp_path)["scale"] is None
    assert "Every rating in the interactions frame is 1, so the data is for ranking" in capsys.readouterr().err


def test_many_zeros_are_refused_with_two_options_that_work(tmp_path):
    given = LOG.assign(rating=np.where(NUMBER % 3, 0, NUMBER % 10 + 1))
    with pytest.raises(KithError, match=r"row 2: the rating 0 is 67% .* --unrated 0;.* --scale 0 10$"):
        preprocess(given, output=tmp_path)
    assert preprocess(given, output=tmp_path, unrated=0)["scale"] == [1, 10]
    assert preprocess(given, output=tmp_path, scale=(0, 10))["scale"] == [0, 10]


def test_links_whose_friends_became_floats_reach_their_users(tmp_path, capsys):
    pd.DataFrame({"user": [1, 2, 3], "friend": [7, None, 8]}).to_csv(tmp_path / "links.csv", index=False)
    counts = preprocess(LOG, tmp_path / "links.csv", output=tmp_path / "data", missing_ids="skip")["counts"]
    assert (counts["links"], counts["users"]) == (2, 50)
    assert "with a missing id: 1\n" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"trust": pd.DataFrame({"user": ["01", "11"], "friend": ["2", "12"]})}, "friend column .* '2' where .* '02'"),
        ({"item_table": pd.DataFrame({"item": ["1", "11"]})}, "item table has ids such as '1' where .* '01'"),
    ],
)
def test_ids_that_lost_their_zeros_in_one_file_are_refused(tmp_path, given, message):
    padded = LOG.assign(user=LOG.user.map("{:02}".format), item=LOG.item.map("{:02}".format))
    with pytest.raises(KithError, match=message):
        preprocess(padded, output=tmp_path, **given)


def test_too_many_event_types_are_refused(tmp_path):
    with pytest.raises(KithError, match="more than 100 types"):
        preprocess(LOG.assign(event=NUMBER), output=tmp_path)
