"""Stage 1: the readers' blocks, given every column and stored for the stages after."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from features.core.dataset import TRAIN
from features.core.errors import KithError
from features.prepared.records import Block
from features.reading import locate
from features.transforms import scale, spellings
from features.transforms.engine.hashing import draw
from features.transforms.engine.runner import Report
from features.transforms.engine.shards import SAMPLES_PER_SHARD
from features.transforms.engine.workspace import Workspace

# A row's place is its source's index and its line in one number, which rises in file order.
LINE_BITS = 40
MAX_EVENT_TYPES = 100


@dataclass(frozen=True)
class Source:
    """One frame, file, or part of a large file."""

    table: str  # "rows", "links", or "users" for those who must stay though they have neither
    name: str
    blocks: Callable[[], Iterable[pa.Table]]
    in_memory: bool = False  # the driver stages it, as no worker could read it
    listed_rows: int = 0  # those that it holds, before any are dropped
    ignored: tuple[str, ...] = ()  # the input's columns that are not read
    described_items: tuple[str, ...] = ()  # a sample of the item table's ids
    forget: pa.Array | None = None  # the users whose events and links must reach no file, not even a scratch file


@dataclass(frozen=True)
class Staging:
    workspace: Workspace
    edge_features: tuple[str, ...]
    block_rows: int

    def stage(self, index: int, source: Source) -> Report:
        blocks: list[Report] = []
        columns, forgotten = [], 0
        events: Counter[str] = Counter()
        for given in source.blocks():
            table = _without(given, source.forget)
            forgotten += len(given) - len(table)
            if not len(table):
                continue
            block = self.complete(source.table, table, index)
            _check_range(block, source)
            if "event" in block:
                types, counts = pc.value_counts(block["event"]).flatten()
                events.update(dict(zip(types.to_pylist(), counts.to_pylist(), strict=True)))
                check_event_types(events, source.name)
            self.workspace.write(f"source-{index}", len(blocks), block)
            blocks.append(self._survey(block))
            columns = sorted(set(table.column_names) - {"line"})
        report = {"blocks": blocks, "columns": columns, "ignored": source.ignored}
        return report | {"events": dict(events), "forgotten": forgotten}

    def complete(self, kind: str, table: pa.Table, index: int) -> Block:
        def text(name: str) -> pa.Array:
            return table[name].cast(pa.large_string()).combine_chunks()

        def numbers(name: str, absent: float) -> np.ndarray:
            if name not in table.column_names:
                return np.full(len(table), absent, np.float64)
            values = table[name].to_numpy().astype(np.float64)
            return np.where(np.isnan(values), absent, values)

        block = {"user": text("user")}
        if kind == "users":
            return block
        block["place"] = table["line"].to_numpy() + (index << LINE_BITS)
        block["timestamp"] = numbers("timestamp", np.nan)
        if kind == "links":
            extra = {f"extra_{at}": numbers(name, np.nan) for at, name in enumerate(self.edge_features)}
            return block | {"friend": text("friend"), "weight": numbers("weight", 1)} | extra
        block["item"] = text("item")
        untyped = pa.repeat(pa.scalar("", pa.large_string()), len(table))
        return block | {
            "event": text("event") if "event" in table.column_names else untyped,
            "count": numbers("count", 1),
            "rating": numbers("rating", np.nan),
            "split": numbers("split", TRAIN).astype(np.int8),
        }

    def no_links(self) -> Block:
        nothing = pa.array([], pa.string())
        return self.complete("links", pa.table({"user": nothing, "friend": nothing, "line": np.arange(0)}), 0)

    def _survey(self, block: Block) -> Report:
        report: Report = {"count": len(block["user"])}
        if "place" not in block:
            return report
        # Sampling by the ids gives the same shards however the rows fall into files. `pair_key` would be slower
        # here, where most ids of a block differ.
        columns = {name: block[name] for name in ("user", "item", "friend") if name in block}
        report["spellings"] = {name: spellings.sample(values) for name, values in columns.items()}
        ids = pa.table(columns).to_pandas()
        key = pd.util.hash_pandas_object(ids, index=False, categorize=False).to_numpy()
        sampled = draw(key, "shard") < SAMPLES_PER_SHARD / self.block_rows
        report["users"] = block["user"].filter(sampled).to_pylist()
        if "item" in block:
            report["items"] = block["item"].filter(sampled).to_pylist()
            report["ratings"] = scale.tally(block["rating"], block["place"])
        return report


def check_event_types(types: Collection[str], name: str) -> None:
    if len(types) > MAX_EVENT_TYPES:
        raise KithError(
            f"{name}: the event column has more than {MAX_EVENT_TYPES} types, such as {min(types)!r} and "
            f"{max(types)!r}; if it holds something else, skip it with a _ in --columns"
        )


def _without(table: pa.Table, users: pa.Array | None) -> pa.Table:
    for name in {"user", "friend"} & set(table.column_names) if users else ():
        table = table.filter(pc.invert(pc.is_in(table[name], users)))
    return table


def _check_range(block: Block, source: Source) -> None:
    """Models hold these numbers as float32."""
    for name, values in block.items():
        if (
            name.startswith(("rating", "weight", "count", "extra_"))
            and (huge := abs(values) > np.finfo(np.float32).max).any()
        ):
            line = block["place"][huge][0] % (1 << LINE_BITS)
            raise KithError(f"{locate(source.name, line)}: the number {values[huge][0]:g} is too large")
