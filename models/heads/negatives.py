"""Negative sampling inside the compiled step. It has no loop, so it ends even for a user who has every item."""

from typing import Any, NamedTuple

import numpy as np

from features.core.graph import Graph
from models.framework import tf
from models.layers.graphs import MASKED
from models.layers.noise import Noise

BITS = 32


class Pool(NamedTuple):
    """Items that a whole batch shares as negatives."""

    items: tf.Tensor  # [P]
    # [B, P]: the log of how many catalogue items each one stands for; MASKED where the user has it
    log_weights: tf.Tensor

    def draw(self, logits: tf.Tensor | float, count: int, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
        """Draw from the softmax of `logits` over the catalogue, one item from each of `count` parts of the pool.

        Returns items and weights, `[B, count]`. A row's weights sum to 1, or to 0 if no negative exists.
        """
        logits = tf.reshape(tf.stop_gradient(logits) + self.log_weights, [self.log_weights.shape[0], count, -1])
        slot = tf.argmax(logits + noise.gumbel(logits.shape), 2, tf.int32) + tf.range(count) * logits.shape[2]
        mass = tf.reduce_logsumexp(logits, 2)
        real = mass > MASKED / 2
        return tf.where(real, tf.gather(self.items, slot), 0), tf.where(real, tf.nn.softmax(mass), 0.0)


class Proposal(NamedTuple):
    """The distribution that a pool is drawn from. Each array is `[I]`."""

    chance: Any
    order: Any  # a shuffle of the items
    cumulative: Any  # the running sum of the chances, in that order


def proposal(popularity: np.ndarray) -> Proposal:
    """Each liked item's chance of a draw. Popular items matter most, so they are favoured."""
    chance = np.sqrt(popularity.astype(np.float64))
    chance /= max(chance.sum(), 1.0)
    order = np.random.default_rng(0).permutation(len(chance)).astype(np.int32)
    return Proposal(chance.astype(np.float32), order, np.cumsum(chance[order]).astype(np.float32))


class Sample(NamedTuple):
    """One step's pool, before it is fitted to particular queries."""

    items: tf.Tensor  # [P]
    log_weights: tf.Tensor  # [P]
    owned: tf.Tensor  # [Q, P / BITS], one bit for each query and slot

    def pool(self, rows: tf.Tensor, targets: tf.Tensor) -> Pool:
        """The pool of the queries `rows [B]`, without what they have or their own `targets [B, 1]`."""
        shifted = tf.bitwise.right_shift(tf.gather(self.owned, rows)[..., None], tf.range(BITS))
        has = tf.reshape(tf.bitwise.bitwise_and(shifted, 1) > 0, [-1, self.items.shape[0]])
        return Pool(self.items, tf.where(has | (targets == self.items), MASKED, self.log_weights))


def sample_negatives(proposal: Proposal, known: Graph, size: int, noise: Noise) -> Sample:
    catalogue, slots = proposal.chance.shape[0], tf.range(size)
    # Slot s draws the point s + jitter. Counting the points below each item's end spares XLA its quadratic search.
    ends, jitter = proposal.cumulative * size, noise.uniform([size])
    last = tf.minimum(tf.cast(ends, tf.int32), size - 1)
    below = last + tf.cast(tf.gather(jitter, last) <= ends - tf.cast(last, tf.float32), tf.int32)
    passed = tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(below), below, size + 1))[:size]
    items = tf.gather(proposal.order, tf.minimum(passed, catalogue - 1))
    # An item drawn several times keeps its last slot, with the weight of all its draws.
    slot_of = tf.math.unsorted_segment_max(slots, items, catalogue)
    draws = tf.gather(tf.math.unsorted_segment_sum(tf.ones(size), items, catalogue), items)
    chance = tf.gather(proposal.chance, items)
    usable = (tf.gather(slot_of, items) == slots) & (chance > 0)
    log_weights = tf.where(usable, tf.math.log(draws / (size * chance)), MASKED)
    return Sample(items, log_weights, _owned(known, slot_of, size))


def _owned(known: Graph, slot_of: tf.Tensor, size: int) -> tf.Tensor:
    words, slot = size // BITS, tf.gather(slot_of, known.target)
    pooled, slot = (slot >= 0) & (known.target > 0), tf.maximum(slot, 0)
    bit = tf.bitwise.left_shift(tf.cast(pooled, tf.int32), slot % BITS)
    packed = tf.math.unsorted_segment_sum(bit, known.owner * words + slot // BITS, known.count.shape[0] * words)
    return tf.reshape(packed, [-1, words])
