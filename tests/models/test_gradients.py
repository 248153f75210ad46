import numpy as np
import pytest

from models.framework import tf
from models.layers import slices
from models.tracing import traced
from tests import small

STILL = {"dropout": 0, "history_dropout": 0, "graph_dropout": 0}


@pytest.mark.parametrize(
    ("name", "task", "still"),
    [("hosr", "rating", STILL), ("hosr", "ranking", STILL), ("gdsrec", "rating", {"neighbours": 0})],
)
def test_examples_and_edges_in_slices_have_the_gradient_of_the_whole(small_data, monkeypatch, name, task, still):
    monkeypatch.setitem(slices.SLICE_SIZES, "CPU", slices.SliceSizes(examples=7, values=200))
    model = small.build(name, task, small_data, batch_size=40, **still)
    batch = small.first_batch(model)
    with tf.GradientTape() as tape:
        objective = model.compute_loss(batch)
    expected = tape.gradient(objective, model.trainable_variables, unconnected_gradients="zero")

    loss, found = traced(model.gradients, compiled=True)(batch)
    assert float(loss) == pytest.approx(float(objective - model.penalty()), rel=1e-4)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, tf.convert_to_tensor(theirs), rtol=1e-3, atol=1e-6)
