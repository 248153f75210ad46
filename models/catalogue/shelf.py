"""Which items meet the conditions of a batch of requests."""

from models.catalogue.columns import CODES, ColumnIndex
from models.catalogue.conditions import COMPARED, PADDING, UNEQUAL, Shelves
from models.framework import tf
from models.layers import top_k
from models.layers.graphs import run_positions
from models.layers.reach import padded_rows
from models.retrieval.pools import leading

NARROW = 1 << 14  # the items of a test that so few pass are ordered by popularity for each request
POPULAR, DEEPEST = 768, 8192  # about so many popular items should pass, among at most so many that are first tried


class Tests:
    """A row's conditions of one kind on one column make one test, whose cost does not depend on their number.

    Args:
        users: `[I]`, how many had an event on each of the model's own items.
    """

    def __init__(self, index: ColumnIndex, shelves: Shelves, users: tf.Tensor) -> None:
        self._index, self.users, self._size = index, users, tf.shape(shelves.kind)[0]
        cells = tf.where(shelves.kind != PADDING)
        kind, column, start, end = (tf.cast(tf.gather_nd(part, cells), tf.int64) for part in shelves)
        self._columns = tf.maximum(tf.size(index.names, tf.int64), 1)
        tests, test = tf.unique((cells[:, 0] * self._columns + column) * 4 + kind, tf.int64)
        self._row, self._column = tf.cast(tests // 4 // self._columns, tf.int32), tests // 4 % self._columns
        self._wanted = tests % 4 != UNEQUAL  # whether an item passes by standing in one of the test's runs
        # Comparisons narrow one run. Equalities have a run for each distinct value.
        keys = test * CODES + tf.where((kind == COMPARED) | (start == end), tf.zeros_like(start), end)
        runs = tf.sort(tf.unique(keys).y)
        run, count = tf.searchsorted(runs, keys), tf.size(runs)
        self._start, end = (
            tf.math.unsorted_segment_max(start, run, count),
            tf.math.unsorted_segment_min(end, run, count),
        )
        self._length, self._test = tf.maximum(end - self._start, 0), runs // CODES
        self._entries = tf.math.unsorted_segment_sum(self._length, self._test, tf.size(tests))

    def failures(self, items: int) -> tf.Tensor:
        """`[B, items]`: above 0 for each item that fails. With no condition at all there is one row."""
        found = tf.raw_ops.RaggedBincount(
            splits=tf.pad(tf.cumsum(self._entries), [[1, 0]]),
            values=tf.gather(self._index.items, run_positions(self._start, self._length)[1]),
            size=items,
            weights=tf.zeros([0]),
            binary_output=True,
        )
        failed = tf.abs(found - tf.cast(self._wanted, tf.float32)[:, None])
        rows = tf.where(tf.size(self._row) > 0, self._size, 1)
        return tf.ensure_shape(tf.math.unsorted_segment_sum(failed, self._row, rows), [None, items])

    def fail(self, rows: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """`[E]`: whether each of `items [E]` fails a test of its row. It costs these items, and not the columns."""
        index, first = self._index, tf.searchsorted(self._row, tf.range(self._size + 1))
        asked, test = run_positions(tf.gather(first, rows), tf.gather(first[1:] - first[:-1], rows))
        first_cell = self._column * (tf.size(index.cell_starts, tf.int64) - 1) // self._columns
        cell = tf.gather(first_cell, test) + tf.cast(tf.gather(items, asked), tf.int64)
        start = tf.gather(index.cell_starts, cell)
        check, entries = run_positions(start, tf.gather(index.cell_starts, cell + 1) - start)
        # A test's runs do not overlap. So an entry stands in one if an odd number of their bounds is at or before it.
        bounds = tf.stack([tf.sign(self._length) * self._start, self._length], 1)
        bounds = tf.reshape(self._test[:, None] * CODES + tf.cumsum(bounds, 1), [-1])
        place = tf.cast(tf.gather(test, check), tf.int64) * CODES + tf.cast(tf.gather(index.places, entries), tf.int64)
        inside = tf.bitwise.bitwise_and(tf.searchsorted(bounds, place, "right"), 1)
        failed = (tf.math.unsorted_segment_sum(inside, check, tf.size(test)) > 0) != tf.gather(self._wanted, test)
        return tf.math.unsorted_segment_sum(tf.cast(failed, tf.int32), asked, tf.size(rows)) > 0

    def narrowest(self) -> tuple[tf.Tensor, tf.Tensor]:
        """For each row, the most items that can pass `[B]`; and if those are few, the items `[B, N]`, padded with 0."""
        entries = tf.where(self._wanted, self._entries, CODES // 4) * CODES + tf.range(tf.size(self._row, tf.int64))
        least = tf.math.unsorted_segment_min(entries, self._row, self._size)
        most, row = tf.cast(least // CODES, tf.int32), tf.gather(self._row, self._test)
        chosen = (tf.gather(least % CODES, row) == self._test) & (tf.gather(most, row) <= NARROW)
        run, places = run_positions(self._start, self._length * tf.cast(chosen, tf.int64))
        return most, padded_rows(self._size, tf.gather(row, run), tf.gather(self._index.items, places))


class Popular:
    """The most popular items that may pass each row's tests: those of a narrow test, or else those of the catalogue.

    Attributes:
        first_depth, last_depth: `[B]`, how many to try at first, and how many there are.
    """

    def __init__(self, order: tf.Tensor, size: tf.Tensor, tests: Tests | None) -> None:
        self._order, self._tests, listed = order, tests, tf.fill([size], tf.size(order))
        self.first_depth, self.last_depth = 0 * listed, listed
        if tests:
            most, items = tests.narrowest()
            self._narrow, self._items = most <= NARROW, tf.where(items < tf.size(order), items, 0)
            self._users = tf.gather(tests.users, self._items)
            wide = tf.cast(tf.minimum(POPULAR * (listed / tf.maximum(most, 1)), DEEPEST), tf.int32)
            self.first_depth, self.last_depth = (
                tf.where(self._narrow, POPULAR, wide),
                tf.where(self._narrow, most, listed),
            )

    def items(self, depth: tf.Tensor) -> list[tf.Tensor]:
        """Lists `[B, N]` that hold each row's first `depth [B]`."""
        if not self._tests:
            return [leading(self._order, depth)]
        own = tf.where(self._narrow, depth, 0)
        best, _ = top_k.ordered(self._items, self._users, tf.minimum(tf.reduce_max(own), tf.shape(self._items)[1]))
        return [leading(self._order, depth - own), top_k.first(best, own)]
