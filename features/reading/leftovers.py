"""The columns that no usual name claims. Most are innocent, but dropping ratings, distrust or times is a misreading."""

import json
import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from features.core.errors import KithError
from features.reading import cells
from features.reading.kinds import Kind
from features.reading.layout import LARGEST_PLAIN_RATING
from features.reading.options import ReadOptions

SKIP = "_"
SAMPLE_ROWS = 1 << 16
LARGEST_STAR = 10
RECENT = 6e8, 2.6e9  # seconds: 1989 to 2052
DATE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d\d"
    r"|(\w+,? )?\d\d?[- ][a-z]{3,9}\.?[- ]\d\d|[a-z]{3,9}\.? \d\d?,? \d{4})"
)
COMPACT_DATES = 19_700_101, 20_991_231

# Words in a column's name. A verdict outweighs the others: `category_rating` is a rating.
VERDICTS = "rating ratings rated star stars score grade vote label liked like clicked thumbs feedback preference"
NO_RATING = (
    "weight count counts plays playcount listens clicks views visits purchases quantity qty amount price total"
    " duration category genre type kind group device platform channel version position rank page age gender"
    " year month day weekday hour is has"
)
NOTHING = "id ids idx index unnamed row number code key phone isbn ean upc release released birth dob signup"


def unread(
    names: Sequence[str],
    found: dict[str, int],
    sample: Callable[[int], pa.Array],
    where: str,
    kind: Kind,
    options: ReadOptions,
) -> dict[str, str]:
    """Refuse a leftover that looks like a column which is missing, or else name them all, as a table's metadata.

    `found` is what `kind.find` gave for `names`, and `sample` gives the first values of the column at a position.
    """
    left = [at for at, name in enumerate(names) if at not in found.values() and name != SKIP and _words(name)]
    missing = [column for column in LOOKS if column in kind.spellings and column not in found]
    for at in left if missing else ():
        words = _words(names[at])
        verdict, no_rating, nothing = (not words.isdisjoint(each.split()) for each in (VERDICTS, NO_RATING, NOTHING))
        if nothing and not (verdict and "id" not in words):
            continue
        values = sample(at)
        for column in missing:
            what, fits = LOOKS[column]
            if (column != "rating" or verdict or not no_rating) and fits(values, verdict or len(left) == 1):
                read = {position: name for name, position in found.items()}
                taken, skipped = (
                    ",".join((read | {at: name}).get(position, SKIP) for position in range(len(names)))
                    for name in (column, SKIP)
                )
                raise KithError(
                    f"{where}: the column {names[at][:40]!r} looks like {what}, under a name that Kith does not know; "
                    f"read it with {options.columns_option} {taken}, or skip it with {options.columns_option} {skipped}"
                )
    return {"ignored": json.dumps([names[at][:40] for at in left])}


def ignored(table: pa.Table) -> list[str]:
    """The columns of a table's source that were not read."""
    return json.loads((table.schema.metadata or {}).get(b"ignored", "[]"))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _distinct_numbers(values: pa.Array) -> np.ndarray:
    """None at all, unless the column is one of numbers."""
    try:
        return np.unique(cells.numbers(values).drop_null())
    except (cells.BadCell, pa.ArrowException):
        return np.zeros(0)


def _like_ratings(values: pa.Array, likely: bool) -> bool:
    """Stars give themselves away. Flags and percentages count only where the name, or being alone, makes it likely."""
    numbers = _distinct_numbers(values)
    if set(numbers) <= {1}:
        return False
    if likely:
        return abs(numbers).max() <= LARGEST_PLAIN_RATING
    return abs(numbers).max() <= LARGEST_STAR and not set(numbers) <= {0, 1}


def _like_signs(values: pa.Array, likely: bool) -> bool:
    """Ignoring positive weights loses detail; ignoring the others turns distrust into trust."""
    numbers = _distinct_numbers(values)
    return bool(len(numbers) and abs(numbers).max() <= LARGEST_STAR and numbers[0] < 0)


def _like_times(values: pa.Array, likely: bool) -> bool:
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return values.null_count < len(values)
    if len(numbers := _distinct_numbers(values)):
        spans = [COMPACT_DATES, *(np.multiply(RECENT, 1000**unit) for unit in range(4))]
        return any(low <= numbers[0] and numbers[-1] <= high for low, high in spans)
    return cells.is_text(values) and bool(pc.all(pc.match_substring_regex(cells.present(values), DATE)).as_py())


LOOKS: dict[str, tuple[str, Callable[[pa.Array, bool], bool]]] = {
    "rating": ("ratings", _like_ratings),
    "weight": ("trust and distrust", _like_signs),
    "timestamp": ("times", _like_times),
}
