"""Shelves, variety, added items and reasons, for every model."""

import numpy as np
import pytest

from serving.warmup import read_warmup
from tests import small

TABLE = small.item_table(added=3).set_index("item")
ADDED = list(TABLE.index[-3:])


def feed(run, signature="feed", **request):
    answer = run.stocked(signature, **{name: [value] for name, value in request.items()})
    return {name: value[0][answer["items"][0] != ""] for name, value in answer.items() if value.ndim > 1}


def test_a_shelf_is_the_whole_list_without_the_items_that_fail(run):
    whole = feed(run, user="1", k=200)
    for where, query in [
        (["category=a", "category=e", "in_stock=true"], "category in ('a', 'e') and in_stock"),
        (["price>=102"], "price >= 102"),
        (["category=no such"], "price < 0"),
    ]:
        kept = np.isin(whole["items"], TABLE.query(query).index)
        shelf = feed(run, user="1", k=8, where=where)
        np.testing.assert_allclose(shelf["scores"], whole["scores"][kept][:8], atol=1e-4)
        assert set(shelf["items"]) <= set(whole["items"][kept])


def test_diversity_spreads_a_list_and_leaves_the_other_rows_alone(run):
    plain, varied = (feed(run, user="1", k=5, diversity=each) for each in (0, 1))
    assert varied["items"][0] == plain["items"][0]
    assert len(set(varied["items"])) == 5
    assert TABLE["category"][varied["items"]].nunique() >= max(4, TABLE["category"][plain["items"]].nunique())
    together = run.stocked("feed", user=["1"] * 3, k=[5] * 3, diversity=[0, 1, 0], where=[[], [], ["category=b"]])
    assert together["items"][:2].tolist() == [list(plain["items"]), list(varied["items"])]


def test_an_added_item_is_listed_scored_and_owned_like_any_other(run):
    listed = feed(run, user="1", where=["price>=100"])
    assert sorted(listed["items"]) == ADDED
    pairs = run.stocked("serving_default", user=["1"] * 3, item=list(listed["items"]))
    assert pairs["known_item"].all()
    np.testing.assert_allclose(pairs["score"], listed.get("ratings", listed["scores"]), atol=1e-4)
    assert list(feed(run, user="1", where=["price>=100"], history=ADDED[:1], exclude=ADDED[1:2])["items"]) == ADDED[2:]
    known = list(TABLE.index[:20])
    assert run.stocked.scores("1", known) == pytest.approx(run.scores("1", known), abs=1e-5)


def test_reasons_name_only_the_users_own_friends_and_items(run, rows):
    liked, links = rows[rows["rating"] > 3].groupby("user")["item"].agg(set), small.frames()[1]
    kinds = set()
    for user in ("1", "9", "20", small.LONER):
        request = {"user": user, "history": ["4", ADDED[0]], "k": 12}
        found = feed(run, "reasons", **request)
        assert list(found["items"]) == list(feed(run, **request)["items"])
        for item, own, friends in zip(found["items"], found["because_items"], found["because_friends"], strict=True):
            assert set(own) <= {"", *liked[user], *request["history"]}
            for friend in filter(None, friends):
                assert friend in set(links["friend"][links["user"] == user])
                assert item in liked[friend]
        kinds |= set(found["reason"])
    assert "similar" in kinds
    assert set(feed(run, "reasons", user="")["reason"]) <= {"popular", "new"}


def test_every_signature_has_a_warm_up_request_that_it_answers(run):
    for export in (run.export, run.explainer):
        requests = dict(read_warmup(export.path))
        assert requests.keys() == export.signatures.keys()
        for answer in (export.run(*request) for request in requests.items()):
            assert all(np.isfinite(output).all() for output in answer.values() if output.dtype.kind == "f")
