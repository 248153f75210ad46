"""Ids: undoing what tools do to them, and telling them from the markers for a missing one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.core.limits import MAX_ID_BYTES
from features.reading import cells

MARKER = (
    r"^(\\N|NULL|null|None|NaN|nan|#?N/A|n/a|<NA>|undefined|\((null|none|not set)\)|\[deleted\]|#(REF|VALUE|NULL)!"
    r"|__HIVE_DEFAULT_PARTITION__|0{8}-[-0]{27})$"
)
# These may be someone's name, so they are markers only among ids that all hold a digit.
WORD_MARKER = r"(?i:^(na|nan|null|none|nil|unknown|anonymous|guest|missing|-(1|9{2,})(\.0+)?|[-?.])$)"
WHOLE = r"^-?(0|[1-9]\d*)(\.0+)?$|^\d(\.\d+)?e\+\d+$"
# The apostrophe that keeps a spreadsheet from running @1, and the formula that keeps the zeros of 007.
GUARD = r"""^'('*[-+=@－＋＝＠](?s:.*))$|^="([^"]*)"$"""


def traits(values: pa.Array) -> set[str]:
    written = cells.distinct(values)
    written = written.filter(pc.invert(pc.match_substring_regex(written, f"{MARKER}|{WORD_MARKER}")))
    found = {"text": not cells.every(written, WHOLE), "words": cells.some(written, r"^\D+$|^-\d")}
    return {trait for trait, holds in found.items() if holds}


def read(values: pa.Array, known: set[str], declared: bool, missing: str | None) -> pa.Array:
    """`known` has the traits of the whole column. `missing` is --missing-ids, and "skip" gives nulls for them."""
    ids, verbatim = _text(values), declared and not pa.types.is_primitive(values.type)
    if not declared and cells.some(ids, r"^['=]|E\+"):
        cause = "{} was rounded by a spreadsheet; export the column as text"
        cells.refuse(pc.match_substring_regex(ids, r"^\d(\.\d+)?E\+[1-9]\d$"), ids, cause)
        ids = pc.utf8_trim_whitespace(pc.replace_substring_regex(ids, GUARD, r"\1\2"))
    markers = MARKER if verbatim or "words" in known else f"{MARKER}|{WORD_MARKER}"
    absent = pc.match_substring_regex(ids, f"^$|{markers}" if missing in ("refuse", "skip") else "^$")
    if missing != "skip":
        advice = "; drop such rows with --missing-ids skip" if missing else ""
        cells.refuse(pc.equal(ids, ""), ids, f"is empty{advice}")
        cells.refuse(absent, ids, f"{{}} stands for a missing id{advice}, or keep it as an id with --missing-ids keep")
    ids = pc.if_else(absent, None, ids)
    if pa.types.is_decimal(values.type):
        ids = pc.replace_substring_regex(ids, r"\.0+$|^(0)E-\d+$", r"\1")
    elif not declared and "text" not in known and cells.some(ids, r"[.+]"):  # whole numbers, written as floats
        floats = pc.match_substring_regex(ids, r"^-?\d.*[.+]")
        ids = pc.if_else(floats, _text(cells.numbers(pc.if_else(floats, ids, None))), ids)
    cells.refuse(pc.greater(pc.binary_length(ids), MAX_ID_BYTES), ids, f"{{}}... is longer than {MAX_ID_BYTES:,} bytes")
    return ids


def _text(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        exact = 2.0 ** (np.finfo(values.type.to_pandas_dtype()).nmant + 1)
        cells.refuse(pc.greater(pc.abs(values), exact), values, "{} is a float too large to be exact; store it as text")
    return cells.text(values)
