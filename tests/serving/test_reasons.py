"""Reasons, people and audiences of a real export, against the log itself."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kith
from pipeline.audience import audience
from pipeline.people import people
from pipeline.similar import similar
from serving.loading import Export
from tests import small

LOG, LINKS = small.timed_frames()
TABLE = small.item_table().set_index("item")
FOLLOWS = LINKS.groupby("user")["friend"].agg(set)
USERS, ITEMS = (st.sampled_from(sorted(ids)) for ids in (set(LOG["user"]), TABLE.index))
EVENTS = st.lists(st.tuples(ITEMS, st.sampled_from(["buy", "view", "dislike"])), max_size=4)


@pytest.fixture(scope="module")
def model(shop_run):
    return kith.load(shop_run)


def roles(user, fresh=()):
    """Each item's last purchase or dislike, or else "view"."""
    events = [*LOG.loc[LOG["user"] == user, ["item", "event"]].itertuples(index=False), *fresh]
    return {item: "view" for item, _ in events} | {item: event for item, event in events if event != "view"}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.one_of(USERS, st.none()), EVENTS, st.lists(USERS, max_size=4), st.booleans(), st.sampled_from([0, 0.5]))
def test_every_reason_is_true(model, user, events, friends, repeats, diversity):
    request = {"history": [item for item, _ in events], "events": [event for _, event in events], "friends": friends}
    request |= {"repeats": repeats, "diversity": diversity, "k": 10}
    found, own = model.reasons(user, **request), roles(user, events)
    assert found.items == model.feed(user, **request).items
    for item, kind, items, named in zip(
        found.items, found.reason, found.because_items, found.because_friends, strict=True
    ):
        assert bool(named) == (kind == "friends")
        assert bool(items) == (kind in ("again", "follows", "near", "similar"))
        assert (item in items) == (kind == "again")
        assert all(own[each] != "dislike" for each in items)
        for friend in named:
            assert friend in {*FOLLOWS.get(user, ()), *friends} - {user, *small.PRIVATE}
            assert roles(friend)[item] == "buy"
        if kind == "near":
            assert (111 * abs(TABLE["latitude"][items] - TABLE["latitude"][item]) < 2.01).all()
        if kind in ("trending", "new"):
            assert (kind == "trending") == (item in set(LOG["item"]))


def test_what_a_reason_names_is_what_lifted_the_item(model):
    """A stranger's request is all that the model knows, so it can be sent again without the named facts."""

    def rank(item, **request):
        return [each for each in model.feed(k=200, **request).items if each not in history].index(item)

    moves, kinds = [], set()
    for start in range(1, 60, 6):
        history, friends = [str(start + n) for n in range(5)], [str(20 + start + n) for n in range(8)]
        found = model.reasons(history=history, friends=friends, k=10)
        for place, (item, items, named) in enumerate(
            zip(found.items, found.because_items, found.because_friends, strict=True)
        ):
            if items or named:
                rest = {
                    "history": [i for i in history if i not in items],
                    "friends": [f for f in friends if f not in named],
                }
                moves.append(rank(item, **rest) - place)
        kinds |= set(found.reason)
    assert len(kinds) >= 3
    assert np.mean(moves) > 2
    assert np.mean(np.array(moves) < 0) < 0.2


def test_no_rows_and_no_items_are_answered(model, shop_run):
    assert model.reasons("1", k=0).reason == model.reasons("1", where=["category=none"]).reason == []
    export = Export.newest(shop_run / "export")
    for signature, asked in (("similar", "item"), ("people", "user"), ("audience", "item")):
        assert not export(signature, **{asked: []}, k=[], exclude=np.zeros((0, 0), object))["scores"].size
        assert export(signature, **{asked: ["1"]}, k=[0], exclude=[[]])["scores"].shape == (1, 0)


def test_private_users_are_never_named_and_still_served(model):
    fan = next(user for user, friends in FOLLOWS.items() if friends & set(small.PRIVATE) and user not in small.PRIVATE)
    named = {
        *model.people("1", k=1000).users,
        *model.audience("unsold 0", k=1000).users,
        *model.explain(fan, "1").friends,
    }
    assert not named & set(small.PRIVATE)
    assert len(named) > 100
    assert model.feed(small.PRIVATE[0]).known_user


def test_people_are_new_to_the_user_and_near_them_in_the_graph(model):
    everyone, near = set(LOG["user"]) | set(LINKS["user"]) | set(LINKS["friend"]), []
    for user in ("1", "30", "77"):
        found = model.people(user, k=1000, exclude=["9"])
        assert set(found.users) == everyone - {user, "9", *FOLLOWS.get(user, ()), *small.PRIVATE}
        assert found.scores == sorted(found.scores, reverse=True)
        two_steps = set().union(*(FOLLOWS.get(friend, ()) for friend in FOLLOWS[user]))
        near.append([np.isin(part, list(two_steps)).mean() for part in (found.users[:15], found.users[15:])])
    assert np.mean(near, 0)[0] > 1.5 * np.mean(near, 0)[1]
    stranger = model.people("stranger", k=5)
    assert (stranger.known_user, len(stranger.users)) == (False, 5)


def test_an_audience_lacks_the_item_and_likes_similar_ones(model):
    having = {user for user in set(LOG["user"]) if roles(user).get("7", "view") != "view"}
    assert having
    assert not (having | {"40"}) & set(model.audience("7", k=1000, exclude=["40"]).users)
    unsold, unknown = (model.audience(item, k=15) for item in ("unsold 4", "no such item"))
    assert (unsold.known_item, unknown.known_item) == (True, False)
    alike = LOG[LOG["item"].isin(model.similar("unsold 4", k=10).items)]
    assert alike["user"].isin(unsold.users).sum() > alike["user"].isin(unknown.users).sum()


def test_an_item_without_events_is_similar_by_its_attributes(model):
    found = model.similar("unsold 4", k=5)
    assert "unsold 4" not in found.items
    assert (TABLE["category"][found.items] == TABLE["category"]["unsold 4"]).sum() >= 3


@pytest.mark.parametrize(
    ("job", "asked", "listed"), [(similar, "item", "similar"), (people, "user", "friend"), (audience, "item", "user")]
)
def test_each_batch_form_gives_the_signatures_lists(model, shop_run, job, asked, listed):
    every = job(shop_run, k=3)
    assert list(every) == [asked, "rank", listed, "score"]
    assert set(every[asked]) >= (set(TABLE.index) if asked == "item" else set(LOG["user"]))
    expected = getattr(model, job.__name__)("7", k=3)
    assert every.loc[every[asked] == "7", listed].tolist() == getattr(expected, "items" if job is similar else "users")
    if job is audience:
        assert job(shop_run, pd.DataFrame({asked: ["9", "7"]}), k=1)[asked].tolist() == ["9", "7"]
