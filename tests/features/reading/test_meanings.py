"""Ids that a tool retyped, markers for a missing id, spellings of a time, and columns that change a row's meaning."""

import decimal

import pandas as pd
import pyarrow as pa
import pytest

from features.core.errors import KithError
from features.reading import INTERACTIONS, PAIRS, TRUST, USERS, read_frame
from pipeline.batch.output import write


def with_users(*users):
    return "user;item\n" + "".join(f"{user};1\n" for user in users)


def with_times(*times):
    return "user;item;time\n" + "".join(f"1;2;{time}\n" for time in times)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["7.0", "8.0"], ["7", "8"]),
        (["7", "7.00", "1e+05", "7.000000000000000000e+00"], ["7", "7", "100000", "7"]),
        (["7", "7.0", "007", "NA", "Nan", "-1", "ann"], None),
        (["7,0", "1.2345678E7", "1.0E7"], ["7", "12345678", "10000000"]),
        (["1.0", "1.10", "1.1"], None),
        (['="007"', "'@1", "''@1", "'tis"], ["007", "@1", "'@1", "'tis"]),
    ],
)
def test_retyped_ids(read, written, expected):
    assert read(with_users(*written))["user"].tolist() == (expected or written)


def test_every_file_agrees_on_whether_ids_are_numbers(read):
    assert read({"a": with_users("7.0"), "b": with_users("v2")})["user"].tolist() == ["7.0", "v2"]


def test_a_declared_type_rules():
    frame = pd.DataFrame({"user": ["7.0", "NA"], "item": [decimal.Decimal("70.0000000000"), decimal.Decimal("0E-10")]})
    assert read_frame(frame, INTERACTIONS)[["user", "item"]].to_numpy().tolist() == [["7.0", "70"], ["NA", "0"]]


def test_our_own_output_reads_back(tmp_path):
    ids = ["@1", "'@1", "=2+2", "-5", "'-5", "+a", "a,b", "'"]
    write(iter([pa.table({"user": ids})]), tmp_path / "out.csv")
    assert read_frame(tmp_path / "out.csv", USERS)["user"].tolist() == ids


@pytest.mark.parametrize("lossy", ["9.78045E+12", "1.2345678901234568e+18", "12345678901234567890.0"])
def test_an_id_that_lost_digits_is_refused(read, lossy):
    with pytest.raises(KithError, match=r"line 3: the user .* (rounded|too large to be exact)"):
        read(with_users("1", lossy))


@pytest.mark.parametrize(
    "marker", ["\\N", "NULL", "null", "None", "nan", "NA", "<NA>", "#N/A", "-1", "(not set)", "-999", "NaT", "[NULL]"]
)
def test_a_marker_is_refused_with_two_options_that_work(read, marker):
    content = with_users("u1", marker, "u2")
    with pytest.raises(KithError, match=r"line 3: .* missing id.*--missing-ids skip.*--missing-ids keep"):
        read(content)
    assert read(content, missing_ids="skip")["user"].tolist() == ["u1", "u2"]
    assert (
        read(content, missing_ids="keep")["user"].tolist()
        == read(content, PAIRS)["user"].tolist()
        == ["u1", marker, "u2"]
    )


