"""Which column is which. Most of the others are innocent, but dropping ratings, times or dislikes is a misreading."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from features.core.errors import KithError
from features.reading import cells
from features.reading.kinds import ITEMS, SCORES, TRUST, Kind, plain
from features.reading.options import ReadOptions

UNNAMED = r"[\W_]*$|Unnamed: \d+$|__index_level_\d+__$"
EVENTS = ("event", "liked", "disliked")
# What a column looks like if all its values match. The first that fits counts.
SHAPES = {
    "ones": r"(?i)^(1(\.0+)?|true)$",
    "flags": r"(?i)^([01](\.0+)?|true|false|t|f|yes|no|y|n)$",
    "stars": r"^[-+]?(\d|10)([.,]\d\d?0*)?$",
    "percentages": r"^[-+]?(\d\d?|100)([.,]\d\d?0*)?$",
    "fractions": r"^[-+]?\d{1,3}(\.\d*)?$",
    "epochs": r"^([6-9]\d{8}|1\d{9}|2[0-5]\d{8})(\d{3}){0,3}(\.\d+)?$|^(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?$",
    "dates": r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d\d"
    r"|(\w+,? )?\d\d?[- /][a-z]{3,9}\.?[- /]\d\d|(\w+ )?[a-z]{3,9}\.? \d\d?,? (\d\S* \S+ )?\d{4})",
    "splits": f"(?i)^({'|'.join(cells.SPLIT_NAMES)})$",
}
FITS = {"rating": "stars percentages flags ones", "weight": "stars flags ones", "timestamp": "dates epochs"}
# Words in a column's name. A verdict outweighs the others: `category_rating` is a rating.
VERDICTS = r"\b(rat(ings?|ed)|stars?|score|grade|vote|label|liked?|clicked|thumbs|feedback|preference)\b"
NO_RATING = (
    r"\b(weight|(count|play|listen|click|view|visit|purchase)s?|quantity|qty|amount|price|total|duration|category|has|is"
    r"|genre|type|kind|group|device|platform|channel|version|position|rank|page|age|gender|year|month|(week)?day|hour)\b"
)
NOTHING = r"\b(ids?|idx|index|row|number|code|key|phone|isbn|ean|upc|released?|birth|dob|signup|mutual|reciprocal)\b"
# A row means something else where a column is named for an undoing and is true, is named for a doing and is false,
# or is named for a state and holds an undoing or another type of event.
UNDOING = (
    r"(dislike|hate|skip|hid(e|den)|delete|remove|return|refund|cancel|block|ban|mute|reject|revoke|distrust"
    r"|un(follow|friend|like|subscribe))([lpn]?e?d)?"
)
DOING = (
    r"\b(liked?|click(ed)?|purchased|bought|converted|positive|recommend(ed)?|up"
    r"|accepted|approved|confirmed|active|train)$"
)
STATE = r"\b(type|kind|status|state|action|event|activity|interaction|relation(ship)?|reaction|sentiment|thumbs?)\b"
STATES = (
    rf"^({UNDOING}|foe|enemy|pending|requested|declined|negative|(thumbs?.?)?down"
    r"|(page.?)?view|pv|impression|click|like|fav|purchase|buy|(add.?to.?)?cart)$"
)


def shape(values: pa.Array) -> str:
    written = cells.distinct(values[: 1 << 16])
    found = next((name for name, pattern in SHAPES.items() if cells.every(written, pattern)), "other")
    return "other" if not len(written) or (found == "fractions" and not cells.some(written, r"\.\d\d+[1-9]")) else found


def suggest(kind: Kind, columns: Sequence[pa.Array], options: ReadOptions, found: dict[str, int]) -> str:
    """The option that keeps the columns which are `found`, and gives each other name to a column whose values fit."""
    shapes, found = list(map(shape, columns)), dict(found)
    for name in (name for name in kind.positions if name in kind.spellings and name not in found):
        free = [at for at in range(len(shapes)) if at not in found.values()]
        fitting = [at for at in free if shapes[at] in FITS.get(name, "").split()]
        if name not in FITS:
            fitting = sorted(free, key=lambda at: shapes[at] in ("dates", "epochs", "fractions", "splits"))
        found |= {name: fitting[0]} if fitting else {}
    return _option(found, len(shapes), options)


def _option(found: dict[str, int], width: int, options: ReadOptions) -> str:
    named = {at: name for name, at in found.items()}
    return f"{options.columns_option} {','.join(named.get(at, '_') for at in range(width))}"


def join_clock(raw: cells.Raw) -> cells.Raw:
    """A `date` column and a `time` column that holds the clock are one timestamp."""
    at = {plain(name): position for position, name in enumerate(raw.names)}
    if not at.keys() >= {"date", "time"} or not cells.every(cells.distinct(raw.columns[at["time"]]), r"^\d\d?:\d\d"):
        return raw
    names, columns = list(raw.names), list(raw.columns)
    date, clock = (cells.present(columns[at[name]]) for name in ("date", "time"))
    columns[at["date"]], names[at["time"]] = pc.coalesce(pc.binary_join_element_wise(date, clock, " "), date), "_"
    return replace(raw, names=names, columns=columns)


def find(raw: cells.Raw, own: int, kind: Kind, options: ReadOptions) -> dict[str, int]:
    """The position of each column that is there. Those after the first `own` come from folders, and count last."""
    found: dict[str, int] = {}
    faults, listed = [], ", ".join(repr(name[:40]) for name in raw.names[:20])
    for column in dict.fromkeys((*kind.spellings, *options.extra)):
        free = [at for at in range(len(raw.names)) if at not in found.values() or column in options.extra]
        fits = {at: (at < own, fit) for at in free if (fit := kind.fit(column, raw.names[at]))}
        best = [at for at in fits if fits[at] == max(fits.values())]
        if best and column in EVENTS and found.keys() & EVENTS:
            column = next(name for name in EVENTS if name in found)
            best.insert(0, found[column])
        if len(best) > 1:
            faults.append(
                f"{' and '.join(repr(raw.names[at][:40]) for at in best[:5])} could each be the {column} column"
            )
        if best:
            found[column] = best[0]
        elif column in (*kind.required, *options.extra):
            faults.append(f"no {column} column among {listed}")
    if kind == SCORES and not found.keys() & {"score", "rank"}:
        faults.append(f"no score or rank column among {listed}")
    if faults:
        advice = suggest(kind, raw.columns, options, found)
        raise KithError(f"{raw.where}: {faults[0]}; name the columns in order, such as {advice}")
    if kind == ITEMS and len(set(names := [raw.names[at] for at in unread(raw, found)])) < len(names):
        raise KithError(f"{raw.where}: two columns are called {max(names, key=names.count)!r}; rename one")
    return found


def unread(raw: cells.Raw, found: dict[str, int]) -> list[int]:
    """The other columns, without those that are skipped and a frame's unnamed index."""
    return [at for at, name in enumerate(raw.names) if at not in found.values() and not re.match(UNNAMED, name)]


