"""`reasons`: the feed, with a reason for each item."""

from models.framework import tf
from models.layers.chunks import in_chunks
from models.scoring.reasons import Reasons, find_reasons
from serving.signatures.feed import Feed, Rows
from serving.signatures.served import Served

ITEMS_AT_ONCE = 10  # each asks the model up to seven times


class FeedWithReasons:
    def __init__(self, served: Served, feed: Feed) -> None:
        self._served, self._feed = served, feed

    def reasons(self, **fields: tf.Tensor) -> dict[str, tf.Tensor]:
        served, rows = self._served, self._feed.rows(**fields)
        listed = self._feed.lists(rows)
        cells = tf.where(listed.items > 0)

        def chunk(row: tf.Tensor, items: tf.Tensor) -> Reasons:
            asked: Rows = tf.nest.map_structure(lambda column: tf.gather(column, row), rows)
            return find_reasons(
                served.scorer, served.frozen, served.reasons, served.catalogue, self._feed.request(asked), items
            )

        # An empty batch has no row to read, and `in_chunks` asks about row 0.
        rows = tf.nest.map_structure(lambda column: tf.pad(column, [[0, 1], *[[0, 0]] * (column.shape.rank - 1)]), rows)
        found = in_chunks(chunk, ITEMS_AT_ONCE, cells[:, 0], tf.gather_nd(listed.items, cells))
        places = tf.scatter_nd(cells, tf.range(tf.shape(cells)[0]) + 1, tf.shape(listed.items, tf.int64))
        kind, items, friends = (
            tf.gather(tf.concat([tf.zeros([1, *column.shape[1:]], column.dtype), column], 0), places)
            for column in found
        )
        return served.outputs(listed) | {
            "known_user": rows.user[:-1] > 0,
            "reason": kind,
            "because_items": served.item_ids(items),
            "because_friends": served.user_ids(friends),
        }
