"""Files, globs and frames as a stream of canonical tables.

All the input is surveyed first, so that a column has one meaning in every file and block. A table then has the kind's
ids as text, `line`, and whichever of these the input has: `rating`, `timestamp` (seconds) and `count`, null where
absent; `weight`, `score`, `rank` and the extra columns; `split`, an index into SPLITS; `event` and `name`.
"""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from features.core.errors import KithError
from features.core.limits import MAX_COLUMNS
from features.reading import cells, columns, containers, ids, times
from features.reading.files import Part, find
from features.reading.kinds import IDS, ITEMS, Kind
from features.reading.options import ReadOptions
from features.reading.places import locate

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
DEFAULTS = ReadOptions()
OTHER = ":"  # starts the name of an item table's own columns


@dataclass
class Survey:
    """What one part, or all of them, showed."""

    name: str
    rows: int = 0
    end: int = 0  # its lines, empty ones included
    sparse: bool = False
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
        whole.ignored |= each.ignored
        for name, traits in each.traits.items():
            whole.traits.setdefault(name, set()).update(traits)
    return whole


@dataclass(frozen=True)
class PartReader:
    """One part of an input, to be surveyed and then read."""

    part: Part
    kind: Kind
    options: ReadOptions
    frame: pd.DataFrame | None = None

    def survey(self) -> Survey:
        survey = Survey(self.part.name)
        for raw, found in self._blocks():
            survey.end, survey.sparse = raw.end, raw.sparse
            if found:
                columns.check(raw, found, self.kind, self.options, first=not survey.rows and self.part.is_first)
                survey.ignored.update(raw.names[at][:40] for at in columns.unread(raw, found))
            survey.rows += len(raw.lines)
            for name, at in found.items():
                with self._faults(raw, name, raw.columns[at]):
                    survey.traits.setdefault(name, set()).update(self._traits(name, raw.columns[at]))
        return survey

    def tables(self, whole: Survey, block_rows: int) -> Iterator[pa.Table]:
        """Convert large blocks and cut them afterwards, so that `block_rows` changes no value and no refusal."""
        for raw, found in filter(lambda block: block[1], self._blocks()):
            read = {}
            for name, traits in whole.traits.items():
                values = raw.columns[found[name]] if name in found else pa.nulls(len(raw.lines))
                with self._faults(raw, name, values):
                    read[name] = self._convert(name, values, traits, raw.declared)
            if trusts := [read.pop(name) for name in ("trusts", "blocked") if name in read]:
                read["weight"] = pc.if_else(reduce(pc.and_, trusts), read.get("weight", 1.0), 0.0)
            table = pa.table({"event" if name in ("liked", "disliked") else name: read[name] for name in read})
            table = table.append_column("line", [raw.lines])
            if self.options.missing_ids == "skip":
                table = table.filter(reduce(pc.and_, (read[name].is_valid() for name in self.kind.required)))
            yield from (table.slice(row, block_rows) for row in range(0, len(table), block_rows))

    def _traits(self, name: str, values: pa.Array) -> set[str]:
        if name == "rating":
            extremes = pc.min_max(self._convert(name, values, set(), True)).as_py().values()
            return {str(each) for each in extremes if each is not None}
        if name == "blocked" and columns.shape(values) in ("dates", "epochs"):
            return {"dated"}
        if name == "timestamp":
            return times.traits(values, self.options)
        return ids.traits(values) if name in IDS else set()

    def _convert(self, name: str, values: pa.Array, traits: set[str], declared: bool) -> pa.Array:
        match name:
            case "user" | "item" | "friend":
                return ids.read(values, traits, declared, self.options.missing_ids if self.kind.learned else None)
            case "timestamp":
                return times.read(values, traits, self.options)
            case "split":
                return cells.splits(values)
            case "name" | "event":
                return cells.text(values) if name == "name" else pc.utf8_lower(cells.present(values)).fill_null("")
            case "liked" | "disliked":
                return pc.if_else(pc.equal(cells.flags(values), name == "liked"), "like", "dislike").fill_null("")
            case "count":
                counts = cells.amounts(values)
                cells.refuse(
                    pc.less(counts, 0), values, "{} is negative; make returns an event type, or skip the column"
                )
                return counts
            case "trusts":
                return cells.flags(values).fill_null(True)
            case "blocked" if "dated" in traits:  # the time at which it happened
                return cells.present(values).is_null()
            case "blocked":
                return pc.invert(cells.flags(values).fill_null(False))
            case _ if name.startswith(OTHER):
                return values.cast(cells.DECLARED_TEXT) if declared and values.type == pa.string() else values
        worded = name == "weight" and cells.every(cells.text(values), "^[a-zA-Z]")
        result = cells.flags(values).cast(pa.float64()) if worded else cells.numbers(values)
        if name not in ("rating", "latitude", "longitude"):
            cells.refuse(result.is_null(), values, "is empty")
        unrated = name == "rating" and self.options.unrated is not None
        return pc.if_else(pc.equal(result, self.options.unrated), None, result) if unrated else result

    def _blocks(self) -> Iterator[tuple[cells.Raw, dict[str, int]]]:
        """Raw blocks under their final names, and the positions of the columns to read."""
        part, options = self.part, self.options
        named = [name.removesuffix("...") for name in options.columns or ()]
        try:
            for raw in containers.raw_blocks(part, self.frame, self.kind, options):
                keys = {key: value for key, value in part.partition if key not in raw.names}
                names, own = [*raw.names, *keys], len(raw.names)
                if own > MAX_COLUMNS:
                    raise KithError(f"{raw.where}: more than {MAX_COLUMNS:,} columns")
                if named and len(raw.lines) and len(named) not in (own, len(names)):
                    raise KithError(f"{raw.where}: {own} columns, but {options.columns_option} names {len(named)}")
                folders = [pa.repeat(value, len(raw.lines)) for value in keys.values()]
                raw = replace(raw, names=named + names[len(named) :], columns=raw.columns + folders)
                raw = columns.join_clock(raw) if len(raw.lines) and "timestamp" in self.kind.spellings else raw
                found = columns.find(raw, own, self.kind, options) if len(raw.lines) else {}
                if found and self.kind == ITEMS:
                    found |= {OTHER + raw.names[at]: at for at in columns.unread(raw, found)}
                yield raw, found
        except containers.DAMAGE as error:
            raise KithError(f"{part.name} cannot be read: {error}") from error

    @contextmanager
    def _faults(self, raw: cells.Raw, name: str, values: pa.Array) -> Iterator[None]:
        try:
            yield
        except cells.BadCell as bad:
            raise KithError(f"{locate(self.part.name, raw.lines[bad.position])}: the {name} {bad.cause}") from None
        except (pa.ArrowException, ValueError) as error:
            cause = f"the {name} column, of type {values.type}, cannot be read: {error}"
            raise KithError(f"{self.part.name}: {cause}") from None


def part_readers(source: Source, kind: Kind, options: ReadOptions) -> list[PartReader]:
    if isinstance(source, pd.DataFrame):
        return [PartReader(Part(kind.frame, kind.frame, 0), kind, options, source)]
    return [PartReader(part, kind, options) for part in find(source)]


def source_blocks(source: Source, kind: Kind, options: ReadOptions, block_rows: int) -> Iterator[pa.Table]:
    """Stream a frame, or every file of a glob in turn, in bounded memory."""
    parts = part_readers(source, kind, options)
    whole = combine([part.survey() for part in parts])
    tables = (table for part in parts for table in part.tables(whole, block_rows))
    if (first := next(tables, None)) is None:
        raise KithError(f"{whole.name} has no row with all of its ids")
    yield from itertools.chain([first], tables)


def read_frame(source: Source, kind: Kind, options: ReadOptions = DEFAULTS) -> pd.DataFrame:
    """Read all of a file, glob or frame."""
    return pa.concat_tables(source_blocks(source, kind, options, 1 << 20)).to_pandas()
