"""Picking a query's candidates from a model's sources."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from models.catalogue.shelf import Popular, Tests
from models.data.sizes import is_scanned
from models.framework import tf
from models.layers import top_k
from models.layers.reach import key_pairs, padded_rows, pair_keys
from models.retrieval.pools import EVERYTHING, Among, Source

FEWEST_PROPOSED, PROPOSED_A_PLACE = 96, 1.5  # by each retriever of a source, and for each candidate that it must give
FIRST_DEPTH, DEEPER = 128, 8  # the popular items in every pool; and how many times as many follow if too few qualify


class Allowed(NamedTuple):
    """What the lists of `Q` queries may hold."""

    known: int  # the model's own items. Those that were added since training follow them.
    unlisted: tf.Tensor  # [C], `BARRED` for an item that no list may hold, else 0
    order: Any  # [I], see `listing_order`
    barred: tf.Tensor  # [E, 2], single queries' items that their lists may not hold
    tests: Tests | None = None  # the queries' conditions

    def among(self, items: tf.Tensor, end: tf.Tensor | int) -> tuple[tf.Tensor, tf.Tensor]:
        """The row and the item of the distinct `items [Q, N]` below `end` that are allowed."""
        barred, asked = pair_keys(self.barred[:, 0], self.barred[:, 1]), tf.range(tf.shape(items)[0])[:, None]
        keys, numbers = tf.unique(tf.concat([barred, pair_keys(asked, items)], 0))
        rows, items = key_pairs(keys[tf.maximum(tf.reduce_max(numbers[: tf.size(barred)]), -1) + 1 :])
        kept = (tf.gather(self.unlisted, items) == 0) & (items < end)
        kept = tf.where(kept if self.tests is None else kept & ~self.tests.fail(rows, items))[:, 0]
        return tf.gather(rows, kept), tf.gather(items, kept)


def pick_candidates(sources: Sequence[Source], count: tf.Tensor, allowed: Allowed, fewest: Any = None) -> tf.Tensor:
    """`[Q, N]` distinct items of the model's own, padded with 0.

    Each source in turn adds its best items that are not yet taken, up to its share of `count [Q]`. A query gets
    `fewest [Q]` items, by default `count`, wherever so many are allowed.
    """
    shares = [tf.cast(tf.math.ceil(tf.cast(count, tf.float32) * source.share), tf.int32) for source in sources]
    if is_scanned(allowed.known):
        return _picked([source.score(EVERYTHING) for source in sources], shares, *_marked(allowed))
    proposed = [items for source, share in zip(sources, shares, strict=True) for items in source.propose(_more(share))]
    fewest = count if fewest is None else tf.where(count < allowed.known, fewest, count)  # the model may ask for all
    pool = Among(with_popular(tf.concat(proposed, 1), allowed, fewest, allowed.known))
    padding = tf.where(pool.items > 0, 0.0, top_k.BARRED)
    return top_k.take(
        pool.items, _picked([source.score(pool) for source in sources], shares, padding, allowed.barred[:0])
    )


def added_candidates(source: Source, stand_ins: tf.Tensor, count: tf.Tensor, allowed: Allowed) -> tf.Tensor:
    """`[Q, N]`: each query's best `count [Q]` added items, by the score of their first stand-ins. 0 is padding."""
    size, end = tf.size(count), tf.shape(stand_ins)[0]

    def best() -> tf.Tensor:
        items = padded_rows(size, *allowed.among(tf.tile(tf.range(allowed.known, end)[None], [size, 1]), end))
        standing = tf.gather(stand_ins, items)[..., 0]
        scanned = is_scanned(allowed.known)
        rough = top_k.take(source.score(EVERYTHING), standing) if scanned else source.score(Among(standing))
        return top_k.first(top_k.ordered(items, rough, tf.minimum(tf.reduce_max(count), tf.shape(items)[1]))[0], count)

    return tf.cond(end > allowed.known, best, lambda: count[:, None][:, :0])


def _more(share: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.cast(tf.cast(share, tf.float32) * PROPOSED_A_PLACE, tf.int32), FEWEST_PROPOSED)


def _marked(allowed: Allowed) -> tuple[tf.Tensor, tf.Tensor]:
    """`[Q or 1, I]`, `BARRED` or less for an item that is unlisted or fails; and the barred cells among those."""
    known, unlisted = allowed.known, allowed.unlisted[None, : allowed.known]
    if allowed.tests is not None:
        unlisted += top_k.BARRED * allowed.tests.failures(known)
    return tf.ensure_shape(unlisted, [None, known]), tf.gather(
        allowed.barred, tf.where(allowed.barred[:, 1] < known)[:, 0]
    )


def _picked(scores: list[tf.Tensor], shares: list[tf.Tensor], unlisted: tf.Tensor, barred: tf.Tensor) -> tf.Tensor:
    """Columns of the pool. Its column 0 is padding."""
    columns = []
    for own, wanted in zip(scores, shares, strict=True):
        beyond = own.shape[1] - unlisted.shape[1] if own.shape[1] and unlisted.shape[1] else 0
        marks = tf.pad(unlisted, [[0, 0], [0, beyond]], constant_values=top_k.BARRED) if beyond else unlisted
        best, _ = top_k.best_items(top_k.without_cells(own + marks, barred), tf.maximum(tf.reduce_max(wanted), 1))
        columns.append(top_k.first(best, wanted))
        barred = tf.concat([barred, top_k.cells(columns[-1])], 0)
    return tf.concat(columns, 1)


def with_popular(proposed: tf.Tensor, allowed: Allowed, fewest: tf.Tensor, end: tf.Tensor | int) -> tf.Tensor:
    """The allowed proposals below `end`, and the most popular of the allowed items. Column 0 is padding.

    A query that has too few goes deeper into the popular items, so it costs the catalogue only if little qualifies.
    """
    size = tf.size(fewest)
    popular = Popular(allowed.order, size, allowed.tests)

    def step(depth: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, ...]:
        rows, items = allowed.among(tf.concat([proposed, *popular.items(depth)], 1), end)
        ends = tf.searchsorted(rows, tf.range(size + 1))
        short = (ends[1:] - ends[:-1] < fewest) & (depth < popular.last_depth)
        return tf.where(short, depth * DEEPER, depth), tf.reduce_any(short), rows, items

    start = tf.maximum(popular.first_depth, FIRST_DEPTH + fewest), tf.constant(True), fewest[:0], fewest[:0]
    shapes = tuple(tf.TensorShape(shape) for shape in ([None], [], [None], [None]))
    *_, rows, items = tf.while_loop(lambda depth, again, *_: again, step, start, shapes)
    return padded_rows(size, rows, items)
