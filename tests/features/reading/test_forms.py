"""The files that people really have give the same table as the clean one."""

import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import uuid

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from features.reading import (
    CATALOGUE,
    INTERACTIONS,
    PAIRS,
    SCORES,
    TRUST,
    USERS,
    ReadOptions,
    files,
    match,
    read_frame,
    source_blocks,
    text,
)

CLEAN = "user,item,rating\n007,1e3,4.5\n7,NA,\n8,zoë,-1\n"
ROWS = [["007", "1e3", 4.5], ["7", "NA", None], ["8", "zoë", -1]]


def rows(frame):
    frame = frame.drop(columns="line").astype(object)
    return frame.where(frame.notna(), None).to_numpy().tolist()


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": " user   item rating\n 007 1e3\t4.5 \n7  NA  NA\n8 zoë -1",
    "spaces and quotes": '"user" "item" "rating"\n"007"  "1e3" 4.5\n"7" "NA" ""\n"8" "zoë" -1\n',
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Ratings by user and item\nExported: 2024-01-31,,\n\n" + CLEAN,
    "title that starts like a header": "User item ratings\n" + CLEAN,
    "comments": "% made by a script\n# user,item\n" * 150 + CLEAN,
    "header in a comment": "# exported\n# " + CLEAN,
    "numbered rows": "#,user,item,rating\n1,007,1e3,4.5\n2,7,NA,\n3,8,zoë,-1\n",
    "pandas index": ",user,item,rating\n0,007,1e3,4.5\n1,7,NA,\n2,8,zoë,-1\n",
    "case, spacing and order": "STARS , Movie ID,userId\n 4.5 , 1e3 , 007\n,NA,7\n-1,zoë,8\n",
    "RecBole": CLEAN.replace("user,item,rating", "user_id:token,item_id:token,rating:float"),
    "an id beats a name": "user,movie,movie_id,rating (1-5)\n007,A,1e3,4.5\n7,B,NA,\n8,C,zoë,-1\n",
    "quoted": '"user","item","rating"\n"007","1e3","4,5"\n"7","NA",""\n"8","zoë","-1"\n',
    "reviews": 'user,item,rating,text\n007,1e3,4.5,"a, ""b""\n\n1,2,3,c"\n7,NA,,12" disc\n8,zoë,-1,\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "joined shards": CLEAN.replace("7,NA", "\ufeffuser,item,rating\n7,NA"),
    "no header": "# a comment\n" + CLEAN.partition("\n")[2],
    "no header, semicolons": "007;1e3;4,5\n7;NA;\n8;zoë;-1\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(read, form):
    assert rows(read(FORMS[form])) == ROWS


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("gz", gzip.compress), ("BZ2", bz2.compress), ("xz", lzma.compress), ("zst", pa.Codec("zstd").compress)],
)
def test_compression(read, suffix, compress):
    assert rows(read(bytes(compress(CLEAN.encode())), name=f"a[1].csv.{suffix}")) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_stated_encoding(read, encoding):
    assert rows(read(CLEAN.encode(encoding), encoding=encoding)) == ROWS


@pytest.mark.parametrize("header", ["", "kunde,x,artikel,note\n", "item,x,user,stars\n"])
def test_columns_by_position(read, header):
    content = header + "007,a,1e3,4.5\n7,b,NA,\n8,c,zoë,-1\n"
    assert rows(read(content, columns="user,_,item,rating")) == ROWS


