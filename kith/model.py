"""A method for each signature. The model may be in this process or on a server."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from itertools import compress
from typing import Any, Protocol, TypedDict, Unpack

from kith.errors import BadRequest
from kith.requests import DEFAULT_K, FEED, NOT_GIVEN, REASONS, FeedChecker, checked_id, checked_ids, checked_k
from kith.results import Audience, Explanation, Feed, Items, People, Ranking, Reasons, Score, Similar

Id = str | int
Row = dict[str, Any]  # one request's inputs or outputs, as JSON would hold them

EXPLAINING = ("explain", REASONS)  # the signatures of the explaining export


class Source(Protocol):
    """Where the answers come from."""

    metadata: Mapping[str, Any] | None  # the export's `kith.json`, which a server does not give

    def answer(self, signature: str, inputs: Row) -> Row:
        """Run a signature on one request that has every input."""


class FeedFields(TypedDict, total=False):
    """The fields of a feed request besides `user`. One that is left out, or is None, gets its default."""

    history: Iterable[Id] | None
    times: Iterable[float | None] | None
    events: Iterable[str] | None
    friends: Iterable[Id] | None
    now: float | None
    k: int | None
    exclude: Iterable[Id] | None
    where: Iterable[str] | None
    repeats: bool | None
    diversity: float | None


class Model:
    """What `kith.load` and `kith.connect` return. Calls are thread-safe.

    An id is a string or a whole number, and comes back as a string. Every method raises `BadRequest` for a request
    that is refused, and `ServerError` if a server gives no answer.
    """

    def __init__(self, source: Source) -> None:
        self._source = source

    def feed(self, user: Id | None = None, **request: Unpack[FeedFields]) -> Feed:
        """A list for anyone, known or not.

        Args:
            user: Whose list it is.
            history: The items of their events since the export's data ends, oldest first.
            times: Each event's time in seconds since 1970; by default `now`.
            events: Each event's type; by default the first goal.
            friends: Whom they have followed since.
            now: The moment of asking; by default the latest time in the request or the data.
            k: The most items to list; by default 20.
            exclude: Items to leave out.
            where: Conditions on item columns, such as "category=shoes" or "price<=40".
            repeats: Whether items that the user has may come back.
            diversity: From 0 to 1: how much relevance to trade for a varied list.
        """
        return _listed(Feed, "items", self._feed(FEED, user, request))

    def reasons(self, user: Id | None = None, **request: Unpack[FeedFields]) -> Reasons:
        """`feed`, with a reason for each item. It needs the explaining export."""
        outputs = self._feed(REASONS, user, request)
        for name in ("because_items", "because_friends"):
            outputs[name] = [list(filter(None, ids)) for ids in outputs[name]]
        return _listed(Reasons, "items", outputs)

    def score(self, user: Id, item: Id) -> Score:
        """One pair's score, from `serving_default`."""
        outputs = self._ask("serving_default", {"user": user, "item": item})
        return Score(outputs["score"], outputs["known_user"], outputs["known_item"])

    def recommend(self, user: Id, *, k: int = DEFAULT_K, exclude: Iterable[Id] = ()) -> Feed:
        """The best items that the user does not have."""
        return _listed(Feed, "items", self._ask("recommend", {"user": user}, k=k, exclude=exclude))

    def recommend_new(
        self, history: Iterable[Id] = (), friends: Iterable[Id] = (), *, k: int = DEFAULT_K, exclude: Iterable[Id] = ()
    ) -> Items:
        """The best items for someone who joined after training."""
        outputs = self._ask("recommend_new", {}, history=history, friends=friends, k=k, exclude=exclude)
        return _listed(Items, "items", outputs)

    def rank(self, user: Id, items: Iterable[Id]) -> Ranking:
        """Your own candidates, best first."""
        return _listed(Ranking, "items", self._ask("rank", {"user": user}, items=items))

    def similar(self, item: Id, *, k: int = DEFAULT_K, exclude: Iterable[Id] = ()) -> Similar:
        """The items most like this one."""
        return _listed(Similar, "items", self._ask("similar", {"item": item}, k=k, exclude=exclude))

    def people(self, user: Id, *, k: int = DEFAULT_K, exclude: Iterable[Id] = ()) -> People:
        """Whom the user might follow."""
        return _listed(People, "users", self._ask("people", {"user": user}, k=k, exclude=exclude))

    def audience(self, item: Id, *, k: int = DEFAULT_K, exclude: Iterable[Id] = ()) -> Audience:
        """Who would want this item."""
        return _listed(Audience, "users", self._ask("audience", {"item": item}, k=k, exclude=exclude))

    def explain(self, user: Id, item: Id) -> Explanation:
        """Why a pair has its score. It needs the explaining export."""
        outputs = self._ask("explain", {"user": user, "item": item})
        for ids, prefixes in ((outputs["friends"], ("friend", "social_")), (outputs["items"], ("item",))):
            for name, value in outputs.items():
                if name.startswith(prefixes) and isinstance(value, list):
                    outputs[name] = list(compress(value, ids))
        parts = {name.removesuffix("_part"): outputs.pop(name) for name in sorted(outputs) if name.endswith("_part")}
        common = {name: outputs.pop(name) for name in ("score", "friends", "friend_weights", "items", "item_weights")}
        return Explanation(**common, parts=parts, details=outputs)

    def _feed(self, signature: str, user: Id | None, request: FeedFields) -> Row:
        given = {name: _as_list(value) for name, value in request.items()}
        inputs = FeedChecker(self._source.metadata, numbers=True).check({"user": user, **given})._asdict()
        width = max(len(inputs["history"]), 1)
        inputs["times"] = inputs["times"] or [NOT_GIVEN] * width
        inputs["events"] = inputs["events"] or [b""] * width
        return self._answer(signature, inputs)

    def _ask(self, signature: str, ids: dict[str, Id], **others: Any) -> Row:
        """`others` are `k` and lists of ids."""
        inputs: Row = {name: checked_id(name, value, numbers=True) for name, value in ids.items()}
        for name, value in others.items():
            inputs[name] = checked_k(value, True) if name == "k" else checked_ids(name, _as_list(value), numbers=True)
        return self._answer(signature, inputs)

    def _answer(self, signature: str, inputs: Row) -> Row:
        """An empty list gets one entry of padding, so that no server has to work out the shape of an empty tensor."""
        texts = {name: _text(name, [b""] if value == [] else value) for name, value in inputs.items()}
        return self._source.answer(signature, texts)


def _text(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_text(name, entry) for entry in value]
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError:
        raise BadRequest(f"'{name}' has bytes that are not UTF-8 text") from None


def _as_list(value: Any) -> Any:
    """Sets, generators and arrays as lists. Anything else is left for the checks to take or refuse."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) else value


def _listed[Result](kind: type[Result], ids: str, outputs: Row) -> Result:
    """A result whose lists keep only the places where the output `ids` is not padding."""
    values = {"ratings": None} | outputs
    wanted = (values[field.name] for field in fields(kind))  # type: ignore[arg-type]
    return kind(*(list(compress(value, outputs[ids])) if isinstance(value, list) else value for value in wanted))
