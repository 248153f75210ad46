"""`feed`: a list for anyone, given what they have just done. `recommend` and `recommend_new` are the same path."""

from typing import NamedTuple

from models.catalogue.conditions import PADDING, Shelves, read_conditions
from models.catalogue.shelf import Tests
from models.catalogue.variety import choices, varied_order
from models.data.requests import Request
from models.data.view import COUNT, EVENT_COLUMNS, ROLE, TIME, TYPE
from models.framework import tf
from models.layers.checks import require
from models.layers.chunks import in_chunks
from models.layers.edges import Edges
from models.related.similar import tastes_of
from models.scoring.scorer import Conditions, Scored
from models.tracing import traced
from serving.signatures.served import Served


class Rows(NamedTuple):
    """Requests in the model's own numbers. The lists are padded with 0."""

    user: tf.Tensor  # [B]
    now: tf.Tensor  # [B], seconds since the stored data ends
    items: tf.Tensor  # [B, H], oldest first
    types: tf.Tensor  # [B, H]
    times: tf.Tensor  # [B, H], seconds since the stored data ends
    friends: tf.Tensor  # [B, F]
    k: tf.Tensor
    excluded: tf.Tensor
    repeats: tf.Tensor
    diversity: tf.Tensor
    shelves: Shelves


_NUMBERS, _LISTS = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, None], tf.int32)
SPECS = Rows._make(_NUMBERS if name in ("user", "k") else _LISTS for name in Rows._fields)._replace(
    now=tf.TensorSpec([None], tf.float32),
    times=tf.TensorSpec([None, None], tf.float32),
    repeats=tf.TensorSpec([None], tf.bool),
    diversity=tf.TensorSpec([None], tf.float32),
    shelves=Shelves(*[_LISTS] * len(Shelves._fields)),
)


class Feed:
    def __init__(self, served: Served) -> None:
        self._served, self._types = served, served.problem.dataset.event_types
        self.lists = traced(self._all_lists).get_concrete_function(SPECS)

    def feed(self, **fields: tf.Tensor) -> dict[str, tf.Tensor]:
        rows = self.rows(**fields)
        return self._answer(rows) | {"known_user": rows.user > 0}

    def rows(
        self,
        user: tf.Tensor,
        history: tf.Tensor,
        times: tf.Tensor,
        events: tf.Tensor,
        friends: tf.Tensor,
        now: tf.Tensor,
        k: tf.Tensor,
        exclude: tf.Tensor,
        where: tf.Tensor,
        repeats: tf.Tensor,
        diversity: tf.Tensor,
    ) -> Rows:
        """A negative time, or an empty type, is one that was not given."""
        end, width = tf.constant(self._served.view.end, tf.float64), tf.shape(history)[1]
        times = tf.pad(times, [[0, 0], [0, width - tf.shape(times)[1]]], constant_values=-1)
        given = (times >= 0) & (history != "")
        now = tf.where(now >= 0, now, tf.maximum(tf.reduce_max(tf.where(given, times, end), 1), end))
        return self._plain(user, history, friends, k, exclude)._replace(
            now=tf.cast(now - end, tf.float32),
            types=self._type_numbers(tf.pad(events, [[0, 0], [0, width - tf.shape(events)[1]]], constant_values="")),
            times=tf.cast(tf.where(given, times, now[:, None]) - end, tf.float32),
            repeats=repeats,
            diversity=diversity,
            shelves=read_conditions(self._served.catalogue.columns, self._served.word_codes, where),
        )

    def recommend(self, user: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor) -> dict[str, tf.Tensor]:
        rows = self._plain(user, exclude[:, :0], exclude[:, :0], k, exclude)
        return self._answer(rows) | {"known_user": rows.user > 0}

    def recommend_new(
        self, history: tf.Tensor, friends: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        return self._answer(self._plain(tf.fill(tf.shape(k), ""), history, friends, k, exclude))

    def _plain(self, user: tf.Tensor, history: tf.Tensor, friends: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor) -> Rows:
        """Requests whose other fields have their defaults."""
        served, items = self._served, self._served.items(history)
        now, types, times = tf.zeros_like(k, tf.float32), tf.zeros_like(items), tf.zeros_like(items, tf.float32)
        asked = served.users(user), now, items, types, times, served.users(friends)
        return Rows(*asked, k, served.items(exclude), k < 0, now, Shelves(*[items[:, :0]] * len(Shelves._fields)))

    def _type_numbers(self, events: tf.Tensor) -> tf.Tensor:
        """The first type is the first goal."""
        names = self._types.names
        matches = tf.strings.lower(tf.strings.strip(events), "utf-8")[..., None] == names
        unknown = ~tf.reduce_any(matches, -1) & (events != "")
        known = f"the model knows {', '.join(names)}" if any(names) else "the data has no event types"
        message = "`events` has the unknown type", tf.boolean_mask(events, unknown)[:1], f"; {known}"
        with tf.control_dependencies([require(~unknown, *message)]):
            return tf.reduce_sum(tf.cast(matches, tf.int32) * tf.range(len(names)), -1)

    def _answer(self, rows: Rows) -> dict[str, tf.Tensor]:
        return self._served.outputs(self.lists(rows))

    def _all_lists(self, rows: Rows) -> Scored:
        served, width = self._served, tf.maximum(tf.reduce_max(rows.k), 0)

        def chunk(*columns: tf.Tensor) -> Scored:
            rows, catalogue = tf.nest.pack_sequence_as(SPECS, columns), served.catalogue
            tests = Tests(catalogue.columns, rows.shelves, catalogue.users)
            wanted = choices(rows.k, rows.diversity)
            shelved = tf.reduce_any(rows.shelves.kind != PADDING, 1)
            conditions = Conditions(rows.k, rows.excluded, rows.repeats, tests, shelved, wanted)
            found = served.scorer.candidates_for(served.frozen, self.request(rows), conditions)
            found = found.best(tf.maximum(tf.reduce_max(wanted), tf.maximum(width, 1)))
            tastes = tastes_of(served.likeness, found.items)
            return found.take(varied_order(*found[:2], width, rows.k, rows.diversity, catalogue.kinds, tastes))

        return in_chunks(chunk, served.scorer.lists_at_once, *tf.nest.flatten(rows)).cut(rows.k)

    def request(self, rows: Rows) -> Request:
        """Ids that the model does not know are left out."""
        roles = tf.gather(self._types.roles.astype("float32"), rows.types)
        columns = {ROLE: roles, TIME: rows.times, TYPE: tf.cast(rows.types, tf.float32), COUNT: tf.ones_like(roles)}
        events = Edges.from_padded(rows.items[:, ::-1], tf.stack([columns[n] for n in EVENT_COLUMNS], 2)[:, ::-1])
        friends = Edges.from_padded(rows.friends, tf.zeros_like(rows.friends, tf.float32)[..., None])
        return Request(rows.user, rows.now, events.graph(), friends.graph())
