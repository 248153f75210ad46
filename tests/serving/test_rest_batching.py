import asyncio

import pytest

from serving.hosting import limits
from serving.hosting.batching import LIST_BATCH_ROWS, Batcher
from serving.hosting.calls import checked_call
from serving.hosting.versions import Servable
from serving.rest.protocol import encode
from tests.serving.toy import publish


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    servable = Servable(publish(tmp_path_factory.mktemp("base") / "1", feed=True).parent)
    servable.refresh()
    return servable.current


def together(version, signature, requests):
    """The replies to requests that arrive at once, and the rows in each call of the model."""
    sizes = []

    def run(calls):
        sizes.append(sum(call.rows for call in calls))
        return version.batchers[signature]._run(calls)

    async def ask(batcher, instances):
        call = checked_call({"signature_name": signature, "instances": instances}, version.signatures, version.metadata)
        return encode(call, await batcher.submit(call)).body

    async def ask_all(batcher):
        return await asyncio.gather(*(ask(batcher, instances) for instances in requests), return_exceptions=True)

    return asyncio.run(ask_all(Batcher(run))), sizes


def alone(version, signature, requests):
    return [together(version, signature, [instances])[0][0] for instances in requests]


def test_concurrent_pairs_are_one_call(version):
    requests = [[{"user": "ann", "item": "x" * length}] * length for length in range(1, 5)]
    assert together(version, "serving_default", requests) == (alone(version, "serving_default", requests), [10])


def test_any_mix_of_widths_gets_the_answers_it_would_get_alone(version):
    requests = [
        [{"user": "ann", "k": k, "exclude": exclude} for k in ks]
        for ks in ([1], [7], [2, 7])
        for exclude in ([], ["a"], ["b"], ["a", "b"])
    ]
    replies, sizes = together(version, "recommend", requests)
    assert replies == alone(version, "recommend", requests)
    assert sorted(sizes) == [1, 1, 2, 3, 3, 6]  # the calls run side by side


@pytest.mark.parametrize(("user", "cause"), [("refused", "no such luck"), ("nan", "not a finite number")])
def test_a_failing_request_spares_the_rest_of_its_batch(version, user, cause):
    requests = [[{"user": name, "item": "a"}] for name in ("ann", user, "x")]
    replies, _ = together(version, "serving_default", requests)
    assert cause in str(replies[1])
    assert replies[::2] == alone(version, "serving_default", requests[::2])


def test_feed_requests_share_a_call_whatever_their_lists_and_get_the_answers_they_would_get_alone(version):
    requests = [
        [{}],
        [{"user": "ann", "history": ["a", "b", "c"], "times": [1, 2, 3], "repeats": True}],
        [{"history": ["a"], "events": ["View"], "k": 2}, {"friends": ["7"] * 40, "now": 5}],
        [{"exclude": ["a", "b"]}],
        [{"k": 3}],
    ]
    replies, sizes = together(version, "feed", requests)
    assert (replies, sorted(sizes)) == (alone(version, "feed", requests), [1, 5])

    replies, _ = together(version, "feed", [*requests, [{}, {"diversity": 1}]])
    assert replies[:-1] == alone(version, "feed", requests)
    assert str(replies[-1]) == "request 2: the model refused the request: diversity must be 0"


def test_a_batch_is_bounded_but_never_splits_a_request(version):
    row = {"user": "ann", "k": 1, "exclude": []}
    _, sizes = together(version, "recommend", [[row]] * (LIST_BATCH_ROWS + 1) + [[row] * 100])
    assert sorted(sizes) == [1, LIST_BATCH_ROWS, 100]


def test_a_full_queue_refuses(version, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WAITING", 2)
    replies, _ = together(version, "serving_default", [[{"user": "ann", "item": "a"}]] * 3)
    assert [getattr(reply, "status_code", 200) for reply in replies] == [200, 200, 503]


def test_explanations_run_alone(tmp_path):
    servable = Servable(publish(tmp_path / "1", explain=True).parent)
    servable.refresh()
    assert together(servable.current, "explain", [[{"user": "ann", "item": "a"}]] * 2)[1] == [1, 1]
