"""DANSER's forward pass, loss and training step."""

import itertools
from typing import Any

import numpy as np

from features.core.dataset import VALIDATION
from models.danser.attention import GraphAttention
from models.danser.policy import TOWERS, PolicyHeads, draw_towers
from models.danser.settings import DanserSettings
from models.data.problem import Problem
from models.data.view import LINK_FEATURES, ONE_WAY, View
from models.embedded import PairwiseModel, Targets
from models.framework import keras, tf
from models.layers import graphs
from models.layers.dense import dense
from models.layers.embedding import NodeEmbedding
from models.layers.noise import Noise, dropout
from models.recommender import Explanation, Prediction, Tables

TOWER_WIDTHS = (16, 8, 4)
EFFECTS = ("social_homophily", "social_influence", "item_homophily", "item_influence")


class Danser(PairwiseModel):
    Settings = DanserSettings

    def __init__(self, problem: Problem, settings: DanserSettings) -> None:
        super().__init__(problem, settings)
        self.p, self.x = (NodeEmbedding(problem, "users", settings) for _ in range(2))
        self.q, self.y = (NodeEmbedding(problem, "items", settings) for _ in range(2))
        link_features = len(LINK_FEATURES) + problem.dataset.links.extra.shape[1]
        self.social_homophily, self.social_influence = (GraphAttention(settings, link_features) for _ in range(2))
        self.item_homophily, self.item_influence = (GraphAttention(settings) for _ in range(2))
        widths = list(itertools.pairwise((settings.width, *TOWER_WIDTHS)))
        self.towers = [[dense(inputs, outputs, "elu") for inputs, outputs in widths] for _ in range(TOWERS)]
        fused = TOWER_WIDTHS[-1] * (TOWERS if settings.fusion == "concatenation" else 1)
        self.output_layer = dense(fused, 1, scale=0.1)
        self.policy_heads = PolicyHeads(settings.width, settings.heads) if settings.fusion == "policy" else None
        if settings.fusion == "weights":
            self.tower_logits = self.add_weight("tower_logits", (TOWERS,), initializer="zeros")
        self.friend_cap = 0 if settings.sides == "item" else settings.neighbours
        self.item_cap = 0 if settings.sides == "user" else settings.neighbours

    def tables(self, view: View) -> dict[str, Any]:
        tables = super().tables(view)
        links = tables["friends"].values
        return tables | {"coclicks": view.coclicks(), "links": np.c_[np.log1p(links[:, :ONE_WAY]), links[:, ONE_WAY:]]}

    def encode(self, tables: Tables, noise: Noise | None = None) -> Tables:
        p, x, q, y = self.p(tables), self.x(tables), self.q(tables), self.y(tables)
        return {
            **super().encode(tables, noise),
            "p": p,
            "x": x,
            "q": q,
            "y": y,
            **_l1("user", tables["friends"], self.p, self.x),
            **_l1("item", tables["coclicks"], self.q, self.y),
            **dict(zip(("y_max", "y_min"), graphs.extremes(tables["user_history"], y), strict=True)),
            **dict(zip(("x_max", "x_min"), graphs.extremes(tables["item_history"], x), strict=True)),
        }

    def forward(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        users_ = users[:, None]
        friends = graphs.with_self(users_, graphs.neighbours(nodes["friends"], users_, self.friend_cap, noise))
        related = graphs.with_self(items, graphs.neighbours(nodes["coclicks"], items, self.item_cap, noise))
        links = tf.gather(nodes["links"], friends.edges)
        p, q = tf.gather(nodes["p"], friends.nodes), tf.gather(nodes["q"], related.nodes)
        m = _context(nodes["y_max"], nodes["y_min"], friends.nodes, tf.gather(nodes["y"], items))
        n = _context(nodes["x_max"], nodes["x_min"], related.nodes, tf.gather(nodes["x"], users_))
        effects, maps = zip(
            self.social_homophily(p, friends.present, links),
            self.social_influence(m, friends.present, links),
            self.item_homophily(q, related.present),
            self.item_influence(n, related.present),
            strict=True,
        )
        products = (user * item for user in effects[:2] for item in effects[2:])
        towers = tf.stack([self._tower(*pair, noise) for pair in zip(self.towers, products, strict=True)], 2)
        details = {"friends": friends, "related": related, **dict(zip(EFFECTS, maps, strict=True))}
        if self.policy_heads:
            item = q[:, :, 0]
            details["log_policy"] = self.policy_heads(tf.concat([p[:, :, 0] + tf.zeros_like(item), item], -1))
            details["policy_weights"] = tf.reduce_mean(tf.exp(details["log_policy"]), 2)
            # The output layer is linear, so mixing its outputs equals applying it to the mixed towers.
            details["towers"] = self.output_layer(towers)[..., 0]
            network = tf.reduce_sum(details["policy_weights"] * details["towers"], -1)
        else:
            fused, details["policy_weights"] = self._fixed_fusion(towers)
            network = self.output_layer(fused)[..., 0]
        return Prediction({"base": self.base(nodes, users, items), "network": network}, details)

    def _tower(self, layers: list[keras.layers.Dense], values: tf.Tensor, noise: Noise | None) -> tf.Tensor:
        for layer in layers:
            values = layer(dropout(values, self.settings.dropout, noise))
        return values

    def _fixed_fusion(self, towers: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The variants without a policy: the fused vector, and each tower's share of it."""
        fusion, shares = self.settings.fusion, tf.ones_like(towers[..., 0]) / TOWERS
        if fusion == "max":
            return tf.reduce_max(towers, 2), tf.reduce_mean(tf.one_hot(tf.argmax(towers, 2), TOWERS), 2)
        if fusion == "concatenation":
            return tf.concat(tf.unstack(towers, axis=2), -1), shares
        if fusion == "weights":
            shares *= TOWERS * tf.nn.softmax(self.tower_logits)
        return tf.reduce_sum(shares[..., None] * towers, 2), shares

    def network_losses(
        self, nodes: Tables, users: tf.Tensor, targets: Targets, noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor]:
        prediction = self.forward(nodes, users, targets.items, noise)
        details = prediction.details
        if self.policy_heads:
            tower_losses = self.pair_losses(prediction, details["towers"], targets)
            loss, reinforce = draw_towers(details["log_policy"], tower_losses, noise)
        else:
            network = prediction.parts["network"][..., None]
            loss, reinforce = tf.reduce_sum(self.pair_losses(prediction, network, targets), [1, 2]), 0.0
        local = _local_l1(nodes["user_l1"], nodes["user_shared_l1"], details["friends"])
        local += _local_l1(nodes["item_l1"], nodes["item_shared_l1"], details["related"])
        return loss, loss + reinforce + self.settings.local_l1 * local

    def network_weights(self) -> list[tf.Variable]:
        policy = {weight.ref() for weight in self.policy_heads.weights} if self.policy_heads else set()
        return [weight for weight in self.trainable_variables if weight.ref() not in policy]

    def compile(self) -> None:
        super().compile()
        if self.policy_heads:
            self.policy_optimizer = keras.optimizers.SGD(self.settings.policy_learning_rate, jit_compile=False)
            self.policy_optimizer.build(self.policy_heads.weights)

    def train_step(self, inputs: tuple[Tables, Tables]) -> dict[str, tf.Tensor]:
        """A step of the network and, after every `policy_every` of those, a step of REINFORCE on the heads."""
        loss, gradients = self._gradients(inputs)
        found = {weight.ref(): gradient for weight, gradient in zip(self.trainable_variables, gradients, strict=True)}
        self.optimizer.apply_gradients((found[weight.ref()], weight) for weight in self.network_weights())
        if self.policy_heads:
            due = tf.cast(self.optimizer.iterations % self.settings.policy_every == 0, tf.float32)
            self.policy_optimizer.apply_gradients(
                (due * found[weight.ref()], weight) for weight in self.policy_heads.weights
            )
        return {"loss": loss}

    def explain(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> Explanation:
        """A friend's or item's weight is its attention in the two maps, mixed as the policy mixes their towers."""
        parts, details = self.forward(nodes, users, items[:, None])
        weights = {name: details[name][:, 0] for name in (*EFFECTS, "policy_weights")}
        grid = tf.reshape(weights["policy_weights"], [-1, 2, 2])
        for name, side, axis in (("friend_weights", "social", 2), ("item_weights", "item", 1)):
            homophily, influence = tf.split(tf.reduce_sum(grid, axis), 2, 1)
            weights[name] = homophily * weights[f"{side}_homophily"] + influence * weights[f"{side}_influence"]
        parts = {name: part[:, 0] for name, part in parts.items()}
        return Explanation(parts, details["friends"].nodes[:, 0], details["related"].nodes[:, 0], weights)

    def summary(self, nodes: Tables) -> dict[str, Any]:
        rows = self.problem.split(VALIDATION)[:: -(-len(self.problem.split(VALIDATION)) // 2000)]
        users, items = tf.constant(self.problem.rows.user[rows]), tf.constant(self.problem.rows.item[rows])
        return {"policy_weights": self.explain(nodes, users, items).weights["policy_weights"].numpy().mean(0).tolist()}


def _context(highest: tf.Tensor, lowest: tf.Tensor, nodes: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """`max_j y_j ⊙ c` over each node's history, which is `max(c ⊙ max_j y_j, c ⊙ min_j y_j)`."""
    target = target[:, :, None]
    return tf.nn.relu(target) * tf.gather(highest, nodes) - tf.nn.relu(-target) * tf.gather(lowest, nodes)


def _l1(side: str, graph: Any, *embeddings: NodeEmbedding) -> dict[str, tf.Tensor]:
    norms = sum(tf.reduce_sum(tf.abs(embedding.table), 1) for embedding in embeddings)
    return {f"{side}_l1": norms, f"{side}_shared_l1": norms / tf.cast(graph.count + 1, tf.float32)}


def _local_l1(norms: tf.Tensor, shared: tf.Tensor, around: graphs.Neighbours) -> tf.Tensor:
    """`[B]`: half the L1 norm of each node, plus that of each member of its neighbourhood over the member's degree."""
    spread = tf.gather(shared, around.nodes) * around.present
    return tf.reduce_mean(tf.gather(norms, around.nodes[..., 0]) + tf.reduce_sum(spread, -1), 1) / 2
