"""The query: all that a model knows of who is asking. Training, evaluation and serving all build it here."""

from typing import NamedTuple

from features.core.dataset import EVIDENCE, GOAL, NEGATIVE
from features.core.graph import Graph
from models.data.requests import NOTHING, NodeFacts, Profiles, Request
from models.data.view import EVENT_COLUMNS, ROLE, TIME
from models.framework import tf
from models.layers.edges import Edges

FEWEST_FRIENDS = 3  # with items of their own, for a stranger's friends to count: a list would read out one or two


class Query(NamedTuple):
    """`B` rows, each a user at a moment. A stranger is a row with no stored part.

    The graphs' owners are the rows. Whether an event was stored or came in the request makes no difference.
    """

    facts: NodeFacts
    history: Graph  # the distinct items with a goal or evidence and no later negative, most recent first
    latest: Graph  # the first entries of `history`, for models that read only so many
    disliked: Graph  # the items whose last goal or negative event is a negative, or a low rating
    friends: Graph  # the new ones first
    now: tf.Tensor  # [B] float32, seconds since the stored data ends
    log: Graph  # the latest events of every kind, most recent first; NOTHING unless the profiles have them

    @property
    def user(self) -> tf.Tensor:
        return self.facts.node


def build_query(stored: Profiles, request: Request, latest: int = 0) -> Query:
    """Join what is stored of each user with what their request adds.

    Args:
        latest: How many entries of each history `Query.latest` keeps.
    """
    user = tf.convert_to_tensor(request.user)
    items = _items(stored.history, request)
    negative = items.values[:, ROLE] == NEGATIVE
    history = items.where(~negative)
    friends = Edges.of(stored.friends, user)
    if request.friends:
        new = Edges.all(request.friends)
        new = new._replace(values=tf.tile(stored.new_link, [tf.size(new.owner), 1]))
        both = new.where(new.target != tf.gather(user, new.owner)).before(friends)
        friends = both.distinct(-both.positions())  # a link that is stored keeps its values
        active = friends.total(tf.sign(tf.gather(stored.history.count, friends.target)))
        friends = friends.where(tf.gather((user > 0) | (active >= FEWEST_FRIENDS), friends.owner))
    facts = NodeFacts(user, tf.cast(items.counts(), tf.float32), tf.gather(stored.statistics, user))
    now = tf.convert_to_tensor(request.now)
    newest, disliked = history.first(latest).graph(), items.where(negative).graph()
    return Query(facts, history.graph(), newest, disliked, friends.graph(), now, _log(stored.log, request))


def owned_cells(owned: Graph, request: Request, repeats: tf.Tensor | None = None) -> tf.Tensor:
    """`[E, 2]`: each row, with each item that its user has and so may not be offered.

    Args:
        owned: Each stored user's items, with their roles.
        repeats: `[B]`, the rows whose liked items may come back.
    """
    items = _items(owned, request)
    role = items.values[:, ROLE]
    liked = role == GOAL if repeats is None else (role == GOAL) & ~tf.gather(repeats, items.owner)
    return tf.gather(tf.stack([items.owner, items.target], 1), tf.where(liked | (role == NEGATIVE))[:, 0])


def take_rows(request: Request, rows: tf.Tensor, blank: tf.Tensor | None = None) -> Request:
    """Where `blank [B]` is true, a row keeps only its moment: it is a stranger who sends nothing."""
    user, lists = tf.gather(request.user, rows), [graph and Edges.of(graph, rows) for graph in request[2:]]
    if blank is not None:
        user, lists = tf.where(blank, 0, user), [each and each.where(~tf.gather(blank, each.owner)) for each in lists]
    return Request(user, tf.gather(request.now, rows), *(each and each.graph() for each in lists))


def without(query: Query, items: tf.Tensor, friends: tf.Tensor, latest: int) -> Query:
    """The query as if each row had no event on its `items [B, N]`, and did not follow its `friends [B, N]`."""

    def rest(graph: Graph, removed: tf.Tensor) -> Edges:
        edges = Edges.all(graph)
        return edges.where(tf.reduce_all(edges.target[:, None] != tf.gather(removed, edges.owner), 1))

    history = rest(query.history, items)
    count = query.facts.count - tf.cast(query.history.count - history.counts(), tf.float32)
    return query._replace(
        facts=query.facts._replace(count=count),
        history=history.graph(),
        latest=history.first(latest).graph(),
        friends=rest(query.friends, friends).graph(),
        log=query.log and rest(query.log, items).graph(),
    )


def _log(stored: Graph, request: Request) -> Graph:
    if not stored:
        return NOTHING
    events = Edges.of(stored, tf.convert_to_tensor(request.user))
    if (width := events.values.shape[1]) < len(EVENT_COLUMNS):  # see `View.log`: a goal, of type 0, that counts 1
        values = tf.pad(tf.pad(events.values, [[0, 0], [TIME + 1 - width, 1]]), [[0, 0], [0, 1]], constant_values=1)
        events = events._replace(values=values)
    return (Edges.all(request.events).before(events) if request.events else events).graph()


def _items(stored: Graph, request: Request) -> Edges:
    """Each row's distinct items, most recent first. The latest goal or negative event gives an item its role."""
    items = Edges.of(stored, tf.convert_to_tensor(request.user))
    if not request.events:
        return items
    new = Edges.all(request.events)
    shared = min(TIME + 1, items.values.shape[1])  # a request has no ratings
    both = new._replace(values=tf.pad(new.values[:, :shared], [[0, 0], [0, items.values.shape[1] - shared]])).before(
        items
    )
    undecided = tf.cast(both.values[:, ROLE] == EVIDENCE, tf.int32)
    return both.distinct(both.positions() + undecided * tf.size(undecided))
