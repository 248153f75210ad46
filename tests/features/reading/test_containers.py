"""Containers and folders as pandas, Spark, Hive, R and databases write them."""

import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse

from features.core.errors import KithError
from features.reading import INTERACTIONS, PAIRS, TRUST, USERS, ReadOptions, read_frame
from tests.stores import store  # noqa: F401

FRAME = pd.DataFrame({"user": ["1", "1", "2"], "item": ["007", "b", "b"], "rating": [4.5, 2, 3]})
EXPECTED = FRAME.to_dict("list")


def columns(frame):
    return frame.drop(columns="line").to_dict("list")


def write_stream(path):
    with pa.ipc.new_stream(path, pa.table(FRAME).schema) as stream:
        stream.write_table(pa.table(FRAME))


WRITERS = {
    "stream.arrow": write_stream,
    "printed.txt": lambda path: FRAME.to_string(path),
    "000000_0": lambda path: FRAME.to_parquet(path),
    "000001_0": lambda path: FRAME.to_orc(path),
    "000002_0": lambda path: FRAME.to_csv(path, sep="\x01", header=False, index=False),
    "a.feather": lambda path: FRAME.to_feather(path),
    "a.csv.zip": lambda path: FRAME.to_csv(path),
    "a.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "indented.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    **{
        f"{how}.json": lambda path, how=how: FRAME.to_json(path, orient=how)
        for how in ("records", "columns", "split", "table", "index")
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_what_pandas_and_hive_write(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert columns(read_frame(tmp_path / name, INTERACTIONS)) == EXPECTED


DIALECTS = {
    "MovieLens": "1::007::4.5\n1::b::2\n2::b::3\n",
    "Spark": 'user,text,item,rating\n1,"say \\"hi\\", then",007,4.5\n1,"5\\"",b,2\n2,"a\\"\nb",b,3\n',
    "a backslash that escapes nothing": 'user,text,item,rating\n1,"C:\\",007,4.5\n1,"a ""b"", c",b,2\n2,"\\",b,3\n',
    "tabs with no quoting": 'user\ttext\titem\trating\n1\t"Open\t007\t4.5\n1\tof 12"\tb\t2\n2\t"Al" sings\tb\t3\n',
    "tabs with quoting": 'user\titem\trating\ttext\n1\t007\t4.5\t"a\nb"\n1\tb\t2\t"a\tb"\n2\tb\t3\t\n',
    "write.table": '"user" "item" "rating" "text"\n"1" 1 "007" 4.5 "a \\"b\\""\n"2" 1 "b" 2 "c d"\n"5" 2 "b" 3 NA\n',
    "write.table with no quotes": "user\titem\trating\n1\t1\t007\t4.5\n2\t1\tb\t2\n3\t2\tb\t3\n",
    "write.table with named rows": '"user" "item" "rating"\n"a" 1 "007" 4.5\n"b" 1 "b" 2\n"c" 2 "b" 3\n',
    "SQL*Plus": "USER ITEM RATING\n---- ---- ------\n   1  007    4.5\n1 b 2\n2 b 3\n\n3 rows selected.\n",
    "psql": " user | item | rating\n------+------+-------\n 1 | 007 | 4.5\n 1 | b | 2\n 2 | b | 3\n(3 rows)\n",
    "mysql": "+--+--+--+\n| user | item | rating |\n+--+--+--+\n| 1 | 007 | 4.5 |\n|1|b|2|\n|2|b|3|\n+--+--+--+\n",
    "Markdown": "| user | item | rating |\n|---|:--|--:|\n| 1 | 007 | 4.5 |\n|1|b|2|\n|2|b|3|\n",
    "COPY": "1\t007\t4.5\n1\tb\t2\n2\tb\t3\n\\.\n",
    "sqlcmd": "user,item,rating\n----,----,------\n1,007,4.5\n1,b,2\n2,b,3\n\n(3 rows affected)\n",
    "a quote in the title": '# "Ratings\nuser,item,rating\n1,007,4.5\n1,b,2\n2,b,3\n',
    "JSON of mixed types": '{"user":1,"item":"007","rating":4.5,"x":[1]}\n\n{"item":"b","user":"1","rating":"2"}\n'
    '{"user":2.0,"item":"b","rating":3,"x":{}}',
}


@pytest.mark.parametrize("name", DIALECTS)
def test_dialects(read, name):
    assert columns(read(DIALECTS[name])) == EXPECTED


def test_the_colons_of_a_clock_separate_nothing(read):
    assert read("1,2,3,2024-01-31 18:30:00\n")["timestamp"].tolist() == [1706725800]


def test_json_may_leave_a_column_out_of_a_whole_file(read):
    found = read(
        {
            "a.json": '{"user":1,"item":2}\n',
            "b.json": '{"user":1,"item":3,"unixReviewTime":1290715295,"reviewTime":"x"}\n',
        }
    )
    np.testing.assert_array_equal(found["timestamp"], [np.nan, 1290715295])


@pytest.mark.parametrize("pattern", ["", "/", "/*", "/**", "/split=*/*/*.parquet"])
def test_partitions_are_columns_and_each_data_file_is_read_once(tmp_path, pattern):
    root = tmp_path / "split=old" / "log"
    given = FRAME.assign(ts=1706725800, split=["test", "train", "train"], date="2024-01-31")
    given.to_parquet(root, partition_cols=["split", "date"])
    (root / "_temporary/0").mkdir(parents=True)
    FRAME.to_parquet(root / "_temporary/0/part.parquet")
    for name in ("_SUCCESS", "_metadata", "README.md", "split=test/.part.crc", "split=test_$folder$"):
        (root / name).write_text("x")
    (file,) = root.glob("split=test/*/*")
    file.with_name("link.parquet").symlink_to(file)
    found = read_frame(f"{root}{pattern}", INTERACTIONS)
    assert columns(found) == EXPECTED | {"timestamp": [1706725800] * 3, "split": [2, 0, 0]}


@pytest.mark.parametrize("scheme", ["bucket", "cluster"])
@pytest.mark.parametrize("pattern", ["", "/", "/*", "/**"])
def test_partitions_at_an_address(store, scheme, pattern):  # noqa: F811
    files = {"_SUCCESS": b"", "split=train/2024/empty": b"", "_temporary/0/a": FRAME.to_parquet()}
    files |= {"split=test/2024/a": FRAME[:1].to_parquet(), "split=train/2024/a": FRAME[1:].to_parquet()}
    store.files = {f"{scheme}://b/log/{name}": content for name, content in files.items()}
    assert columns(read_frame(f"{scheme}://b/log{pattern}", INTERACTIONS)) == EXPECTED | {"split": [2, 0, 0]}


def test_folders_may_give_a_split_by_name_and_a_date_in_pieces(read):
    found = read({f"{split}/year=2024/month=1/day=31/a": "user,item\n1,2\n" for split in ("test", "train")})
    assert (found["split"].tolist(), found["timestamp"].tolist()) == ([2, 0], [1706659200] * 2)


def test_a_dump_may_keep_its_schema_beside_its_rows_and_its_header_in_the_first_file(read):
    assert read({"r.sql": "CREATE TABLE r", "xaa": "user,item\n1,2\n", "xab": "3,4\n"})["user"].tolist() == ["1", "3"]


def test_a_row_count_below_one_column_is_no_id(read):
    assert read(" user_id\n---------\n 1\n 2\n(2 rows)\n", USERS)["user"].tolist() == ["1", "2"]


def test_a_partition_of_text_files_may_hold_an_id(read):
    found = read({"user=a%2Fb/part-0": "item,rating\n1,2\n", "user=7/part-0": "item,rating\n3,4\n"})
    assert columns(found) == {"user": ["7", "a/b"], "item": ["3", "1"], "rating": [4, 2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a.csv": "user,item\n1,2", "a.csv.gz": gzip.compress(b"user,item\n1,2")}, "may hold the same rows"),
        ({"a.csv": "user,item\n1,2", "old/a.csv": "user,item\n1,2"}, "several depths"),
        ({"a.parquet": "", "_delta_log/0.json": '{"remove":{}}'}, "Delta"),
        (gzip.compress(b"user,item\n1,2"), "is compressed"),
        ({"xaa": "item,user\n1,2\n", "xab": "3,4\n"}, "only one of .*xaa and .*xab has a header"),
        ("COPY public.r (user_id, item_id) FROM stdin;\n1\t2\n", "is a database or its SQL"),
        (b"PK\x03\x04", "is a workbook"),
        (b"SQLite format 3\0", "is a database"),
        ('{"user":1,"item":2}\n{"user":1,"item":\n', "line 2: not a JSON object"),
    ],
)
def test_what_cannot_be_read_is_called_by_its_name(read, content, message):
    with pytest.raises(KithError, match=message):
        read(content)


def test_matrix_market_has_no_size_row_and_both_halves_of_a_symmetric_graph(read):
    written = io.BytesIO()
    scipy.io.mmwrite(written, scipy.sparse.coo_array([[0, 3], [3, 0]]), symmetry="symmetric")
    assert columns(read(written.getvalue(), TRUST)) == {"user": ["2", "1"], "friend": ["1", "2"], "weight": [3, 3]}


def test_an_adjacency_list_is_read_by_the_option_that_its_refusal_names(read):
    content = "1 5 6 7\n2 5\n3\n4 6 7 8 9 \n"
    with pytest.raises(KithError, match="differ in length") as caught:
        read(content)
    found = read(content, columns=str(caught.value).rpartition("--columns ")[2])
    assert (found["user"] + found["item"]).tolist() == ["15", "16", "17", "25", "46", "47", "48", "49"]
    assert found["line"].tolist() == [1, 1, 1, 2, 4, 4, 4, 4]


@pytest.mark.parametrize("given", [None, "user,item,rating,timestamp,_"])
def test_advice_for_columns_fits_their_values(read, given):
    content = "1\t2010-11-25T20:01:35Z\t30.010309\t-97.011235\t1\n1\t2010-10-09T04:58:29Z\t30.7938\t-97.86516\t77\n"
    with pytest.raises(KithError, match=r"--columns user,timestamp,_,_,item\b"):
        read(content, columns=given)
    assert read(content, columns="user,timestamp,_,_,item")["item"].tolist() == ["1", "77"]


def test_a_named_column_keeps_its_place_in_the_advice(tmp_path):
    with pytest.raises(KithError, match=r"--columns item,_,user$"):
        read_frame(pd.DataFrame({"artist": [1], "track": [2], "user": [3]}), PAIRS, ReadOptions())
