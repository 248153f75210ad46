"""The groups of signals beside the collaborative filters. To add one, write a `Signal` and put it in this list."""

from models.kith.ranking.signal import Signal
from models.kith.ranking.signals.counts import Counts
from models.kith.ranking.signals.event_types import EventTypes
from models.kith.ranking.signals.habits import Habits
from models.kith.ranking.signals.item_neighbours import ItemNeighbours
from models.kith.ranking.signals.numbers import Numbers
from models.kith.ranking.signals.places import Nearness
from models.kith.ranking.signals.sequence import Sequence
from models.kith.ranking.signals.tags import Tags
from models.kith.ranking.signals.trends import Trends

SIGNALS: tuple[type[Signal], ...] = (
    ItemNeighbours,
    Sequence,
    Trends,
    Habits,
    EventTypes,
    Counts,
    Tags,
    Numbers,
    Nearness,
)
