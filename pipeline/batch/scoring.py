"""One block of input to one block of answers. Local runs and Beam workers call the same functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from kith.errors import BadRequest
from kith.feed import Arrays
from models.data.threads import MOST_THREADS, in_threads
from pipeline.batch.requests import Origin, from_table

if TYPE_CHECKING:
    from serving.loading import Export

LISTS_AT_ONCE = 256


@dataclass(frozen=True)
class Answer:
    table: pa.Table
    asked: int  # rows of input
    unknown: dict[str, int]  # of those, how many have an id that the model does not know, by column


Scorer = Callable[["Export", pa.Table], Answer]


def score_pairs(export: "Export", pairs: pa.Table) -> Answer:
    """All the pairs of one user go to the same thread, which then pays for that user once."""
    user, item = pairs["user"].to_numpy(), pairs["item"].to_numpy()
    turn = pairs["user"].combine_chunks().dictionary_encode().indices.to_numpy() % MOST_THREADS
    parts = [np.flatnonzero(turn == number) for number in range(turn.max(initial=0) + 1)]
    replies = in_threads(lambda rows: export("serving_default", user=user[rows], item=item[rows]), parts)
    scores = np.empty(len(pairs), np.float32)
    scores[np.concatenate(parts)] = np.concatenate([reply["score"] for reply in replies])
    unknown = {name: sum(int((~reply[f"known_{name}"]).sum()) for reply in replies) for name in ("user", "item")}
    return Answer(pa.table({"user": pairs["user"], "item": pairs["item"], "score": scores}), len(pairs), unknown)


def _in_parts(score: Callable[[pa.Table], Answer], block: pa.Table) -> Answer:
    """Each call runs on one core, which is less work than spreading its many small ops over them all."""
    starts = range(0, max(len(block), 1), LISTS_AT_ONCE)
    answers = in_threads(score, (block.slice(start, LISTS_AT_ONCE) for start in starts))
    unknown = {name: sum(answer.unknown[name] for answer in answers) for name in answers[0].unknown}
    return Answer(pa.concat_tables(answer.table for answer in answers), len(block), unknown)


def list_items(export: "Export", users: pa.Table, k: int, ratings: bool) -> Answer:
    return list_related(export, users, "recommend", "user", "item", k, ratings)


def list_related(
    export: "Export", block: pa.Table, signature: str, asked: str, listed: str, k: int, ratings: bool = False
) -> Answer:
    def score(part: pa.Table) -> Answer:
        options = {"k": np.full(len(part), k), "exclude": np.empty((len(part), 0), object)}
        reply = export(signature, **{asked: part[asked].to_numpy()}, **options)
        unknown = {asked: int((~reply[f"known_{asked}"]).sum())}
        return Answer(_listed(part.select([asked]), reply, ratings, listed), len(part), unknown)

    return _in_parts(score, block)


def answer_requests(export: "Export", block: pa.Table, origin: Origin, ratings: bool) -> Answer:
    return _in_parts(partial(_answer_requests, export, origin, ratings), block)


def _answer_requests(export: "Export", origin: Origin, ratings: bool, block: pa.Table) -> Answer:
    requests = from_table(block)
    try:
        reply = export.feed(requests)
    except BadRequest as error:
        raise origin.refusal(block["request"][error.row or 0].as_py(), error.cause) from None
    unknown = sum(
        bool(request.user) and not known for request, known in zip(requests, reply["known_user"], strict=True)
    )
    return Answer(_listed(block.select(["request"]), reply, ratings), len(block), {"user": unknown})


def _listed(askers: pa.Table, reply: Arrays, ratings: bool, column: str = "item") -> pa.Table:
    """A row for each id that is not padding, after the columns of whoever asked for it."""
    ids = reply["users" if "users" in reply else "items"]
    real = ids != b""
    row, place = np.nonzero(real)
    columns = {name: askers[name].take(row) for name in askers.column_names} | {
        "rank": place + 1,
        column: pa.array(ids[real], pa.binary()).cast(pa.string()),
        "score": reply["scores"][real],
    }
    return pa.table(columns | ({"rating": reply["ratings"][real]} if ratings else {}))
