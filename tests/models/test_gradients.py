import numpy as np
import pytest

from models.framework import tf
from models.layers import slices
from models.layers.noise import Noise
from models.tracing import as_tensors, traced
from pipeline.training.batches import Curriculum
from tests import small

STILL = {"dropout": 0, "history_dropout": 0, "graph_dropout": 0}


@pytest.mark.parametrize(
    ("name", "task", "still"),
    [("hosr", "rating", STILL), ("hosr", "ranking", STILL), ("gdsrec", "rating", {"neighbours": 0})],
)
def test_examples_and_edges_in_slices_have_the_gradient_of_the_whole(small_data, monkeypatch, name, task, still):
    monkeypatch.setattr(slices, "VALUES_AT_ONCE", 200)
    model = small.build(name, task, small_data, **still)
    model.examples_at_once = 7
    tables, batches = next(Curriculum(model, {}).epoch(0, 0, 40, refit=False))
    batch = as_tensors(next(batches))
    with tf.GradientTape() as tape:
        noise = Noise(batch["seeds"])
        reported, minimised = model.example_losses(model.encode_for_step(tables, noise), batch, noise)
        objective = tf.reduce_sum(minimised * batch["share"]) + model.penalty()
    expected = tape.gradient(objective, model.trainable_variables, unconnected_gradients="zero")

    loss, found = traced(model.gradients, compiled=True)((tables, batch))
    assert float(loss) == pytest.approx(float(tf.reduce_sum(reported * batch["share"])), rel=1e-5)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, tf.convert_to_tensor(theirs), rtol=1e-3, atol=1e-6)
