"""Randomness inside a training step, as a pure function of the step's seeds.

Stateless, so a resumed run repeats an unbroken one. An integer hash takes the place of TensorFlow's
generators, which XLA runs about twenty times slower on a CPU.
"""

import itertools
import math

from models.framework import tf

STRIDE = 0x9E3779B1


class Noise:
    """`seeds` is `[2]` int32: one that changes with every batch, and one that lasts an epoch."""

    def __init__(self, seeds: tf.Tensor) -> None:
        self._seeds = tf.cast(seeds, tf.uint32)
        self._uses = itertools.count(1)

    def uniform(self, shape: tf.TensorShape | list[int], lasting: bool = False) -> tf.Tensor:
        """Numbers strictly between 0 and 1."""
        key = _scrambled(_scrambled(self._seeds[int(lasting)]) + next(self._uses))
        # Each number hashes `position * STRIDE + key`. Made whole, that product would be stored in the compiled step.
        *leading, width = shape
        starts = _multiples(math.prod(leading), width * STRIDE) + key
        bits = _scrambled(tf.reshape(starts[:, None] + _multiples(width, STRIDE), shape))
        return (tf.cast(tf.cast(tf.bitwise.right_shift(bits, 9), tf.int32), tf.float32) + 0.5) / 2**23

    def gumbel(self, shape: tf.TensorShape | list[int]) -> tf.Tensor:
        """Added to logits, this makes their argmax a draw from their softmax."""
        return -tf.math.log(-tf.math.log(self.uniform(shape)))


def dropout(values: tf.Tensor, rate: float, noise: Noise | None) -> tf.Tensor:
    if noise is None or not rate:
        return values
    return values * tf.cast(noise.uniform(values.shape) >= rate, tf.float32) / (1 - rate)


def _multiples(count: int, stride: int) -> tf.Tensor:
    return tf.cast(tf.range(count), tf.uint32) * tf.constant(stride % 2**32, tf.uint32)


def _scrambled(bits: tf.Tensor) -> tf.Tensor:
    """MurmurHash3's finaliser."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, shift)) * tf.constant(factor, tf.uint32)
    return bits
