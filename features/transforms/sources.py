"""A user's files and frames as the pipeline's sources, and the checks that need all of them read."""

import tempfile
import uuid
from collections import Counter
from collections.abc import Sequence
from functools import partial

import pyarrow as pa
from pydantic import TypeAdapter

from features import reading, storage
from features.core import atomic
from features.core.command import say
from features.core.errors import KithError
from features.reading.blocks import PartReader, Survey, combine, part_readers
from features.transforms import division, spellings
from features.transforms.engine.options import PipelineOptions, temp_location, threaded
from features.transforms.engine.runner import Report, Runner
from features.transforms.engine.workspace import Workspace
from features.transforms.scale import check_scale
from features.transforms.stages.staging import LINE_BITS, Source, check_event_types

KINDS = {"rows": reading.INTERACTIONS, "links": reading.TRUST}
SURVEY: TypeAdapter[Survey | None] = TypeAdapter(Survey | None)


def sources_of(
    table: str,
    given: reading.Source,
    options: reading.ReadOptions,
    block_rows: int,
    beam_options: PipelineOptions | None = None,
    scale_stated: bool = False,
    item_table: pa.Table | None = None,
) -> list[Source]:
    """One source for a frame, for each small file, and for each part of a large one."""
    parts = division.divide(part_readers(given, KINDS[table], options), partial(_survey_all, beam_options))
    blank = all(reader.part.frame is None and not reader.part.size for reader, _ in parts)  # perhaps a failed export
    if table == "links" and not blank and not any(survey.rows for _, survey in parts):
        say(f"{parts[0][1].name} lists no links.")
        return []
    whole = combine([survey for _, survey in parts])
    if len(ratings := whole.traits.get("rating", set())) == 1 and not scale_stated:
        say(f"Every rating in {whole.name} is {float(min(ratings)):g}, so the data is for ranking.")
        del whole.traits["rating"]
        whole.ignored.add("rating")
    described = () if item_table is None else tuple(spellings.sample(item_table["item"].combine_chunks()))
    return [
        Source(
            table,
            survey.name,
            partial(reader.tables, whole, block_rows),
            in_memory=reader.part.frame is not None,
            listed_rows=survey.rows,
            ignored=tuple(sorted(whole.ignored)),
            described_items=described,
        )
        for reader, survey in parts
        if survey.rows
    ]


def _survey_all(options: PipelineOptions | None, parts: Sequence[PartReader]) -> list[Survey | None]:
    """Beam's workers take the parts, unless that would take longer to start than to do."""
    if options is None or len(parts) < 2 or sum(each.part.size for each in parts) <= division.PART_BYTES:
        return [SURVEY.validate_python(_survey(parts, task)["survey"]) for task in range(len(parts))]
    parent = temp_location(options) or tempfile.gettempdir()
    workspace = Workspace(storage.join(parent, f"{atomic.PARTIAL}{uuid.uuid4().hex[:12]}-survey"))
    try:
        reports = Runner(threaded(options), workspace).map("Survey", len(parts), partial(_survey, parts))
    finally:
        workspace.clear()
    return [SURVEY.validate_python(report["survey"]) for report in reports]


def _survey(parts: Sequence[PartReader], task: int) -> Report:
    try:
        return {"survey": SURVEY.dump_python(parts[task].survey(), mode="json")}
    except KithError:
        if parts[task].part.span is None:
            raise
        return {"survey": None}  # perhaps only the cut is at fault


def check_sources(sources: list[Source], reports: list[Report], scale: tuple[float, float] | None) -> None:
    names = {table: next((each.name for each in sources if each.table == table), "") for table in KINDS}
    blocks: dict[str, list[Report]] = {table: [] for table in KINDS}
    forgotten: Counter[str] = Counter()
    for source, report in zip(sources, reports, strict=True):
        blocks.get(source.table, []).extend(report["blocks"])
        forgotten[source.table] += report["forgotten"]
    if forgotten["rows"] and not blocks["rows"]:
        raise KithError(f"--forget names every user of {names['rows']}")
    for table, name in names.items():
        kept = sum(block["count"] for block in blocks[table]) + forgotten[table]
        if (dropped := sum(each.listed_rows for each in sources if each.table == table) - kept) > 0:
            say(f"Dropped rows of {name} with a missing id: {dropped:,}")
        if name and not kept:
            raise KithError(f"{name} has no row with all of its ids")
    check_event_types({name for report in reports for name in report["events"]}, names["rows"])

    def sampled(table: str, column: str) -> list[str]:
        return [each for block in blocks[table] for each in block["spellings"][column]]

    if any(source.listed_rows for source in sources):  # prepared data that is rebuilt has passed this already
        for column in ("user", "friend"):
            theirs = f"the {column} column of {names['links']}"
            spellings.check_alike(sampled("rows", "user"), names["rows"], sampled("links", column), theirs)
        spellings.check_alike(sampled("rows", "item"), names["rows"], sources[0].described_items, "the item table")

    def locate(place: int) -> str:
        source, line = divmod(place, 1 << LINE_BITS)
        return reading.locate(sources[source].name, line)

    check_scale([block["ratings"] for block in blocks["rows"] if block["ratings"]], scale, locate)
