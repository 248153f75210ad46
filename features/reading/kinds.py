"""The kinds of file, and the names that their columns go by."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

IDS = ("user", "item", "friend")

# A column's usual names, in the form that `plain` gives. Those after a / count only where no other does.
USER = "user u uid customer member reviewer visitor account client person"
ITEM = "item i iid product movie film artist book song track business article game sku asin isbn"
RATING = "rating ratings ratingvalue userrating movierating bookrating stars star starrating score overall rate"
TIMESTAMP = (
    "timestamp timestamps timestampms time ts date datetime unixtime created createdat creationdate ratedat"
    " eventtime eventdate eventtimestamp ratingdate reviewdate unixreviewtime since / reviewtime dt"
)
EVENT = (
    "eventtype eventtypeid eventname action actiontype behavior behaviour behaviortype behaviourtype interactiontype"
)
TRUSTOR = "user u uid trustor truster source src from fromuser fromnode sourceuser follower user1 usera node1 id1"
TRUSTEE = "friend trustee target dst to touser tonode targetuser followee followed user2 userb node2 id2"


@dataclass(frozen=True)
class Kind:
    name: str
    required: tuple[str, ...]
    spellings: Mapping[str, str]  # every column that is read, with its usual names
    positions: tuple[str, ...]  # the order of the columns where there is no header
    learned: bool = False  # models learn from it, so a doubtful id would pass unseen; in a batch job it is unknown

    @property
    def frame(self) -> str:
        """What messages call a frame of this kind, in place of a path."""
        return f"the {self.name} frame"

    def knows(self, name: str) -> bool:
        return any(self.fit(column, name) for column in self.spellings)

    def is_header(self, names: Sequence[str]) -> bool:
        return all(any(self.fit(column, name) for name in names) for column in self.required)

    def fit(self, column: str, name: str) -> int:
        """How well `name` fits: the column's own name beats `movie_id`, which beats `movie`, which beats `id`."""
        name = plain(name)
        stem = name.removesuffix("id") if column in IDS else name
        usual, _, weak = self.spellings.get(column, "").partition("/")
        if plain(column) in (name, stem):
            return 4
        return 2 if name in usual.split() else 1 if name in weak.split() else 3 if stem in usual.split() else 0


def plain(name: str) -> str:
    """`User ID`, `user_id:token` and `userId (text)` are all `userid`."""
    return re.sub(r":(token|float)\w*\s*$|\(.*\)|[\W_]", "", name[:100].casefold())


INTERACTIONS = Kind(
    "interactions",
    ("user", "item"),
    {"user": USER, "item": ITEM, "rating": RATING, "timestamp": TIMESTAMP, "split": "", "event": EVENT}
    | {"count": "counts plays playcount listens listencount quantity qty"}
    | {"liked": "like isliked islike thumbsup thumbup", "disliked": "dislike isdisliked isdislike thumbsdown"},
    ("user", "item", "rating", "timestamp"),
    learned=True,
)
TRUST = Kind(
    "trust",
    ("user", "friend"),
    {"user": TRUSTOR, "friend": f"{TRUSTEE} / trusted trustedid following followingid", "timestamp": TIMESTAMP}
    # A signed network's sign is read as a weight, so that distrust never passes for trust.
    | {"weight": "trust trustvalue truststatement strength value sign rating score"}
    | {"trusts": "trusted istrusted istrust isfriend isfollowing", "blocked": "block isblocked distrust distrusted"},
    ("user", "friend", "weight", "timestamp"),
    learned=True,
)
PAIRS = Kind("pairs", ("user", "item"), {"user": USER, "item": ITEM}, INTERACTIONS.positions)
USERS = Kind("users", ("user",), {"user": f"{USER} users / id"}, ("user",))
NAMED = {"item": f"{ITEM} items / id", "name": "title itemname productname"}
CATALOGUE = Kind("catalogue", ("item",), NAMED, ("item", "name"))
ITEMS = Kind("items", ("item",), NAMED | {"latitude": "lat", "longitude": "lon lng"}, ("item", "name"), learned=True)
ANSWERS = {"score": "prediction predicted pred est estimate", "rank": "position"}
SCORES = Kind("scores", ("user", "item"), {**PAIRS.spellings, **ANSWERS}, ("user", "item", "score"))
