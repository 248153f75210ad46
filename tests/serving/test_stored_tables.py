"""The tables that an export stores."""

import numpy as np

from models.framework import tf
from serving.signatures.stored import Store


def test_a_freed_store_holds_no_memory_though_a_graph_keeps_its_variables():
    store, table = Store(), np.ones((100, 3), np.float32)
    graph = tf.function(lambda: store.read(table), autograph=False).get_concrete_function()
    assert graph().shape == (100, 3)
    (handle,) = graph.captured_inputs
    store.free()
    assert tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32).shape == (0,)
