"""One block of input to one block of answers. Local runs and Beam workers call the same functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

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


def list_items(export: "Export", users: pa.Table, k: int) -> Answer:
    count = len(users)
    reply = export(
        "recommend", user=users["user"].to_numpy(), k=np.full(count, k, np.int32), exclude=np.empty((count, 0), object)
    )
    real = reply["items"] != b""
    row, place = np.nonzero(real)
    table = pa.table(
        {
            "user": users["user"].take(row),
            "rank": place + 1,
            "item": pa.array(reply["items"][real], pa.binary()).cast(pa.string()),
            "score": reply["scores"][real],
        }
    )
    return Answer(table, count, {"user": int((~reply["known_user"]).sum())})
