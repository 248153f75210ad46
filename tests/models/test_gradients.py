import numpy as np
import pytest

from models.framework import tf
from models.layers.noise import Noise
from models.tracing import as_tensors, traced
from pipeline.training.batches import Curriculum
from tests import small

STILL = {"dropout": 0, "history_dropout": 0, "graph_dropout": 0}


@pytest.mark.parametrize("task", ["rating", "ranking"])
@pytest.mark.parametrize("at_once", [7, 4096])
def test_a_batch_in_slices_has_the_gradient_of_the_whole(small_data, task, at_once):
    model = small.build("hosr", task, small_data, **STILL)
    model.examples_at_once = at_once
    tables, batches = next(Curriculum(model, {}).epoch(0, 0, 40, refit=False))
    batch = as_tensors(next(batches))
    with tf.GradientTape() as tape:
        noise = Noise(batch["seeds"])
        reported, minimised = model.example_losses(model.encode_for_step(tables, noise), batch, noise)
        objective = tf.reduce_sum(minimised * batch["share"]) + model.penalty()
    expected = tape.gradient(objective, model.trainable_variables)

    loss, found = traced(model.gradients)((tables, batch))
    assert float(loss) == pytest.approx(float(tf.reduce_sum(reported * batch["share"])), rel=1e-5)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, tf.convert_to_tensor(theirs), rtol=1e-3, atol=1e-6)