@pytest.mark.parametrize(
    ("kind", "content", "expected"),
    [
        (INTERACTIONS, "userID\tartistID\tweight\n2\t51\t13883\n", {"user": ["2"], "item": ["51"]}),
        (INTERACTIONS, "1\t2\t3\t881250949\n", {"user": ["1"], "item": ["2"], "rating": [3], "timestamp": [881250949]}),
        (
            INTERACTIONS,
            "user,item,split\n1,2,Test\n1,3,val\n",
            {"user": ["1", "1"], "item": ["2", "3"], "split": [2, 1]},
        ),
        (INTERACTIONS, "user,item\n#1,%2\n#3,4\n", {"user": ["#1", "#3"], "item": ["%2", "4"]}),
        (INTERACTIONS, "user,item\n1,2\n#3,4\n", {"user": ["1", "#3"], "item": ["2", "4"]}),
        (TRUST, "user1,user2\n1,2\n", {"user": ["1"], "friend": ["2"]}),
        (TRUST, "user,friend\nuser1,user2\n", {"user": ["user1"], "friend": ["user2"]}),
        (TRUST, "trustee,trustor\n1,2\n", {"user": ["2"], "friend": ["1"]}),
        (TRUST, "Source,Target,Sign\n1,2,-1\n", {"user": ["1"], "friend": ["2"], "weight": [-1]}),
        (TRUST, "# Directed graph\n# FromNodeId\tToNodeId\n0\t4\n", {"user": ["0"], "friend": ["4"]}),
        (TRUST, "% asym unweighted\n% 2 3 3\n 1 2 1\n", {"user": ["1"], "friend": ["2"], "weight": [1]}),
        (PAIRS, "user,item,rating\n1,2,junk\n", {"user": ["1"], "item": ["2"]}),
        (PAIRS, "ann,tea\nbo,jam\n", {"user": ["ann", "bo"], "item": ["tea", "jam"]}),
        (USERS, "User ID \nJo Smith\n007\n", {"user": ["Jo Smith", "007"]}),
        (USERS, "ann\nbo\n", {"user": ["ann", "bo"]}),
        (USERS, "5\n", {"user": ["5"]}),
        (USERS, "id,email\n5,a@b.c\n", {"user": ["5"]}),
        (CATALOGUE, 'movieId,title\n1,"Heat, The"\n2,\n', {"item": ["1", "2"], "name": ["Heat, The", ""]}),
        (SCORES, "uid,iid,est\n1,2,3.25\n", {"user": ["1"], "item": ["2"], "score": [3.25]}),
        (SCORES, "user,rank,item\n1,1,9\n", {"user": ["1"], "item": ["9"], "rank": [1]}),
    ],
)
def test_each_kind(read, kind, content, expected):
    assert read(content, kind).drop(columns="line").to_dict("list") == expected


def test_edge_features(read):
    assert rows(read("user,friend,Years Known,x\n1,2,3.5,a\n", TRUST, extra=["years_known"])) == [["1", "2", 3.5]]


@pytest.mark.parametrize(
    "written",
    [
        "1706725800",
        "1706725800000",
        "1706725800000000000",
        "1.7067258e9",
        "2024-01-31 18:30",
        "2024-01-31T18:30:00.000Z",
        "2024-01-31T19:30:00+01:00",
        "2024-01-31 18:30:00 UTC",
        "2024/01/31 18:30",
        "31/01/2024 18:30",
        "31.1.24 18:30",
        "1/31/2024 6:30 PM",
        "31 Jan 2024 18:30",
        "January 31, 2024 18:30",
        "Wed, 31 Jan 2024 18:30:00 +0000",
        "20240131183000",
        "45322.7708333333",
    ],
)
def test_times(read, written):
    times = read(f"user;item;date\n1;2;{written}\n1;3;\n")["timestamp"]
    assert times[0] == 1706725800
    assert pd.isna(times[1])


@pytest.mark.parametrize(
    ("dates", "day_first", "first"),
    [
        (["01/02/2024"], True, "2024-02-01"),
        (["01/02/2024"], False, "2024-01-02"),
        (["01/02/2024", "13/02/2024"], None, "2024-02-01"),
        (["01/02/2024", "02/13/2024"], None, "2024-01-02"),
        (["01.02.2024"], None, "2024-02-01"),
        (["2024-01-02", "1706725800", "2024-01-03T00:00:00Z"], True, "2024-01-02"),
        (["20240102"], None, "2024-01-02"),
    ],
)
def test_day_and_month(read, dates, day_first, first):
    content = "user,item,time\n" + "".join(f"1,2,{date}\n" for date in dates)
    assert read(content, day_first=day_first)["timestamp"][0] == pd.Timestamp(first).timestamp()


