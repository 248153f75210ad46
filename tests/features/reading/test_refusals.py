"""Wrong or ambiguous input is refused with its file, line and cause."""

import gzip

import pandas as pd
import pytest

from features.core.errors import KithError
from features.core.limits import MAX_ID_BYTES, MAX_LINE_BYTES
from features.reading import INTERACTIONS, SCORES, TRUST, ReadOptions, read_frame, text

# The next row is on line 7.
TOP = '# note\nuser,item,rating,time,split,text\n\n1,2,3,4,train,"a\nb"\n\n'


def refusal(path, content, kind=INTERACTIONS, **options):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(KithError) as caught:
        read_frame(path, kind, ReadOptions(**options))
    return str(caught.value)


ROWS = {
    "'Total' in the last row looks like a spreadsheet's totals": "Total,2,3,4,test,\n\n",
    "the user is empty": " ,2,3,4,test,",
    "2 cell(s) where the file has 6 columns": "1,2",
    "7 cell(s) where the file has 6 columns": "1,2,3,5,4,test,a",
    "the rating 'good' is not a number": "1,2,good,4,test,",
    "the rating '-inf' is infinite": "1,2,-inf,4,test,",
    "the rating '1e999' is infinite": "1,2,1e999,4,test,",
    "the rating '1,234' may hold a decimal mark or a thousands mark": '1,2,"1,234",4,test,',
    "the timestamp 'now' is not a time": "1,2,3,now,test,",
    "the timestamp '10:30' is not a time": "1,2,3,10:30,test,",
    "the timestamp 'March 12' is not a time": "1,2,3,March 12,test,",
    "the timestamp '2024-02-30' is not a time": "1,2,3,2024-02-30,test,",
    "the timestamp '2024-13-01' is not a time": "1,2,3,2024-13-01,test,",
    "the timestamp '01/02/2024' may have the day or the month first; say which with": "1,2,3,01/02/2024,test,",
    "the split 'holdout' is not one of train, validation, test": "1,2,3,4,holdout,",
    "the split '' is not one of": "1,2,3,4,,",
    "a quoted cell does not end properly": '1,2,3,4,test,"open\n5,6,3,4,test,\n7,8,3,4,test,"again\n',
    f"the item '{'x' * 60}'... is longer than 1,024 bytes": f"1,{'x' * (MAX_ID_BYTES + 1)},3,4,test,",
    "longer than 1,048,576 bytes": "1,2,3,4,test," + "x" * MAX_LINE_BYTES,
    "not utf-8 text; name the file's encoding with --encoding": "1,caf\udce9,3,4,test,",
}


