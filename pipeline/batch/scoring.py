"""One block of input to one block of answers. Local runs and Beam workers call the same functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from kith.errors import BadRequest
from kith.feed import Arrays
from pipeline.batch.requests import Origin, from_table

if TYPE_CHECKING:
    from serving.loading import Export


@dataclass(frozen=True)
class Answer:
    table: pa.Table
    asked: int  # rows of input
    unknown: dict[str, int]  # of those, how many have an id that the model does not know, by column


Scorer = Callable[["Export", pa.Table], Answer]


def score_pairs(export: "Export", pairs: pa.Table) -> Answer:
    reply = export("serving_default", user=pairs["user"].to_numpy(), item=pairs["item"].to_numpy())
    table = pa.table({"user": pairs["user"], "item": pairs["item"], "score": reply["score"]})
    return Answer(table, len(pairs), {name: int((~reply[f"known_{name}"]).sum()) for name in ("user", "item")})


def list_items(export: "Export", users: pa.Table, k: int, ratings: bool) -> Answer:
    reply, unknown = _ask(export, "recommend", "user", users, k)
    return Answer(_listed(users.select(["user"]), reply, ratings), len(users), unknown)


def list_related(export: "Export", block: pa.Table, signature: str, asked: str, listed: str, k: int) -> Answer:
    reply, unknown = _ask(export, signature, asked, block, k)
    return Answer(_listed(block.select([asked]), reply, False, listed), len(block), unknown)


def _ask(export: "Export", signature: str, asked: str, block: pa.Table, k: int) -> tuple[Arrays, dict[str, int]]:
    inputs = {asked: block[asked].to_numpy(), "k": np.full(len(block), k), "exclude": np.empty((len(block), 0), object)}
    reply = export(signature, **inputs)
    return reply, {asked: int((~reply[f"known_{asked}"]).sum())}


def answer_requests(export: "Export", block: pa.Table, origin: Origin, ratings: bool) -> Answer:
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