@pytest.mark.parametrize(
    ("written", "moment"),
    [
        ("202405302100", "2024-05-30 21:00"),
        ("2024053021", "2024-05-30 21:00"),
        ("20240530210000250", "2024-05-30 21:00:00.25"),
        ("20240530.0", "2024-05-30"),
        ("20240530T210000Z", "2024-05-30 21:00"),
        ("2024-05-30 21:00:00+02", "2024-05-30 19:00"),
        ("2024-05-30 21:00:00.123456789 +0530", "2024-05-30 15:30:00.123456"),
        ("2024-05-30 21:00 GMT+2", "2024-05-30 19:00"),
        ("2024-05-30 21:00 UTC-05:00", "2024-05-31 02:00"),
        ("2024-05-30 21:00 PDT", "2024-05-31 04:00"),
        ("2024-05-30 21:00 CEST", "2024-05-30 19:00"),
        ("2024-05-30 21:00:00 America/New_York", "2024-05-31 01:00"),
        ("2024-05-30T21:00+02:00[Europe/Paris]", "2024-05-30 19:00"),
        ("2024-05-30 21:00:00 +0200 CEST", "2024-05-30 19:00"),
        ("Thu May 30 21:00:00 EDT 2024", "2024-05-31 01:00"),
        ("Thu May 30 21:00:00 +0000 2024", "2024-05-30 21:00"),
        ("Thu May 30 2024 21:00:00 GMT+0200 (Central European Summer Time)", "2024-05-30 19:00"),
        ("30/May/2024:21:00:00 +0100", "2024-05-30 20:00"),
        ("05-MAY-24 09.00.00.000000 PM", "2024-05-05 21:00"),
        ("30-May-97", "1997-05-30"),
        ("30-May-70", "1970-05-30"),
        ("30 May 68", "2068-05-30"),
        ("May 30, 69", "1969-05-30"),
        ("31/01/24", "2024-01-31"),
        ("1/31/45", "2045-01-31"),
        ("30MAY24:21:00:00", "2024-05-30 21:00"),
        ("2024-05-30-21.00.00.000000", "2024-05-30 21:00"),
        ("2024-05-30 21:00 Etc/GMT+2", "2024-05-30 23:00"),
        ("97/05/30", "1997-05-30"),
        ("5/30/97", "1997-05-30"),
        ("05 30, 2024", "2024-05-30"),
        ("9999-12-31 23:59:59", "9999-12-31 23:59:59"),
    ],
)
def test_spellings_of_a_time(read, written, moment):
    found = read(with_times(written, "\\N", "0000-00-00 00:00:00"))["timestamp"]
    assert found[0] == pytest.approx(pd.Timestamp(moment).timestamp(), abs=1e-5, rel=0)
    assert found[1:].isna().all()


@pytest.mark.parametrize(
    ("written", "cause", "form"),
    [
        ("240513", "a date or a count", "%y%m%d"),
        ("2405130000", "a date or a count", "%y%m%d%H%M"),
        ("13052024", "a date or a count", "%d%m%Y"),
        ("24-05-13", "the day or the year first", "%y-%m-%d"),
        ("2024-05-13 CST", "ambiguous zone CST", "%Y-%m-%d CST"),
        ("2024-05-13 00:00 IST", "ambiguous zone IST", "%Y-%m-%d %H:%M IST"),
        ("24-May-13 at noon", "is not a time", "%y-%b-%d at noon"),
        ("2024年5月13日", "is not a time", "%Y年%m月%d日"),
    ],
)
def test_a_doubtful_time_is_refused_until_its_form_is_given(read, written, cause, form):
    with pytest.raises(KithError, match=f"line 2: .*{cause}"):
        read(with_times(written))
    assert read(with_times(written), time_format=form)["timestamp"][0] == pd.Timestamp("2024-05-13").timestamp()


@pytest.mark.parametrize(
    "counter", [[5, 45_000, 60_000], [9, 20240131, 20240199], [9 * 10**10, 10**11, 10**11 + 1], [1, 10**9, 10**15]]
)
def test_a_counter_keeps_its_order_over_several_files(read, counter):
    found = read({name: with_times(count) for name, count in zip("abc", counter, strict=True)})["timestamp"]
    assert (found / found[0]).tolist() == pytest.approx([count / counter[0] for count in counter])
    assert found.is_monotonic_increasing


def test_a_short_year_may_be_first_if_the_first_number_varies_least(read):
    assert read(with_times("30/01/24", "31/01/24"))["timestamp"][1] == 1706659200
    with pytest.raises(KithError, match="the day or the year first"):
        read(with_times("24/01/30", "24/01/31"))


def test_packed_dates_are_dates_beside_other_forms(read):
    found = read({"a": with_times("20240131"), "b": with_times("2024-01-31T00:00", 0)})
    assert found["timestamp"].tolist() == [1706659200, 1706659200, 0]


