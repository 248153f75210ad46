from collections import Counter

import pytest

from models.framework import tf
from models.layers.checks import require
from models.layers.sharing import shared_ops
from models.tracing import traced


def shared(function):
    concrete = traced(shared_ops()(function)).get_concrete_function(tf.TensorSpec([None], tf.float32))
    return concrete, Counter(op.type for op in concrete.graph.get_operations())


def test_a_repeated_op_is_made_once_and_keeps_its_gradient():
    weight = tf.Variable(3.0)

    def function(values):
        total = tf.exp(values * weight) + tf.exp(values * weight)
        return total, tf.gradients(total, values)[0]

    concrete, ops = shared(function)
    assert (ops["Exp"], ops["ReadVariableOp"]) == (1, 1)
    assert [each.numpy().item() for each in concrete(tf.zeros(1))] == [2, 6]


def test_ops_that_differ_in_an_attribute_or_have_state_stay_apart():
    concrete, ops = shared(lambda values: (tf.cumsum(values), tf.cumsum(values, reverse=True), values + 1, values + 2))
    assert [each.numpy().tolist() for each in concrete(tf.constant([1.0, 2]))] == [[1, 3], [3, 2], [2, 3], [3, 4]]
    _, ops = shared(lambda values: tf.random.uniform([]) - tf.random.uniform([]))
    assert ops["RandomUniform"] == 2


def test_an_op_under_a_check_waits_for_it():
    def function(values):
        early = -values
        with tf.control_dependencies([require(values > 0, "must be positive")]):
            return early, -values

    concrete, ops = shared(function)
    assert ops["Neg"] == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be positive"):
        concrete(tf.zeros(1))
