"""What is asked of a model, and what it has stored of each user. `models.query` joins the two into a query."""

from typing import Any, NamedTuple

import numpy as np

from features.core.dataset import TRAIN
from features.core.graph import Graph
from features.core.limits import MAX_LIST
from models.data.view import EVENT_COLUMNS, HISTORY_COLUMNS, LINK_COLUMNS, View
from models.tracing import as_tensors

NOTHING: Any = ()  # in place of a table that does not apply. Unlike None, it passes through `tf.data` and `tf.nest`.


class NodeFacts(NamedTuple):
    """What describes `N` users or items."""

    node: Any  # [N] int32; 0 for one that is unknown
    count: Any  # [N] float32, its distinct items or users, negatives included
    statistics: Any  # [N, S]; see `Task.statistics`


class Profiles(NamedTuple):
    """What a view holds of each user."""

    history: Graph  # distinct items, most recent first, with the `HISTORY_COLUMNS`
    friends: Graph  # with the `LINK_COLUMNS`
    new_link: Any  # [1, X], the values that a link from a request gets: those of a typical stored link
    statistics: Any  # [U, S], how the user rates; S is 0 unless ratings are predicted
    log: Graph = NOTHING  # their latest events, as `View.log` gives them, for a model that reads them


class Request(NamedTuple):
    """`B` users, each at one moment, with what they have done since the stored data ends."""

    user: Any  # [B] int32; 0 for a stranger
    now: Any  # [B] float32, seconds since the stored data ends
    events: Graph = NOTHING  # each row's new events, most recent first, with the `EVENT_COLUMNS`
    friends: Graph = NOTHING  # whom each row has followed since; no values

    @classmethod
    def of(cls, users: np.ndarray) -> Request:
        """Stored users, with nothing new."""
        return cls(users.astype(np.int32), np.zeros(len(users), np.float32))

    def with_events(self) -> Request:
        """The same request, with empty lists of events if it has none."""
        nobody, values = np.zeros(0, np.int32), np.zeros((0, len(EVENT_COLUMNS)))
        return self._replace(events=self.events or Graph.of(len(self.user), nobody, nobody, values))


class UserTables(NamedTuple):
    """What a list needs of each stored user."""

    profiles: Profiles
    owned: Graph  # the items that they have, with their roles. It may know of later events than `profiles`.


class Reading(NamedTuple):
    """How much of a stored user a model reads."""

    history_columns: int = len(HISTORY_COLUMNS)
    log_length: int = 0  # of their latest events, `Query.log` holds this many


def user_tables(view: View, owned: Graph | None, reading: Reading) -> UserTables:
    """Without `owned`, the users have just what the view holds, which their histories say."""
    log = as_tensors(view.log(reading.log_length).for_lookups()) if reading.log_length else NOTHING
    stored = profiles(view, view.roles, columns=reading.history_columns)
    stored = as_tensors(
        stored._replace(history=stored.history.for_lookups(), friends=stored.friends.for_lookups(), log=log)
    )
    return UserTables(stored, stored.history if owned is None else as_tensors(owned.for_lookups()))


def profiles(
    view: View, roles: np.ndarray, statistics: np.ndarray | None = None, columns: int = len(HISTORY_COLUMNS)
) -> Profiles:
    """The users of `view`, with the items that `roles [R]` does not mark ABSENT."""
    friends = view.friends()
    links = friends.values[: friends.count.sum()]
    typical = np.zeros((1, links.shape[1]), np.float32)
    typical[0, : len(LINK_COLUMNS)] = 1, 1, 1, 0
    if len(links):
        typical[0] = np.median(links[:: len(links) // 10_000 + 1], 0)
    if statistics is None:
        statistics = np.zeros((view.problem.users, 0), np.float32)
    return Profiles(view.user_history(roles, columns), friends, typical, statistics)


def moments(view: View, targets: np.ndarray, exact: bool = False) -> tuple[Request, np.ndarray]:
    """The requests that came just before the events `targets`, which lie after `view`; and each target's request.

    A request holds the user's events that the view lacks and that stand before its targets in the log. Unless
    `exact`, a user makes a request only after 0, 1, 2, 4, 8, ... of those, so a heavy user's cost stays near linear.
    """
    events, user = view.dataset.events, view.dataset.events.user[targets]
    later = np.flatnonzero(~view.events & (events.split <= events.split[targets].max(initial=TRAIN)))
    first = np.searchsorted(events.user[later], user)
    earlier = np.searchsorted(later, targets) - first
    known = earlier if exact else (2.0 ** (np.frexp(earlier)[1] - 1)).astype(np.int64)  # a power of two, or 0

    order = np.argsort(targets)
    _, leader, request = np.unique((user * np.int64(len(later) + 1) + known)[order], True, True)
    leader = order[leader]
    count = np.minimum(known[leader], MAX_LIST)
    owner = np.repeat(np.arange(len(leader)), count)
    sent = later[(first[leader] + known[leader] - 1 + np.cumsum(count) - count)[owner] - np.arange(len(owner))]
    now = np.nan_to_num(events.timestamp[targets[leader]] - view.end).astype(np.float32)
    asked = Request(user[leader], now, Graph.of(len(leader), owner, events.item[sent], view.event_values(sent)))
    return asked, request[np.argsort(order)].astype(np.int32)
