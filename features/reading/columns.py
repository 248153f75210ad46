"""Which column is which. Most of the others are innocent, but dropping ratings, times or dislikes is a misreading."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from features.core.errors import KithError
from features.core.limits import MAX_COLUMNS
from features.reading import cells
from features.reading.kinds import ITEMS, SCORES, TRUST, Kind, plain
from features.reading.options import ReadOptions

EVENTS = {"event", "liked", "disliked"}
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
# What most values must be where only its position says what a column is. An id holds no space.
SMALL = r"^[-+]?(\d?\d?|100)([.,]\d*|e[-+]0\d)*$"
EXPECTED = {"rating": SMALL, "weight": SMALL, "timestamp": r".{9}|\d\D.*\D\d|^(19|20)\d{6}$", "name": ""}
# Words in a column's name. A verdict outweighs the others: `category_rating` is a rating.
VERDICTS = r"\b(rat(ings?|ed)|stars?|score|grade|vote|label|liked?|clicked|thumbs|feedback|preference)\b"
NO_RATING = (
    r"\b(weight|(count|play|listen|click|view|visit|purchase)s?|quantity|qty|amount|price|total|duration|category|has|is"
    r"|genre|type|kind|group|device|platform|channel|version|position|rank|page|age|gender|year|month|(week)?day|hour)\b"
)
NOTHING = r"\b(ids?|idx|index|row|number|code|key|phone|isbn|ean|upc|released?|birth|dob|signup|mutual|reciprocal)\b"
# A row means something else where a column is named for an undoing and is set, is named for a doing and is false,
# or is named for a state and holds an undoing or another type of event.
UNDOING = (
    r"(dislike|hate|skip|hid(e|den)|delete|remove|return|refund|cancel|block|ban|mute|reject|revoke|distrust"
    r"|un(follow|friend|like|subscribe))([lpn]?e?d)?|negative|pending"
)
DOING = "liked?|click(ed)?|purchased|bought|converted|positive|recommend(ed)?|up|accepted|approved|confirmed|active"
STATE = "type|kind|status|state|action|event|activity|interaction|relation(ship)?|reaction|sentiment|thumbs?|outcome"
ACTS = r"foe|enemy|requested|declined|(thumbs?.?)?down|(page.?)?view|pv|impression|click|like|fav|purchase|buy|.*cart"
TURNS = {  # such a name, with any such value
    rf"\b({UNDOING}|not interested|spam|test|holdout)\b": r"(?i)^(true|t|yes|y|1|1\.0|\d{4}-\d\d-.*|\d{9,})$",
    rf"\b({DOING}|interested|valid|train)$": r"(?i)^(false|f|no|n|0|0\.0)$",
    rf"\b({STATE}|response|link|edge)\b|{VERDICTS}": f"(?i)^({UNDOING}|{ACTS})$",
}


def shape(values: pa.Array) -> str:
    written = cells.distinct(values[: 1 << 16])
    found = next((name for name, pattern in SHAPES.items() if cells.every(written, pattern)), "other")
    return "other" if not len(written) or (found == "fractions" and not cells.some(written, r"\.\d\d+[1-9]")) else found


class Columns:
    """The columns of a raw block under their final names: the option's, the header's or their positions'."""

    def __init__(self, raw: cells.Raw, folders: dict[str, str], kind: Kind, options: ReadOptions) -> None:
        self.where, self.kind, self.options, self.headless = raw.where, kind, options, not raw.names
        own, named = len(raw.columns), [name.removesuffix("...") for name in options.columns or ()]
        folders = {key: value for key, value in folders.items() if key not in raw.names}
        if own > MAX_COLUMNS:
            raise KithError(f"{raw.where}: more than {MAX_COLUMNS:,} columns")
        if named and len(named) not in (own, own + len(folders)):
            raise KithError(f"{raw.where}: {own} columns, but {options.columns_option} names {len(named)}")
        self.values = raw.columns + [pa.repeat(value, len(raw.lines)) for value in folders.values()]
        self.names = named + [*(raw.names or [*kind.positions, *"_" * own])[:own], *folders][len(named) :]
        self._join_times()
        self.found: dict[str, int] = {}  # the position of each column that is read
        faults = [self._find(column, own) for column in dict.fromkeys((*kind.spellings, *options.extra))]
        if kind == SCORES and not self.found.keys() & {"score", "rank"}:
            faults.append("no score or rank column")
        if any(faults):
            raise self._refusal(next(filter(None, faults)), {} if self.headless else self.found)
        unnamed = r"[\W_]*$|Unnamed: \d+$|__index_level_\d+__$"  # skipped, or a frame's index
        left = [at for at, name in enumerate(self.names) if at not in self.found.values()]
        self.unread = [at for at in left if not re.match(unnamed, self.names[at])]
        if kind == ITEMS and len(set(names := [self.names[at] for at in self.unread])) < len(names):
            raise KithError(f"{raw.where}: two columns are called {max(names, key=names.count)!r}; rename one")

    def _join_times(self) -> None:
        """A `date` and a `time` that holds the clock are one timestamp. So are `year`, `month` and `day`, if alone."""
        at = {plain(name): position for position, name in enumerate(self.names) if "timestamp" in self.kind.spellings}
        if at.keys() >= {"date", "time"} and cells.every(cells.distinct(self.values[at["time"]]), r"^\d\d?:\d\d"):
            pieces, gap = ["date", "time"], " "
        elif at.keys() >= {"year", "month", "day"} and not any(self.kind.fit("timestamp", name) for name in at):
            pieces, gap = ["year", "month", "day"], "-"
        else:
            return
        values = [cells.present(self.values[at[name]]) for name in pieces]
        joined = pc.binary_join_element_wise(*values, gap)
        self.values[at[pieces[0]]] = pc.coalesce(joined, values[0]) if "date" in pieces else joined
        for name in pieces:
            self.names[at[name]] = "date" if name == pieces[0] else "_"

    def _find(self, column: str, own: int) -> str:
        """Note the column's position, and return any fault. Those after the first `own` are folders, and count last."""
        free = [at for at in range(len(self.names)) if at not in self.found.values() or column in self.options.extra]
        fits = {at: (at < own, fit) for at in free if (fit := self.kind.fit(column, self.names[at]))}
        if not (best := [at for at in fits if fits[at] == max(fits.values())]):
            listed = ", ".join(repr(name[:40]) for name in self.names[:20])
            return f"no {column} column among {listed}" if column in (*self.kind.required, *self.options.extra) else ""
        if column in EVENTS and (others := EVENTS & self.found.keys()):
            best.insert(0, self.found[column := others.pop()])
        self.found[column] = best[0]
        rivals = " and ".join(repr(self.names[at][:40]) for at in best[:5])
        return f"{rivals} could each be the {column} column" if best[1:] else ""

    def check_positions(self) -> None:
        """Refuse values that do not fit the name which the option, or the lack of a header, gave them."""
        guessed = self.headless and not self.options.columns
        if guessed and ("_" in self.names or self.kind == SCORES):
            raise self._refusal("there is no header, and the columns may be in any order", {})
        for name, at in self.found.items() if guessed or self.options.columns else ():
            if name in self.kind.required and (looks := shape(self.values[at])) in ("dates", "fractions"):
                raise self._refusal(f"column {at + 1} holds {looks}, and only a header can make those the {name}", {})
            if not guessed or self.names[at] not in self.kind.positions:
                continue
            fits = cells.matches(cells.present(self.values[at][:200]), EXPECTED.get(name, r"^\S*$"))
            if fits.false_count and (name == "timestamp" or fits.false_count >= fits.true_count):
                raise self._refusal(f"there is no header, and column {at + 1} may be the {name} or something else", {})

    def check_unread(self, first: bool) -> None:
        """Refuse an unread column that changes what a row means or, in the `first` block, looks like a missing one."""
        for at in self.unread if "timestamp" in self.kind.spellings else ():
            words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", self.names[at][:100]).casefold().strip()
            if re.search(NOTHING, words) and not (re.search(VERDICTS, words) and "id" not in words.split()):
                continue
            if column := self._turning(words, self.values[at]) or (first and self._missing(words, self.values[at])):
                what = f"{column}s" if column in (*FITS, "split") else "it changes what a row means"
                taken = self.found.keys() & (EVENTS if column in EVENTS else {column})
                dated = column == "event" and shape(self.values[at]) in ("dates", "epochs")
                read = f"read it with {self._option(self.found | {column: at})}"
                advice = f"{'remove the rows that should not count' if taken or dated else read}, or skip it with "
                cause = f"the column {self.names[at][:40]!r} looks like {what}; {advice}{self._option(self.found)}"
                raise KithError(f"{self.where}: {cause}")

    def _turning(self, words: str, values: pa.Array) -> str:
        for column, (name, value) in zip(("blocked", "trusts", "trusts"), TURNS.items(), strict=True):
            if re.search(name, words) and cells.some(cells.distinct(values), value):
                return column if self.kind == TRUST else "event"
        return ""

    def _missing(self, words: str, values: pa.Array) -> str:
        """Stars give themselves away. Flags and percentages count only by their name, or as the one other column."""
        looks, values, verdict = shape(values), cells.distinct(values), re.search(VERDICTS, words)
        alone, column = len(self.unread) == 1, {"dates": "timestamp", "epochs": "timestamp"}.get(looks, "")
        stars = looks == "stars" or (looks == "fractions" and not cells.some(values, r"^-?\d\d"))
        if self.kind == TRUST:  # ignoring positive weights loses detail; ignoring the others turns distrust into trust
            flagged = looks == "flags" and (alone or re.search("trust|follow|friend", words))
            column = "weight" if stars and cells.some(values, "^-") else "trusts" if flagged else column
        elif stars or (looks in ("flags", "percentages") and (verdict or alone)):
            column = "liked" if cells.some(values, "^[a-zA-Z]") else "rating"
            column = column if verdict or not re.search(NO_RATING, words) else ""
        elif looks == "splits":
            column = "split"
        return "" if self.found.keys() & ({*EVENTS, "rating"} if column == "liked" else {column}) else column

    def _refusal(self, cause: str, kept: dict[str, int]) -> KithError:
        """Suggest the option that keeps some columns, and gives each other name to a column whose values fit."""
        shapes, found = list(map(shape, self.values)), dict(kept)
        for name in (name for name in self.kind.positions if name in self.kind.spellings and name not in found):
            free = [at for at in range(len(shapes)) if at not in found.values()]
            likely_ids = sorted(free, key=lambda at: shapes[at] in ("dates", "epochs", "fractions", "splits"))
            fitting = [at for at in free if shapes[at] in FITS[name].split()] if name in FITS else likely_ids
            found |= {name: fitting[0]} if fitting else {}
        return KithError(f"{self.where}: {cause}; name the columns in order, such as {self._option(found)}")

    def order(self, found: dict[str, int]) -> list[str]:
        named = {at: name for name, at in found.items()}
        return [named.get(at, "_") for at in range(len(self.names))]

    def _option(self, found: dict[str, int]) -> str:
        return f"{self.options.columns_option} {','.join(self.order(found))}"
