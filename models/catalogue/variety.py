"""`diversity`: filling a list one place at a time, with the item that best joins relevance and novelty."""

from models.data.neighbours import Neighbours
from models.framework import tf
from models.layers import top_k

FEWEST_CHOICES, CHOICES_A_PLACE = 100, 5
REPEATED = 0.25  # what is left of a kind's novelty each time the list gains it
LEAST_RELEVANCE = 0.01  # its weight at a diversity of 1, where it breaks ties


def choices(k: tf.Tensor, diversity: tf.Tensor) -> tf.Tensor:
    """`[B]`: of its best items, how many each list chooses from."""
    return tf.where(diversity > 0, tf.maximum(CHOICES_A_PLACE * k, FEWEST_CHOICES), k)


def varied_order(
    items: tf.Tensor,
    scores: tf.Tensor,
    width: tf.Tensor,
    k: tf.Tensor,
    diversity: tf.Tensor,
    kinds: Neighbours,
    tastes: tf.Tensor,
) -> tf.Tensor:
    """`[B, width]`: positions in `items [B, N]`, which are best first and padded with 0.

    Relevance runs from 0 for the best choice to -1 for the last. Novelty runs from 1 to 0: it is the share of the
    item's `kinds` that the list lacks or, for an item with none, 1 minus its highest cosine with a listed item in
    `tastes [B, N, d]`.
    """
    places = tf.range(tf.shape(items)[1])
    real = (items > 0) & (places < choices(k, diversity)[:, None])
    best = scores[:, :1]
    gaps = tf.where(real, best - scores, 0.0)
    relevance = -tf.math.divide_no_nan(gaps, tf.reduce_max(gaps, 1, keepdims=True))
    worth = tf.where(real, relevance * tf.maximum(1 - diversity, LEAST_RELEVANCE)[:, None], top_k.BARRED)
    names, shares = tf.gather(kinds.nodes, items), tf.square(tf.gather(kinds.weights, items))
    by_taste = tf.cast(names[..., 0] == 0, tf.float32)

    def step(place: tf.Tensor, order: tf.Tensor, worth: tf.Tensor, shares: tf.Tensor, closest: tf.Tensor) -> tuple:
        novelty = tf.reduce_sum(shares, 2) + by_taste * (1 - closest)
        chosen = tf.argmax(worth + diversity[:, None] * novelty, 1, tf.int32)
        its_names, its_taste = (tf.gather(table, chosen, batch_dims=1) for table in (names, tastes))
        met = tf.reduce_any(names[..., None] == its_names[:, None, None], 3)
        return (
            place + 1,
            tf.where(places == place, chosen[:, None], order),
            tf.where(places == chosen[:, None], 4 * top_k.BARRED, worth),
            tf.where(met, shares * REPEATED, shares),
            tf.maximum(closest, tf.linalg.matvec(tastes, its_taste)),
        )

    steps = tf.where(tf.reduce_any(diversity > 0), tf.reduce_max(k), 0)
    state = 0, places + tf.zeros_like(items), worth, shares, tf.zeros_like(worth)
    shapes = tuple(tf.TensorShape([None] * rank) for rank in (0, 2, 2, 3, 2))
    return tf.while_loop(lambda place, *_: place < steps, step, state, shapes)[1][:, :width]