@pytest.mark.parametrize("chunk", [1, text.CHUNK])
@pytest.mark.parametrize("cause", ROWS)
def test_a_wrong_row(tmp_path, monkeypatch, cause, chunk):
    monkeypatch.setattr(text, "CHUNK", chunk)
    path = tmp_path / "ratings.csv"
    assert refusal(path, (TOP + ROWS[cause]).encode(errors="surrogateescape")).startswith(f"{path}, line 7: {cause}")


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        (INTERACTIONS, "", " has no rows"),
        (INTERACTIONS, "# nothing yet\n\n", " has no rows"),
        (INTERACTIONS, "user,item\n\n", " has no rows"),
        (INTERACTIONS, "user,thing\na,b\n", ", line 1: no item column among 'user', 'thing'; name the columns"),
        (INTERACTIONS, "wer,was\n1,2\n", ", line 1: no user column"),
        (INTERACTIONS, "V1,V2\n1,2\n", ", line 1: no user column"),
        (INTERACTIONS, "user,artist,track\n1,2,3\n", ", line 1: 'artist' and 'track' could each be the item"),
        (INTERACTIONS, "user,item,rating\n1,2\n", ", line 2: 2 cell(s)"),
        (INTERACTIONS, "1,2\n1,2,3\n1,3,3\n", ", line 2: 3 cell(s)"),
        (INTERACTIONS, "1,2,1700000000\n", ", line 1: there is no header, and column 3 may be the rating or"),
        (INTERACTIONS, "1,2,7,4\n", ", line 1: there is no header, and column 4 may be the timestamp"),
        (INTERACTIONS, "1 2 3,5\n", ", line 1: there is no header, and column 1 may be the user or"),
        (INTERACTIONS, "1,2\nuser,item\n3,4\n", ", line 1: this looks like a row"),
        (INTERACTIONS, "#1,2\n3,4\n", ", line 1: this may be a comment or a row"),
        (INTERACTIONS, "user;item;rating\n1;2;4,5\n1;3;1.234\n", ", line 3: the rating '1.234' may hold"),
        (INTERACTIONS, "user,item,date\n1,2,13/01/2024\n1,3,01/13/2024\n", ", line 3: the timestamp '01/13/2024' does"),
        (INTERACTIONS, "user,item\n1,2\n".encode("utf-16"), ", line 1: not utf-8 text"),
        (INTERACTIONS, "user,item\n1,2\n".encode("utf-16-le"), ", line 1: not utf-8 text"),
        (TRUST, "who,whom\nann,bo\n", ", line 1: 'who, whom' may be a header or a row"),
        (TRUST, "user1,user2\nuser2,user3\n", ", line 1: this may be a header or a row"),
        (INTERACTIONS, "0,1,2\n7,8,5\n", ", line 1: '0, 1, 2' may be a header or a row"),
        (TRUST, "user,follower\n1,2\n", ", line 1: no friend column"),
        (TRUST, "user,friend,weight\n1,2,\n", ", line 2: the weight is empty"),
        (SCORES, "user,item\n1,2\n", ", line 1: no score or rank column"),
        (SCORES, "1,2,3\n", ", line 1: there is no header, and the columns may be"),
    ],
)
def test_a_wrong_or_ambiguous_file(tmp_path, kind, content, message):
    assert refusal(tmp_path / "a.csv", content, kind).startswith(f"{tmp_path / 'a.csv'}{message}")


def test_options_that_do_not_fit(tmp_path):
    path = tmp_path / "a.csv"
    assert "3 columns, but --columns names 2" in refusal(path, "1,2,3\n", columns="user,item")
    assert "no years column" in refusal(path, "user,friend\n1,2\n", TRUST, extra=["years"])
    assert "--encoding utf-9 is unknown" in refusal(path, "", encoding="utf-9")


def test_missing_and_damaged_files(tmp_path):
    with pytest.raises(KithError, match=r"\*\.csv: no such file"):
        read_frame(tmp_path / "*.csv", INTERACTIONS)
    whole = gzip.compress(b"user,item\n" + b"1,2\n" * 1000)
    assert "a.csv.gz cannot be read" in refusal(tmp_path / "a.csv.gz", whole[:-9])
    assert "a.parquet cannot be read" in refusal(tmp_path / "a.parquet", "user,item\n1,2\n")


def test_shards_with_different_columns(tmp_path):
    (tmp_path / "a.csv").write_text("user,item\n1,2\n")
    (tmp_path / "b.csv").write_text("user,item,rating\n1,2,3\n")
    with pytest.raises(KithError, match=r"b\.csv has the columns item, rating, user, but"):
        read_frame(tmp_path, INTERACTIONS)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"user": [1, None]}, ", row 2: the user is empty"),
        ({"user": [1.0, 2.0**60]}, ", row 2: the user .* is a float too large to be exact"),
        ({"rating": [1, float("inf")]}, ", row 2: the rating 'inf' is infinite"),
        ({"user": [[1], [2]]}, ": the user column, of type list"),
    ],
)
def test_frames_and_parquet_count_rows(tmp_path, columns, message):
    frame = pd.DataFrame({"user": [1, 2], "item": [3, 4], **columns})
    frame.to_parquet(tmp_path / "a.parquet")
    for source, name in ((frame, "the interactions frame"), (tmp_path / "a.parquet", "a.parquet")):
        with pytest.raises(KithError, match=name + message):
            read_frame(source, INTERACTIONS)
