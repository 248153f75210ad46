"""Items that were added since training. The model knows each by its stand-ins, the most alike of its own items."""

from collections.abc import Callable
from typing import Any

from models.catalogue.catalogue import STAND_INS
from models.framework import tf
from models.query import Query


def in_model_items(stand_ins: tf.Tensor, query: Query) -> Query:
    """An event on an added item counts as one on its first stand-in."""
    graphs = {name: graph for name in ("history", "latest", "disliked", "log") if (graph := getattr(query, name))}
    return query._replace(
        **{name: graph._replace(target=tf.gather(stand_ins, graph.target)[:, 0]) for name, graph in graphs.items()}
    )


def mean_scores(stand_ins: tf.Tensor, score: Callable[[tf.Tensor], Any], items: tf.Tensor) -> Any:
    """`score(items [B, N])` for any items of the catalogue. Only a column that holds an added item costs more."""
    standing, width = tf.gather(stand_ins, items), tf.shape(items)[1]
    columns = tf.cast(tf.where(tf.reduce_any(standing[..., 0] != items, 0))[:, 0], tf.int32)
    others = tf.gather(standing, columns, axis=1)[..., 1:]
    scored = score(tf.concat([standing[..., 0], *tf.unstack(others, STAND_INS - 1, 2)], 1))
    order = tf.tensor_scatter_nd_update(tf.range(width), columns[:, None], width + tf.range(tf.size(columns)))

    def averaged(scores: tf.Tensor) -> tf.Tensor:
        first = scores[:, :width]
        rest = tf.reshape(scores[:, width:], [tf.shape(items)[0], STAND_INS - 1, tf.size(columns)])
        means = (tf.gather(first, columns, axis=1) + tf.reduce_sum(rest, 1)) / STAND_INS
        return tf.gather(tf.concat([first, means], 1), order, axis=1)

    return tf.nest.map_structure(averaged, scored)
