import numpy as np

from models.danser.policy import PolicyHeads, draw_towers
from models.framework import keras, tf
from models.layers.noise import Noise
from models.tracing import traced
from tests import small


def test_every_head_learns_the_tower_that_is_best_for_each_pair():
    keras.utils.set_random_seed(0)
    heads, optimizer = PolicyHeads(4, 3), keras.optimizers.SGD(2.0)
    random = np.random.default_rng(0)
    pairs = random.normal(size=(256, 1, 8)).astype(np.float32)
    best = np.where(pairs[:, 0, 0] > 0, 2, 1)
    # Every reward is far below zero, which the paper's printed gradient cannot cope with.
    losses = (10 + random.normal(0, 0.1, (256, 1, 4)) - np.eye(4)[best][:, None]).astype(np.float32)

    @traced
    def step(seeds):
        with tf.GradientTape() as tape:
            objective = tf.reduce_mean(draw_towers(heads(pairs), losses, Noise(seeds))[1])
        optimizer.apply_gradients(zip(tape.gradient(objective, heads.weights), heads.weights, strict=True))

    for seed in range(300):
        step(tf.constant([seed, 0]))
    assert (np.exp(heads(pairs))[np.arange(256), 0, :, best].mean(0) > 0.85).all()


def test_the_policy_steps_once_in_so_many_network_steps(small_data):
    model = small.build("danser", "rating", small_data, policy_every=2, batch_size=32)
    model.compile()
    moved = []
    for _ in range(2):
        before = [layer.kernel.numpy() for layer in (model.policy_heads.arms[0], model.output_layer)]
        model.train_step(small.first_batch(model))
        moved.append(
            [
                (layer.kernel.numpy() != old).any()
                for layer, old in zip((model.policy_heads.arms[0], model.output_layer), before, strict=True)
            ]
        )
    assert moved == [[False, True], [True, True]]


def test_the_regulariser_is_l1_over_the_local_graph(small_data):
    plain, penalised = (
        small.build("danser", "rating", small_data, local_l1=weight, neighbours=200, batch_size=32) for weight in (0, 1)
    )
    batch = small.first_batch(plain)
    tables, pairs = batch.tables.model, batch.examples

    def local(graph, nodes, *embeddings):
        norm = sum(np.abs(layer.table.numpy()).sum(1) for layer in embeddings)
        start, count, target = graph.start.numpy(), graph.count.numpy(), graph.target.numpy()
        return [
            norm[a] + sum(norm[b] / (count[b] + 1) for b in [a, *target[start[a] : start[a] + count[a]]])
            for a in nodes.numpy()
        ]

    each = np.add(
        local(tables.everyone.friends, pairs.row, plain.p, plain.x),
        local(tables.own.coclicks, pairs.item, plain.q, plain.y),
    )
    more, less = (
        model.example_losses(model.encode_batch(batch, None), pairs, Noise(batch.seeds)).minimised
        for model in (penalised, plain)
    )
    np.testing.assert_allclose(more - less, each / 2, rtol=1e-4)