def test_a_date_column_and_a_clock_column_are_one_time(read):
    assert read("user,item,Time,Date\n1,2,18:30,31/01/2024\n1,3,,31/01/2024\n")["timestamp"].tolist() == [
        1706725800,
        1706659200,
    ]


def test_a_later_file_settles_the_order_of_day_and_month(read):
    found = read(
        {"a": with_times("01/02/2024"), "b": with_times("13/02/2024"), "c": with_times(1706725800000, 1706725800)}
    )
    assert found["timestamp"].tolist() == [1706745600, 1707782400, 1706725800, 1706725800]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("liked", "True False"),
        ("is_liked", "1 0"),
        ("thumbs_up", "t f"),
        ("disliked", "no yes"),
        ("Action", "Like DISLIKE"),
    ],
)
def test_likes_and_dislikes_are_event_types(read, column, values):
    content = f"user,item,{column}\n" + "".join(f"1,2,{value}\n" for value in values.split())
    assert read(content)["event"].tolist() == ["like", "dislike"]


@pytest.mark.parametrize(
    ("header", "one", "other", "weights"),
    [
        ("is_trusted", "1", "0", [1, 0]),
        ("trusted", "True", "False", [1, 0]),
        ("trust", "trust", "block", [1, 0]),
        ("weight,is_blocked", "3,false", "2,true", [3, 0]),
    ],
)
def test_a_link_that_is_no_trust_has_no_weight(read, header, one, other, weights):
    assert read(f"user,friend,{header}\n1,2,{one}\n1,3,{other}\n", TRUST)["weight"].tolist() == weights


@pytest.mark.parametrize(
    ("kind", "column", "one", "other", "expected"),
    [
        (INTERACTIONS, "type", "view", "purchase", {"event": ["view", "purchase"]}),
        (INTERACTIONS, "is_deleted", "false", "true", {"event": ["false", "true"]}),
        (INTERACTIONS, "order_status", "paid", "Refunded", {"event": ["paid", "refunded"]}),
        (INTERACTIONS, "clicked", "1", "0", {"event": ["1", "0"]}),
        (INTERACTIONS, "outcome", "like", "dislike", {"event": ["like", "dislike"]}),
        (TRUST, "is_valid", "1", "0", {"weight": [1, 0]}),
        (INTERACTIONS, "subset", "train", "test", {"split": [0, 2]}),
        (INTERACTIONS, "gefaellt", "True", "False", {"event": ["like", "dislike"]}),
        (TRUST, "status", "accepted", "pending", {"weight": [1, 0]}),
        (TRUST, "relation", "friend", "foe", {"weight": [1, 0]}),
        (TRUST, "unfollowed_at", "", "2024-01-31", {"weight": [1, 0]}),
        (TRUST, "is_active", "1", "0", {"weight": [1, 0]}),
        (TRUST, "vertraut", "True", "False", {"weight": [1, 0]}),
    ],
)
def test_another_column_that_changes_a_row_is_refused_with_advice_that_works(read, kind, column, one, other, expected):
    content = f"{','.join(kind.required)},{column}\n1,2,{one}\n1,3,{other}\n"
    with pytest.raises(KithError, match=f"the column '{column}' looks like") as caught:
        read(content, kind)
    advice = str(caught.value).split("--columns ")[1].split(", or")[0]
    assert read(content, kind, columns=advice)[list(expected)].to_dict("list") == expected


def test_counts(read):
    assert read("user,item,plays,event_id\n1,2,30,a\n").drop(columns="line").to_numpy().tolist() == [["1", "2", 30]]
    with pytest.raises(KithError, match=r"line 3: the count '1\.250' may hold"):
        read("user;item;plays\n1;2;950\n1;3;1.250\n")
    for wrong, cause in (("-1", "is negative"), ("inf", "is infinite")):
        with pytest.raises(KithError, match=f"line 2: the count '{wrong}' {cause}"):
            read(f"user,item,quantity\n1,2,{wrong}\n")
