"""Conditions against plain Python, the greedy order of `diversity`, and the stand-ins of added items."""

import operator

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.prepared import items
from features.reading import read_item_table
from models.catalogue import shelf
from models.catalogue.catalogue import build_catalogue
from models.catalogue.conditions import read_conditions
from models.catalogue.variety import varied_order
from models.data.neighbours import Neighbours
from models.framework import tf
from models.layers import top_k
from models.tracing import as_tensors
from serving.catalogue_file import arrays_of

FRAME = pd.DataFrame(
    {
        "item": list("abcdefgh"),
        "Brand": ["acme", "Acme", None, "b&q=1", "靴", "acme", "<5kg", "red"],
        "tags": ["red|blue", "red", None, "blue", "green|red|blue", "acme", "red", "green"],
        "price": [39.9, 40, None, -1, 40, 1e6, 0, 40.000001],
        "in_stock": [True, False, None, True, True, False, True, True],
    }
)
SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
WORDS = st.sampled_from(["acme", "Acme", "b&q=1", "靴", "<5kg", "red", "blue", "nothing"])
CONDITIONS = st.one_of(
    st.tuples(st.sampled_from(["Brand", "tags"]), st.sampled_from(["=", "!="]), WORDS),
    st.tuples(st.just("price"), st.sampled_from(["=", "!=", *SIGNS]), st.sampled_from([-5, 0, 39.9, 40, 1e6, 2e6])),
    st.tuples(st.just("in_stock"), st.sampled_from(["=", "!="]), st.booleans()),
)


def catalogue_of(frame, trained=None):
    """The first `trained` items are the model's, and have events."""
    table = items.to_loaded(*items.to_stored(read_item_table(frame)), pa.array(frame["item"], pa.large_string()))
    users = np.r_[0, np.ones(trained or len(frame))].astype(np.float32)
    return build_catalogue(np.array(["", *frame["item"]], object), users, table, None)


def conditions_of(catalogue, where):
    index = catalogue.columns
    words = {word.encode(): code for code, word in enumerate(index.words)}
    index = index._make(tf.constant(each, tf.string if each.dtype == object else None) for each in index)
    width = max(map(len, where))
    texts = tf.constant([row + [""] * (width - len(row)) for row in where], tf.string, [len(where), width])
    read = read_conditions(index, lambda asked: tf.constant([words.get(w, -1) for w in asked.numpy()], tf.int32), texts)
    return shelf.Tests(index, read, tf.constant(catalogue.users))


def shelves(where, frame=FRAME):
    """A scan of the columns, and a check of single items, must agree."""
    tests, shape = conditions_of(catalogue_of(frame), where), (len(where), len(frame) + 1)
    failed = np.broadcast_to(tests.failures(shape[1]), shape)
    np.testing.assert_array_equal(tests.fail(*np.indices(shape, np.int32).reshape(2, -1)), failed.ravel() > 0)
    return ["".join(frame["item"][row[1:] == 0]) for row in failed]


def qualifies(row, conditions):
    def has(column, value):
        return not pd.isna(row[column]) and (
            value in row[column].split("|") if column == "tags" else row[column] == value
        )

    wanted = {column for column, sign, _ in conditions if sign == "="}
    return (
        all(any(has(c, value) for c, sign, value in conditions if (c, sign) == (column, "=")) for column in wanted)
        and not any(has(column, value) for column, sign, value in conditions if sign == "!=")
        and all(SIGNS[sign](row[column], value) for column, sign, value in conditions if sign in SIGNS)
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(CONDITIONS, max_size=5), min_size=1, max_size=4))
def test_conditions_mean_what_the_manual_says(rows):
    expected = ["".join(row["item"] for _, row in FRAME.iterrows() if qualifies(row, each)) for each in rows]
    assert shelves([[f"{column}{sign}{value}" for column, sign, value in each] for each in rows]) == expected


def test_spaces_and_a_columns_letter_case_do_not_matter():
    assert shelves([[" brand = acme "], ["IN_STOCK=Yes", "price <= 4e1"], ["tags=red"] * 1000]) == [
        "af",
        "adeg",
        "abeg",
    ]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("colour=red", "unknown column .*colour.*; the item table has Brand, tags, price, in_stock"),
        *((text, "malformed") for text in ("acme", "Brand=", "=acme", "Brand==acme", "price=<40", "Brand<>a", " ")),
        ("Brand<acme", "does not hold numbers"),
        *((f"price<={text}", "needs a number") for text in ("cheap", "4,5", "nan", "1e999")),
        ("in_stock=maybe", "needs true or false"),
    ],
)
def test_a_bad_condition_is_refused_by_name(condition, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause) as refused:
        shelves([["tags=red"], ["price>0", condition]])
    assert condition in refused.value.message


def test_one_item_in_ten_thousand_is_found():
    frame = pd.DataFrame(
        {"item": [f"{n}," for n in range(20_000)], "kind": np.where(np.arange(20_000) % 10_000, "x", "y")}
    )
    assert shelves([["kind=y"]], frame) == ["0,10000,"]


@pytest.mark.parametrize(
    ("kinds", "diversity", "order"),
    [
        ([1, 1, 2, 3], 0, [0, 1, 2]),
        ([1, 1, 2, 3], 0.4, [0, 2, 1]),
        ([1, 1, 2, 3], 1, [0, 2, 3]),
        ([0] * 4, 1, [0, 3, 2]),
    ],
)
def test_variety_is_by_kind_or_else_by_taste(kinds, diversity, order):
    names = np.array([0, *kinds], np.int32)[:, None]
    tastes = tf.constant([[[1.0, 0], [1, 0], [0.8, 0.6], [0, 1], [0, 0]]])
    listed, scores = tf.constant([[1, 2, 3, 4, 0]]), tf.constant([[3, 2.5, 2, 0, top_k.BARRED]])
    asked = tf.constant([3]), tf.constant([diversity], tf.float32)
    found = varied_order(
        listed, scores, 3, *asked, as_tensors(Neighbours(names, np.sign(names, dtype=np.float32))), tastes
    )
    assert found.numpy().tolist() == [order]


def test_an_added_item_stands_for_the_trained_items_most_like_it():
    kinds, tags = [*"xxxxxyyyyy", "y", "z"], [*"pqqqqpppqq", "p", None]
    found = catalogue_of(pd.DataFrame({"item": list("abcdefghijkl"), "kind": kinds, "tag": tags}), trained=10).stand_ins
    assert (found[:11] == np.arange(11)[:, None]).all()
    assert set(found[11, :3]) == {6, 7, 8}
    assert not found[12].any()


def test_the_choice_among_ties_does_not_follow_k():
    scores = tf.constant(np.random.default_rng(0).integers(0, 2000, (3, 4100)) // 1990, tf.float32)
    lists = [top_k.best_items(scores, tf.Variable(k))[0].numpy() for k in (30, 90)]
    assert (lists[0] == lists[1][:, :30]).all()
    assert (lists[1] == np.argsort(-scores, 1, kind="stable")[:, :90]).all()


def test_a_refresh_still_writes_every_array_that_an_export_of_kith_0_4_reads():
    plain = ["ids", "users", "restricted", "eligible", "eligible_unknown", "unlisted", "stand_ins", "points"]
    records = {"descriptors": "nodes weights", "kinds": "nodes weights", "described": "start count owner target values"}
    records["columns"] = "names types words numbers keys starts items"
    nested = [f"{record}.{name}" for record, names in records.items() for name in names.split()]
    assert {*plain, *nested} <= dict(arrays_of(catalogue_of(FRAME))).keys()