def check(raw: cells.Raw, found: dict[str, int], kind: Kind, options: ReadOptions, first: bool) -> None:
    """Refuse names that do not fit the values, and an unread column that looks needed. Shapes count if `first`."""
    for name in kind.required if first and options.columns else ():
        if (looks := shape(raw.columns[found[name]])) in ("dates", "fractions"):
            advice = f"try {suggest(kind, raw.columns, options, {})} or, if they are ids, name them in a header"
            raise KithError(f"{raw.where}: column {found[name] + 1} holds {looks}, not the {name}; {advice}")
    for at in (left := unread(raw, found) if "timestamp" in kind.spellings else []):
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", raw.names[at][:100]).casefold().strip()
        if re.search(NOTHING, words) and not (re.search(VERDICTS, words) and "id" not in words.split()):
            continue
        if column := _turns(words, raw.columns[at], kind):
            what = "it changes what a row means"
        else:
            column, what = _missing(words, raw.columns[at], kind, len(left) == 1) if first else ("", "")
            column = "" if column in found or (column == "liked" and found.keys() & {*EVENTS, "rating"}) else column
        if column:
            taken, skipped = (_option(each, len(raw.names), options) for each in (found | {column: at}, found))
            busy = found.keys() & (EVENTS if column in EVENTS else {column})
            remedy = "remove the rows that should not count" if busy else f"read it with {taken}"
            name = raw.names[at][:40]
            raise KithError(f"{raw.where}: the column {name!r} looks like {what}; {remedy}, or skip it with {skipped}")


def _turns(words: str, values: pa.Array, kind: Kind) -> str:
    """What to read a column as, if it turns the meaning of any of these rows."""
    true_or_when = r"(?i)^(true|t|yes|y|1|1\.0|\d{4}-\d\d-.*|\d{9,})$"
    if re.search(rf"\b({UNDOING}|negative|not interested|pending|spam|test|holdout)\b", words) and cells.some(
        cells.distinct(values), true_or_when
    ):
        return "blocked" if kind == TRUST else "event"
    undone = re.search(DOING, words) and shape(values) == "flags"
    if undone or (re.search(f"{STATE}|{VERDICTS}", words) and cells.some(cells.distinct(values), f"(?i){STATES}")):
        return "trusts" if kind == TRUST else "event"
    return ""


def _missing(words: str, values: pa.Array, kind: Kind, alone: bool) -> tuple[str, str]:
    """Stars give themselves away. Flags and percentages count only where the name, or being alone, makes it likely."""
    looks, verdict, unknown = shape(values), re.search(VERDICTS, words), "under a name that Kith does not know"
    if looks in ("dates", "epochs"):
        return "timestamp", f"times, {unknown}"
    if kind == TRUST:  # ignoring positive weights loses detail; ignoring the others turns distrust into trust
        signed = looks in ("stars", "fractions") and cells.some(cells.distinct(values), r"^-\d(\.|$)")
        flagged = looks == "flags" and (alone or re.search("trust|follow|friend", words))
        return "weight" if signed else "trusts" if flagged else "", f"trust and distrust, {unknown}"
    if looks == "splits":
        return "split", f"splits, {unknown}"
    stars = looks == "stars" or (looks == "fractions" and not cells.some(cells.distinct(values), r"^-?\d\d"))
    rates = stars or (looks in ("flags", "percentages") and (verdict or alone))
    column = "liked" if looks == "flags" and cells.some(cells.distinct(values), "[a-zA-Z]") else "rating"
    return column if rates and (verdict or not re.search(NO_RATING, words)) else "", f"ratings, {unknown}"
