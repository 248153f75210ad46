import numpy as np
import pytest

from kith.feed import to_arrays
from kith.requests import FeedChecker
from models.backend import tf
from tests import small


def feed(run, **request):
    answer = run("feed", **{name: [value] for name, value in request.items()})
    return {name: value[0] for name, value in answer.items()}


def items(run, **request):
    return [item for item in feed(run, **request)["items"] if item]


def test_recommend_and_recommend_new_are_the_feed_with_fields_left_out(run):
    calls = {
        "recommend": {"user": "1", "k": 30, "exclude": ["5"]},
        "recommend_new": {"history": ["1", "2"], "friends": ["3"], "k": 30, "exclude": ["5"]},
    }
    for signature, request in calls.items():
        expected = feed(run, **request)
        found = run(signature, **{name: [value] for name, value in request.items()})
        np.testing.assert_equal(
            {name: value[0] for name, value in found.items()}, {name: expected[name] for name in found}
        )
        assert ("ratings" in found) == (run.task == "rating")


def test_fresh_events_and_new_friends_change_a_known_users_list(run):
    before = feed(run, user=small.LONER, k=200)
    clicked = list(before["items"][[0, 30, 40]])
    scores = dict(zip(before["items"], before["scores"], strict=True))
    for request in ({"history": clicked}, {"friends": ["5", "6", "7"]}):
        after = feed(run, user=small.LONER, **request)
        assert after["known_user"]
        assert not set(request.get("history", ())) & set(after["items"])
        assert np.abs(after["scores"] - [scores[item] for item in after["items"]]).max() > 1e-3
        if run.task == "rating":
            np.testing.assert_allclose(after["ratings"], run.scores(small.LONER, list(after["items"])), atol=1e-4)


def test_what_the_model_already_knows_or_cannot_know_changes_nothing(run):
    plain = feed(run, user=small.LONER)
    found = feed(run, user=small.LONER, history=["no such item"], friends=["no such user", small.LONER], now=2e9)
    np.testing.assert_equal(found, plain)
    once, twice = (
        feed(run, history=history, friends=friends) for history, friends in ((["7"], ["3"]), (["7"] * 2, ["3"] * 2))
    )
    np.testing.assert_equal(once, twice)


def test_a_strangers_one_or_two_friends_are_not_read_out(run):
    """Those who have no items do not make up the number."""
    blank = feed(run, user="")
    for friends in (["5"], ["5", "6"], ["5", "5", "5"], ["5", "6", small.LURKER, "nobody"]):
        np.testing.assert_equal(feed(run, friends=friends), blank)
    assert not np.array_equal(feed(run, friends=["5", "6", "7"])["scores"], blank["scores"])


def test_repeats_bring_back_liked_items_and_never_disliked_ones(run, rows):
    own = rows[rows["user"] == small.GLUTTON]
    liked = set(own.loc[own["rating"] > 3, "item"])
    assert set(items(run, user=small.GLUTTON, repeats=True, k=200)) == liked - {small.NEW_ITEM}
    assert "7" in items(run, history=["7"], repeats=True, k=200)


def test_an_answer_does_not_depend_on_its_batch_or_its_padding(run):
    requests = [
        {"user": "1", "k": 5},
        {"history": ["3", "4", "5"], "k": 9},
        {"user": "2", "friends": ["9"], "k": 0},
    ] * 30
    arrays = to_arrays(FeedChecker(run.export.metadata, numbers=False).rows(requests))
    for name in ("history", "friends", "exclude", "where"):
        arrays[name] = np.pad(arrays[name], [(0, 0), (1, 2)], constant_values=b"")
    together = run.export.run("feed", arrays)
    for row, request in list(enumerate(requests))[-3:]:
        assert [item.decode() for item in together["items"][row] if item] == items(run, **request)
    nothing = run.export.run("feed", {name: column[:0] for name, column in arrays.items()})
    assert nothing["items"].shape[0] == 0


@pytest.mark.parametrize(
    ("signature", "changed", "message"),
    [
        ("recommend", {"exclude": [["37"]]}, "same number of rows"),
        ("recommend", {"k": [2]}, "same number of rows"),
        ("serving_default", {"item": ["1"]}, "same number of rows"),
        ("rank", {"items": [["1"]] * 3}, "same number of rows"),
        ("similar", {"k": [2]}, "same number of rows"),
        ("recommend_new", {"friends": [["1"]]}, "same number of rows"),
        ("feed", {"repeats": [True]}, "same number of rows"),
        ("feed", {"times": [[1.0, 2.0]] * 2}, "`times` must be empty or match"),
        ("feed", {"now": [1.7e12, np.nan]}, "`now` takes seconds"),
        ("feed", {"events": [[""], ["click"]]}, "unknown type.*click"),
        ("feed", {"friends": [["1"] * 10_001] * 2}, "`friends` may hold at most 10000"),
    ],
)
def test_the_graph_itself_refuses_what_tf_serving_lets_through(run, signature, changed, message):
    inputs = to_arrays(FeedChecker(run.export.metadata, numbers=False).rows([{"user": "1", "history": ["2"]}] * 2))
    inputs |= {"item": ["1", "2"], "items": [["1"], ["2"]]} | changed
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        run.export.run(signature, {name: inputs[name] for name in run.export.signatures[signature].inputs})
