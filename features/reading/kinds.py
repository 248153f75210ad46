"""The kinds of file, and the names that their columns go by."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from features.core.errors import KithError

# A column's usual names, in the form that `plain` gives. Each may also end in "id".
USER = "user u uid customer member reviewer visitor account client person"
ITEM = "item i iid product movie film artist book song track business article game sku asin isbn"
RATING = "rating ratings ratingvalue userrating movierating bookrating stars star starrating score overall rate"
TIMESTAMP = (
    "timestamp timestamps timestampms time ts date datetime unixtime created createdat creationdate ratedat"
    " eventtime eventdate eventtimestamp ratingdate reviewdate reviewtime unixreviewtime since"
)
EVENT = "event eventtype eventname action actiontype behavior behaviour behaviortype behaviourtype interactiontype"
COUNT = "count counts plays playcount listens listencount quantity qty"
OTHER = ":"  # starts the name of a column that is kept as it is
TRUSTOR = "user u uid trustor truster source src from fromuser fromnode sourceuser follower user1 usera node1 id1"
TRUSTEE = (
    "friend trustee trusted target dst to touser tonode targetuser followee followed following user2 userb node2 id2"
)


@dataclass(frozen=True)
class Kind:
    name: str
    required: tuple[str, ...]
    spellings: Mapping[str, str]  # every column that is read, with its usual names
    positions: tuple[str, ...]  # the order of the columns where there is no header
    keeps_others: bool = False

    @property
    def frame(self) -> str:
        """What messages call a frame of this kind, in place of a path."""
        return f"the {self.name} frame"

    def knows(self, name: str) -> bool:
        return any(self._fit(column, name) for column in self.spellings)

    def is_header(self, names: Sequence[str]) -> bool:
        return all(any(self._fit(column, name) for name in names) for column in self.required)

    def find(self, names: Sequence[str], extra: Sequence[str], where: str, option: str) -> dict[str, int]:
        """The position among `names` of each column that is there."""
        found = {}
        listed = ", ".join(repr(name[:40]) for name in names[:20])
        advice = f"name the columns in order with {option}, such as {option} {','.join(self.positions[:3])}"
        for column in dict.fromkeys((*self.spellings, *extra)):
            fits = [
                self._fit(column, name) if column in self.spellings else plain(name) == plain(column) for name in names
            ]
            best = [position for position, fit in enumerate(fits) if fit and fit == max(fits)]
            if len(best) > 1:
                rivals = " and ".join(repr(names[position]) for position in best)
                raise KithError(f"{where}: {rivals} could each be the {column} column; {advice}")
            if best:
                found[column] = best[0]
            elif column in self.required or column in extra:
                raise KithError(f"{where}: no {column} column among {listed}; {advice}")
        if "score" in self.spellings and not found.keys() & {"score", "rank"}:
            raise KithError(f"{where}: no score or rank column among {listed}; {advice}")
        for at, name in enumerate(names if self.keeps_others else ()):
            if at not in found.values() and plain(name):
                found[OTHER + name] = at
        return found

    def _fit(self, column: str, name: str) -> int:
        """How well `name` fits: the column's own name beats `movie_id`, which beats `movie`, which beats `id`."""
        name = plain(name)
        stem = name if column in ("event", "count") else name.removesuffix("id")
        spellings = self.spellings[column].split()
        if column in (name, stem):
            return 4
        if name in spellings:
            return 1 if name == "id" else 2
        return 3 if stem in spellings else 0


def plain(name: str) -> str:
    """`User ID`, `user_id:token` and `userId (text)` are all `userid`."""
    return re.sub(r":(token|float)\w*\s*$|\(.*\)|[\W_]", "", name.casefold())


INTERACTIONS = Kind(
    "interactions",
    ("user", "item"),
    {"user": USER, "item": ITEM, "rating": RATING, "timestamp": TIMESTAMP, "split": "split"}
    | {"event": EVENT, "count": COUNT, "liked": "liked like isliked"},
    ("user", "item", "rating", "timestamp"),
)
TRUST = Kind(
    "trust",
    ("user", "friend"),
    {
        "user": TRUSTOR,
        "friend": TRUSTEE,
        # A signed network's sign is read as a weight, so that distrust never passes for trust.
        "weight": "weight trust trustvalue truststatement strength value sign rating score",
        "timestamp": TIMESTAMP,
    },
    ("user", "friend", "weight", "timestamp"),
)
PAIRS = Kind("pairs", ("user", "item"), {"user": USER, "item": ITEM}, INTERACTIONS.positions)
USERS = Kind("users", ("user",), {"user": f"{USER} users id"}, ("user",))
CATALOGUE = Kind(
    "catalogue", ("item",), {"item": f"{ITEM} items id", "name": "name title itemname productname"}, ("item", "name")
)
ITEMS = Kind(
    "items",
    ("item",),
    {**CATALOGUE.spellings, "latitude": "latitude lat", "longitude": "longitude lon lng"},
    ("item", "name"),
    keeps_others=True,
)
SCORES = Kind(
    "scores",
    ("user", "item"),
    {"user": USER, "item": ITEM, "score": "score prediction predicted pred est estimate", "rank": "rank position"},
    ("user", "item", "score"),
)
