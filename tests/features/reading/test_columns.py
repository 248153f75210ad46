"""A column with an unusual name is refused where it looks like something missing, and otherwise named as ignored."""

import pandas as pd
import pytest

from features.core.errors import KithError
from features.reading import INTERACTIONS, PAIRS, TRUST, ReadOptions, read_frame
from features.reading.blocks import part_readers


@pytest.fixture(params=["csv", "parquet", "frame"])
def source(request, tmp_path):
    def source(kind=INTERACTIONS, **columns):
        frame = pd.DataFrame(dict.fromkeys(kind.required, ("a", "b", "c")) | columns)
        if request.param == "frame":
            return frame
        path = tmp_path / f"file.{request.param}"
        getattr(frame, f"to_{request.param}")(path, index=False)
        return path

    return source


@pytest.mark.parametrize(
    ("kind", "columns", "read"),
    [
        (INTERACTIONS, {"grade": [4, 5, 1]}, "user,item,rating"),
        (INTERACTIONS, {"text": list("xyz"), "Bewertung": ["4,5", "", "2"]}, "user,item,_,rating"),
        (INTERACTIONS, {"punkte": [80, 35, 100], "date": ["2024-01-31"] * 3}, "user,item,rating,timestamp"),
        (INTERACTIONS, {"text": list("xyz"), "label": [1, 0, 1]}, "user,item,_,rating"),
        (INTERACTIONS, {"stars": [4, 5, 1], "when": [1706725800000] * 3}, "user,item,rating,timestamp"),
        (INTERACTIONS, {"day": pd.to_datetime(["2024-01-31", None, "2024-02-01"])}, "user,item,timestamp"),
        (INTERACTIONS, {"Datum": ["31.01.2024"] * 3}, "user,item,timestamp"),
        (TRUST, {"polarity": [1, -1, 1]}, "user,friend,weight"),
        (TRUST, {"followed_on": ["31 Jan 2024"] * 3}, "user,friend,timestamp"),
    ],
)
def test_a_column_that_looks_needed_is_refused_with_both_remedies(source, kind, columns, read):
    given = source(kind, **columns)
    with pytest.raises(KithError, match="looks like") as caught:
        read_frame(given, kind)
    taken, skipped = (part.split(", or")[0] for part in str(caught.value).split("--columns ")[1:])
    assert taken == read
    for names in (taken, skipped):
        frame = read_frame(given, kind, ReadOptions(columns=names))
        assert set(frame) - {"line"} == set(names.split(",")) - {"_"}


@pytest.mark.parametrize(
    ("kind", "columns"),
    [
        (INTERACTIONS, {"weight": [1, 2, 3]}),
        (INTERACTIONS, {"price": [1, 2, 3], "category_id": [3, 1, 2], "reviewId": [1706725800] * 3}),
        (INTERACTIONS, {"verified": [0, 1, 1], "minutes": [12, 80, 45], "text": ["4", "good", ""]}),
        (INTERACTIONS, {"seen": [1, 1, 1], "release_date": ["1995-12-15"] * 3, "note": [None] * 3}),
        (TRUST, {"calls": [0, 2, 9]}),
        (PAIRS, {"grade": [4, 5, 1]}),
    ],
)
def test_an_innocent_column_is_named_as_ignored(source, kind, columns):
    survey = part_readers(source(kind, **columns), kind, ReadOptions())[0].survey()
    assert (tuple(survey.traits), survey.ignored) == (kind.required, set(columns))


def test_a_mistyped_name_in_the_option_is_no_skip(source):
    with pytest.raises(KithError, match="'ratng' looks like ratings"):
        read_frame(source(grade=[4, 5, 1]), INTERACTIONS, ReadOptions(columns="user,item,ratng"))
