"""Ids: undoing what tools do to them, and telling them from the markers for a missing one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.core.limits import MAX_ID_BYTES
from features.reading import cells

MARKER = (
    r"^(|\\+N|NULL|null|None|Na[NT]|nan|#?N/A|n/a|<NA>|undefined|(?i:[(<[](null|none|not set|blank|deleted)[])>])"
    r"|#(REF|VALUE|NULL)!|__HIVE_DEFAULT_PARTITION__|0{8}-[-0]{27})$"
)
# The others may be someone's name, so they are markers only among ids that all hold a digit.
ANY_MARKER = (
    MARKER + r"|(?i:^(n\.?a\.?|nan|inf|null|none|nil|unknown|anonymous|guest|missing|-(1|9{2,})(\.0+)?|[-?.])$)"
)
WHOLE = r"^-?(0|[1-9]\d*)(\.0+|,0)?$|^\d(\.\d+)?e\+\d+$|^\d\.\d+E\d+$"  # as pandas, R and Spark write them
# The apostrophe that keeps a spreadsheet from running @1, and the formula that keeps the zeros of 007.
GUARD = r"""^'('*[-+=@－＋＝＠](?s:.*))$|^="([^"]*)"$"""


def traits(values: pa.Array) -> dict[str, bool]:
    """Are some ids no whole numbers, and do some hold no digit?"""
    if cells.only_digits(values := cells.text(values)):
        return {"text": not cells.every(values.filter(pc.starts_with(values, "0")), WHOLE)}
    words = values.filter(cells.matches(values, r"^\D+$|^-\d"))
    return {"text": not cells.every(values, f"{WHOLE}|{ANY_MARKER}"), "words": not cells.every(words, ANY_MARKER)}


def read(values: pa.Array, known: set[str], declared: bool, missing: str | None) -> pa.Array:
    """`known` has the traits of the whole column. `missing` is --missing-ids, and "skip" gives nulls for them."""
    if not cells.only_digits(ids := cells.text(values) if pa.types.is_integer(values.type) else values):
        ids = _restored(values, known, declared)
        markers = MARKER if "words" in known or (declared and not pa.types.is_primitive(values.type)) else ANY_MARKER
        absent = cells.matches(ids, markers) if missing in ("refuse", "skip") else pc.equal(ids, "")
        if missing != "skip":
            skip = "; drop such rows with --missing-ids skip" if missing else ""
            cells.refuse(pc.equal(ids, ""), ids, f"is empty{skip}")
            cells.refuse(
                absent, ids, f"{{}} stands for a missing id{skip}, or keep it as an id with --missing-ids keep"
            )
        ids = pc.if_else(absent, None, ids)
    cells.refuse(pc.greater(pc.binary_length(ids), MAX_ID_BYTES), ids, f"{{}}... is longer than {MAX_ID_BYTES:,} bytes")
    return ids


def _restored(values: pa.Array, known: set[str], declared: bool) -> pa.Array:
    """The ids as they were before a tool made them floats or decimals, or guarded them against a spreadsheet."""
    if pa.types.is_floating(values.type):
        exact = 2.0 ** (np.finfo(values.type.to_pandas_dtype()).nmant + 1)
        cells.refuse(pc.greater(pc.abs(values), exact), values, "{} is a float too large to be exact; store it as text")
    ids = cells.text(values)
    if pa.types.is_decimal(values.type):
        return cells.rewrite(ids, r"\.0+$|^(0)E-\d+$", r"\1")
    if not declared and cells.some(ids, r"^['=]|E\+"):
        cause = "{} was rounded by a spreadsheet; export the column as text"
        cells.refuse(cells.matches(ids, r"^\d(\.\d+)?E\+[1-9]\d$"), ids, cause)
        ids = cells.text(cells.rewrite(ids, GUARD, r"\1\2"))
    if not declared and "text" not in known:
        floats = cells.matches(ids, r"^-?\d.*[.,+]")
        ids = pc.if_else(floats, _restored(cells.numbers(pc.if_else(floats, ids, None)), known, True), ids)
    return ids
