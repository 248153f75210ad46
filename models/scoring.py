"""Scores and lists from encoded nodes, in bounded memory. Evaluation and the exported signatures both use these."""

from collections.abc import Callable
from typing import Any

from models.framework import tf
from models.layers import top_k
from models.recommender import Recommender, Tables
from models.tracing import traced

CELLS_AT_ONCE = 3 << 19  # users times catalogue: 6 MiB of scores, which stay in a CPU's cache


def in_chunks(function: Callable[..., Any], size: int | tf.Tensor, *inputs: tf.Tensor) -> Any:
    """Apply `function` to `size` rows of `inputs` at a time, and join its outputs. An empty batch is one chunk."""
    chunks = tf.maximum((tf.shape(inputs[0])[0] + size - 1) // size, 1)
    size = tf.convert_to_tensor(size)
    body = traced(lambda start, size, *whole: function(*(rows[start : start + size] for rows in whole)))
    concrete = body.get_concrete_function(size, size, *inputs)
    shape = concrete.structured_outputs
    empty = [
        tf.TensorArray(output.dtype, chunks, infer_shape=False, element_shape=[None, *output.shape[1:]])
        for output in tf.nest.flatten(shape)
    ]

    def step(chunk: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple[tf.Tensor, list[tf.TensorArray]]:
        outputs = tf.nest.flatten(concrete(chunk * size, size, *inputs))
        return chunk + 1, [array.write(chunk, output) for array, output in zip(arrays, outputs, strict=True)]

    _, arrays = tf.while_loop(lambda chunk, _: chunk < chunks, step, (0, empty), parallel_iterations=2)
    return tf.nest.pack_sequence_as(shape, [array.concat() for array in arrays])


def score_rows(model: Recommender, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """`users [B]` with their own `items [B, N]`."""
    size = tf.clip_by_value(model.pairs_at_once // tf.maximum(tf.shape(items)[1], 1), 1, model.users_at_once)
    return in_chunks(lambda users, items: model.forward(nodes, users, items).score, size, users, items)


def score_pairs(rows: Callable[..., tf.Tensor], width: int, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """`users [B]` with `items [B]`, through a `score_rows`. Up to `width` pairs of one user share a row."""
    if width == 1:
        return rows(users, items[:, None])[:, 0]
    order = tf.argsort(users, stable=True)
    by_user = tf.gather(users, order)
    column = (tf.range(tf.size(users)) - tf.searchsorted(by_user, by_user)) % width
    cells = tf.stack([tf.cumsum(tf.cast(column == 0, tf.int32)) - 1, column], 1)
    row_users = tf.gather(by_user, tf.where(column == 0)[:, 0])
    shape = [tf.size(row_users), tf.maximum(tf.reduce_max(column), 0) + 1]
    scores = rows(row_users, tf.scatter_nd(cells, tf.gather(items, order), shape))
    return tf.gather(tf.gather_nd(scores, cells), tf.math.invert_permutation(order))


def recommend(
    model: Recommender,
    nodes: Tables,
    users: tf.Tensor,
    k: tf.Tensor,
    unlisted: tf.Tensor,
    barred: tf.Tensor,
    also: tf.Tensor | None = None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each user's candidates and their exact scores, unordered: at least `k [B]` of them, where so many are allowed.

    `unlisted` is added to every user's retrieval scores; `barred [E, 2]` names single cells. The items of
    `also [B, N]` follow the candidates, allowed or not.
    """
    count = tf.maximum(2 * k, min(model.settings.candidates, model.problem.items)) if model.pairwise else k

    def select(scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        offsets = tf.pad(unlisted, [[0, scores.shape[1] - unlisted.shape[0]]], constant_values=top_k.BARRED)
        items, best = top_k.best_items(tf.nn.bias_add(scores, offsets), barred, tf.maximum(tf.reduce_max(count), 1))
        items = tf.where(tf.range(tf.shape(items)[1]) < count[:, None], items, 0)
        if also is None:
            return items, best
        return tf.concat([items, also], 1), tf.concat([best, top_k.take(scores, also)], 1)

    return model.shortlist(nodes, users, select)


def lists_at_once(model: Recommender) -> int:
    by_pairs = model.pairs_at_once // model.settings.candidates if model.pairwise else model.users_at_once
    return max(1, min(max(CELLS_AT_ONCE // model.problem.items, 32), by_pairs, model.users_at_once))
