"""Files, globs and frames as a stream of canonical tables.

All the input is surveyed first, so that a column has one meaning in every file and block. A table then has the kind's
ids as text, `line`, and whichever of these the input has: `rating`, `timestamp` (seconds) and `count`, null where
absent; `weight`, `score`, `rank` and the extra columns; `split`, an index into SPLITS; `event` and `name`.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from features.core.errors import KithError
from features.reading import cells, containers, ids, times
from features.reading.columns import EVENTS, Columns, shape
from features.reading.files import Part, find
from features.reading.kinds import IDS, ITEMS, Kind
from features.reading.options import ReadOptions
from features.reading.places import locate

type Source = str | os.PathLike[str] | pd.DataFrame
DEFAULTS = ReadOptions()
OTHER = ":"  # starts the name of an item table's own columns
DECLARED_TEXT = pa.large_string()  # marks those that their container, and not inference, called text


@dataclass
class Survey:
    """What one part, or all of them, showed."""

    name: str
    rows: int = 0
    end: int = 0  # its lines, empty ones included
    sparse: bool = False
    headless: bool = False
    order: list[str] = field(default_factory=list)  # what each column is read as, with _ for none
    traits: dict[str, set[str]] = field(default_factory=dict)  # of each column that is read
    ignored: set[str] = field(default_factory=set)


def combine(surveys: Sequence[Survey]) -> Survey:
    """Some parts may be empty, but not all."""
    if not (filled := [each for each in surveys if each.rows]):
        raise KithError(f"{surveys[0].name} has no rows{', nor has any file read with it' if surveys[1:] else ''}")
    whole = Survey(filled[0].name, sum(each.rows for each in filled))
    for each in filled:
        if each.traits.keys() != filled[0].traits.keys() and not each.sparse:
            own, first = (", ".join(sorted(survey.traits)).replace(OTHER, "") for survey in (each, filled[0]))
            raise KithError(f"{each.name} has the columns {own}, but {whole.name} has {first}")
        if each.headless != filled[0].headless and each.order != filled[0].order:
            raise KithError(f"only one of {whole.name} and {each.name} has a header; name the columns with --columns")
        whole.ignored |= each.ignored
        whole.traits |= {name: traits | whole.traits.get(name, set()) for name, traits in each.traits.items()}
    return whole


@dataclass(frozen=True)
class PartReader:
    """One part of an input, to be surveyed and then read."""

    part: Part
    kind: Kind
    options: ReadOptions

    def survey(self) -> Survey:
        survey = Survey(self.part.name)
        for raw in containers.raw_blocks(self.part, self.kind, self.options):
            survey.end, survey.sparse = raw.end, raw.sparse
            if len(raw.lines):
                columns = Columns(raw, self.part.partition, self.kind, self.options)
                if first := not survey.rows and self.part.is_first:
                    columns.check_positions()
                columns.check_unread(first)
                survey.rows += len(raw.lines)
                survey.headless, survey.order = columns.headless, columns.order(columns.found)
                survey.ignored.update(columns.names[at][:40] for at in columns.unread)
                for name, values in self._wanted(columns).items():
                    traits = self._located(raw, self._traits, name, values)
                    survey.traits.setdefault(name, set()).update(trait for trait in traits if traits[trait])
        return survey

    def tables(self, whole: Survey, block_rows: int) -> Iterator[pa.Table]:
        """Convert large blocks and cut them afterwards, so that `block_rows` changes no value and no refusal."""
        for raw in filter(lambda raw: len(raw.lines), containers.raw_blocks(self.part, self.kind, self.options)):
            given, read = self._wanted(Columns(raw, self.part.partition, self.kind, self.options)), {}
            for name, traits in whole.traits.items():
                values = self._located(raw, self._convert, name, given.get(name, pa.nulls(len(raw.lines))), traits, raw)
                read["event" if name in EVENTS else name] = values
            if trusts := [read.pop(name) for name in ("trusts", "blocked") if name in read]:
                read["weight"] = pc.if_else(reduce(pc.and_, trusts), read.get("weight", 1.0), 0.0)
            table = pa.table(read | {"line": raw.lines})
            if self.options.missing_ids == "skip":
                table = table.filter(reduce(pc.and_, (read[name].is_valid() for name in self.kind.required)))
            yield from (table.slice(row, block_rows) for row in range(0, len(table), block_rows))

    def _wanted(self, columns: Columns) -> dict[str, pa.Array]:
        others = {OTHER + columns.names[at]: at for at in columns.unread if self.kind == ITEMS}
        return {name: columns.values[at] for name, at in (columns.found | others).items()}

    def _located(self, raw: cells.Raw, function: Callable[..., Any], name: str, values: pa.Array, *more: Any) -> Any:
        """Apply a function to a column, and give a fault its file and line."""
        try:
            return function(name, values, *more)
        except cells.BadCell as bad:
            raise KithError(f"{locate(self.part.name, raw.lines[bad.args[0]])}: the {name} {bad.args[1]}") from None
        except (pa.ArrowException, ValueError) as error:
            cause = f"the {name} column, of type {values.type}, cannot be read: {error}"
            raise KithError(f"{self.part.name}: {cause}") from None

    def _traits(self, name: str, values: pa.Array) -> dict[str, bool]:
        if name == "rating":  # its extremes
            return {str(each): each is not None for each in pc.min_max(self._numbers(name, values)).as_py().values()}
        if name == "blocked":
            return {"dated": shape(values) in ("dates", "epochs")}
        return times.traits(values, self.options) if name == "timestamp" else ids.traits(values) if name in IDS else {}

    def _convert(self, name: str, values: pa.Array, traits: set[str], raw: cells.Raw) -> pa.Array:
        match name:
            case "user" | "item" | "friend":
                return ids.read(values, traits, raw.declared, self.options.missing_ids if self.kind.learned else None)
            case "timestamp":
                return times.read(values, traits, self.options)
            case "split":
                return cells.splits(values)
            case "name" | "event":
                return cells.text(values) if name == "name" else pc.utf8_lower(cells.present(values)).fill_null("")
            case "liked" | "disliked":
                return pc.if_else(pc.equal(cells.flags(values), name == "liked"), "like", "dislike").fill_null("")
            case "blocked" if "dated" in traits:  # the time at which it happened
                return cells.present(values).is_null()
            case "trusts" | "blocked":
                return pc.equal(cells.flags(values), name == "trusts").fill_null(True)
            case _ if name.startswith(OTHER):
                return values.cast(DECLARED_TEXT) if raw.declared and values.type == pa.string() else values
        return self._numbers(name, values)

    def _numbers(self, name: str, values: pa.Array) -> pa.Array:
        worded = name == "weight" and cells.every(cells.text(values), "^[a-zA-Z]")
        result = cells.flags(values).cast(pa.float64()) if worded else cells.numbers(values, large=name == "count")
        if name == "count":
            cells.refuse(pc.less(result, 0), values, "{} is negative; make returns an event type, or skip the column")
        elif name not in ("rating", "latitude", "longitude"):
            cells.refuse(result.is_null(), values, "is empty")
        unrated = name == "rating" and self.options.unrated is not None
        return pc.if_else(pc.equal(result, self.options.unrated), None, result) if unrated else result


def part_readers(source: Source, kind: Kind, options: ReadOptions) -> list[PartReader]:
    parts = [Part(kind.frame, frame=source)] if isinstance(source, pd.DataFrame) else find(source)
    return [PartReader(part, kind, options) for part in parts]


def source_blocks(source: Source, kind: Kind, options: ReadOptions, block_rows: int) -> Iterator[pa.Table]:
    """Stream a frame, or every file of a glob in turn, in bounded memory."""
    parts, table = part_readers(source, kind, options), None
    whole = combine([part.survey() for part in parts])
    for table in (table for part in parts for table in part.tables(whole, block_rows)):
        yield table
    if table is None:
        raise KithError(f"{whole.name} has no row with all of its ids")


def read_frame(source: Source, kind: Kind, options: ReadOptions = DEFAULTS) -> pd.DataFrame:
    """Read all of a file, glob or frame."""
    return pa.concat_tables(source_blocks(source, kind, options, 1 << 20)).to_pandas()
