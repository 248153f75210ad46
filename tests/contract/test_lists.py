import numpy as np
import pytest

from models.backend import tf
from tests import small

NOTHING = np.zeros((1, 0), object)


def recommend(run, user, k, exclude=()):
    answer = run("recommend", user=[user], k=[k], exclude=[list(exclude)])
    return (
        [item for item in answer["items"][0] if item],
        answer["scores"][0],
        answer.get("ratings", answer["scores"])[0],
    )


def lacked(rows, user):
    return sorted(set(rows.loc[rows["split"] == "train", "item"]) - set(rows.loc[rows["user"] == user, "item"]))


def test_a_long_list_is_every_item_that_the_user_lacks_in_order_of_score(run, rows):
    for user in ("1", small.LONER, small.LURKER, small.NEWCOMER):
        items, scores, of_pairs = recommend(run, user, 200, exclude=["10", "stranger", ""])
        assert sorted(items) == [item for item in lacked(rows, user) if item != "10"]
        assert len(scores) == 200
        assert np.isfinite(scores).all()
        assert (np.diff(scores) <= 0).all()
        np.testing.assert_allclose(of_pairs[: len(items)], run.scores(user, items), atol=1e-4)
    assert recommend(run, small.GLUTTON, 5)[0] == []


def test_each_row_has_its_own_k_and_exclusions(run):
    users, ks = ["1", "stranger", "2"] * 60, [3, 5, 40] * 60
    excluded = [[recommend(run, user, 1)[0][0]] for user in users[:3]] * 60
    together = run("recommend", user=users, k=ks, exclude=excluded)
    assert together["known_user"][:3].tolist() == [True, False, True]
    for row in (-3, -2, -1):
        assert [item for item in together["items"][row] if item] == recommend(run, users[row], ks[row], excluded[row])[
            0
        ]
        assert excluded[row][0] not in together["items"][row]


def test_an_unknown_user_gets_what_is_popular(run, rows):
    likes = rows[(rows["split"] == "train") & (rows["rating"] > 3)]["item"].value_counts()
    items, _, of_pairs = recommend(run, "stranger", 10)
    np.testing.assert_allclose(of_pairs, run.scores("stranger", items), atol=1e-4)
    if run.task == "ranking":
        assert likes[items].tolist() == likes[:10].tolist()
    assert likes[items].sum() > 0.9 * likes[:10].sum()


def test_one_five_star_rating_heads_no_list_of_a_rating_model(run):
    users = list(map(str, range(1, 101)))
    first = run("recommend", user=users, k=[1] * 100, exclude=NOTHING.repeat(100, 0))["items"][:, 0]
    assert (first == small.ONE_HIT).mean() < 0.2


def test_rank_orders_the_callers_candidates(run):
    asked = ["5", "", "stranger", "6", "7", small.ONE_HIT]
    for user in ("1", "stranger"):
        answer = run("rank", user=[user], items=[asked])
        items, scores = answer["items"][0].tolist(), answer["scores"][0]
        assert sorted(items) == sorted(asked)
        assert items[-1] == ""
        assert (np.diff(scores) <= 0).all()
        assert answer["known_items"][0].tolist() == [item not in ("", "stranger") for item in items]
        np.testing.assert_allclose(scores[:-1], run.scores(user, items[:-1]), atol=1e-4)
    assert run("rank", user=["1"], items=NOTHING)["items"].shape == (1, 0)


def test_a_newcomer_gets_neither_their_history_nor_exclusions(run):
    def items(history, friends):
        return run("recommend_new", history=[history], friends=[friends], k=[200], exclude=[["9"]])["items"][0].tolist()

    answers = [items(["1", "2", ""], []), items([], ["3", "4", "5", "stranger"]), items(["stranger"], [])]
    assert len({tuple(answer[:10]) for answer in answers}) == 3
    assert not {"1", "2", "9"} & set(answers[0])
    assert [item for item in answers[2] if item] == recommend(run, "stranger", 200, ["9"])[0]


def test_similar_leaves_out_the_item_itself(run):
    answer = run("similar", item=["1", "stranger"], k=[200, 3], exclude=[["2"], [""]])
    assert not {"1", "2"} & set(answer["items"][0])
    assert (answer["items"] != "").sum(1).tolist() == [89, 3]
    assert (np.diff(answer["scores"]) <= 0).all()
    assert answer["known_item"].tolist() == [True, False]


def test_a_k_past_the_limit_is_refused(run):
    with pytest.raises(tf.errors.InvalidArgumentError, match="at most 1000"):
        recommend(run, "1", 1001)