def test_typed_columns_in_frames_and_parquet(tmp_path):
    frame = pd.DataFrame(
        {
            "userId": [1e15, 8.0],
            "item": pd.Categorical(["007", "b"]),
            "rating": pd.array([4, None], "Int8"),
            "timestamp": pd.to_datetime(["2024-01-31 19:30+01:00", None]),
            "other": [[1], [2]],
        }
    )
    frame.to_parquet(tmp_path / "a.parquet")
    expected = [["1000000000000000", "007", 4, 1706725800], ["8", "b", None, None]]
    for source in (frame, frame.set_index("userId"), tmp_path / "a.parquet"):
        assert rows(read_frame(source, INTERACTIONS)) == expected
    assert rows(read_frame(pd.DataFrame({"user": [1, "a", 2**70]}), USERS)) == [["1"], ["a"], [str(2**70)]]
    key = uuid.UUID(int=7)
    pq.write_table(pa.table({"user": pa.array([key.bytes], pa.uuid())}), tmp_path / "b.parquet")
    assert rows(read_frame(tmp_path / "b.parquet", USERS)) == [[str(key)]]


def test_shards_are_read_in_order_and_some_may_be_empty(tmp_path):
    for name, content in {
        "b": "item,user\n4,3\n",
        "a": "user,item\n1,2\n",
        "c": "user,item\n",
        "_SUCCESS": "x",
    }.items():
        (tmp_path / name).write_text(content)
    for source in (tmp_path, tmp_path / "*"):
        assert match(source) == [str(tmp_path / name) for name in "abc"]
        assert rows(read_frame(source, PAIRS)) == [["1", "2"], ["3", "4"]]


def test_addresses_go_through_beams_file_systems(tmp_path, monkeypatch):
    from apache_beam.io.filesystem import FileMetadata
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.io.localfilesystem import LocalFileSystem

    class Bucket(LocalFileSystem):
        def _list(self, _):
            return [FileMetadata(f"bucket://b/{file.name}", 1) for file in tmp_path.iterdir()]

        def open(self, path, **options):
            return super().open(str(tmp_path / path.rpartition("/")[2]), **options)

    monkeypatch.setattr(FileSystems, "get_filesystem", lambda _: Bucket(None))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert rows(read_frame("bucket://b/*.gz", INTERACTIONS)) == ROWS


IDS = st.text('ab1 ,;"\n\t#é', min_size=1, max_size=5).filter(lambda id: id == id.strip())


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    st.lists(st.tuples(IDS, IDS), min_size=1, max_size=12),
    st.sampled_from(",;\t"),
    st.integers(1, 60),
    st.integers(0, 1),
)
def test_rows_and_line_numbers_survive_any_chunking(tmp_path_factory, pairs, delimiter, chunk, quoting):
    # With tabs, quoted lines that are whole rows as they stand are taken for rows.
    assume(delimiter != "\t" or not any("\n" in id for pair in pairs for id in pair))
    file, expected = io.StringIO(), []
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n", quoting=quoting)
    writer.writerow(["user", "item"])
    for pair in pairs:
        expected.append({"user": pair[0], "item": pair[1], "line": file.getvalue().count("\n") + 1})
        writer.writerow(pair)
    path = tmp_path_factory.getbasetemp() / "chunked.csv"
    path.write_text(file.getvalue(), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "CHUNK", chunk)
        blocks = list(source_blocks(str(path), PAIRS, ReadOptions(), 3))
    assert max(map(len, blocks)) <= 3
    assert pa.concat_tables(blocks).to_pylist() == expected


def test_options_and_commands_import_nothing_heavy():
    code = (
        "import sys, features.datasets, features.reading.options, pipeline.predict, pipeline.recommend;"
        "print({'numpy', 'pandas', 'pyarrow', 'apache_beam', 'tensorflow'} & set(sys.modules))"
    )
    root = files.__file__.rpartition("features")[0]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "set()\n"
