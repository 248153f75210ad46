"""DANSER's forward pass, loss and training step."""

import itertools
from typing import Any, NamedTuple

from features.core.dataset import VALIDATION
from features.core.graph import Graph
from models.danser.attention import GraphAttention
from models.danser.policy import TOWERS, PolicyHeads, draw_towers
from models.danser.settings import DanserSettings
from models.data.problem import Problem
from models.data.view import LINK_COLUMNS, ONE_WAY, View
from models.framework import keras, tf
from models.heads.head import EmbeddingTables, Targets
from models.layers import graphs
from models.layers.dense import dense
from models.layers.embedding import NodeEmbedding
from models.layers.noise import Noise, dropout
from models.pairwise import PairwiseModel
from models.query import Query
from models.recommender import Encoding, Explanation, Prediction
from models.tracing import without_autograph
from models.trainable import Batch, Losses

TOWER_WIDTHS = (16, 8, 4)
EFFECTS = ("social_homophily", "social_influence", "item_homophily", "item_influence")


class ItemGraphs(NamedTuple):
    history: Graph  # each item's latest users
    coclicks: Graph


class Side(NamedTuple):
    """The users, the queries or the items. Each table is `[N, D]`."""

    own: tf.Tensor  # `p` or `q`
    inner: tf.Tensor  # `x` or `y`, which stand for the node inside another's history
    highest: tf.Tensor  # the extremes, over the node's history, of the other side's `inner`
    lowest: tf.Tensor
    neighbours: Graph  # friends, or co-clicked items


class Norms(NamedTuple):
    """Each `[N]`: the L1 norm of a node's free vectors, and the same over its degree."""

    whole: tf.Tensor
    shared: tf.Tensor


class Nodes(NamedTuple):
    base: Any
    users: Side
    items: Side
    user_norms: Norms
    item_norms: Norms


class Queries(NamedTuple):
    base: Any
    user: tf.Tensor  # [Q]
    side: Side
    links: tf.Tensor  # [E, X], the features of the links to their friends


class Details(NamedTuple):
    friends: graphs.Neighbours  # the user, then their friends
    related: graphs.Neighbours  # the item, then its linked items
    attention: tuple[tf.Tensor, ...]  # for each of the `EFFECTS`
    shares: tf.Tensor  # [B, N, 4], each tower's part in the score
    log_policy: tf.Tensor | None = None  # [B, N, L, 4]
    towers: tf.Tensor | None = None  # [B, N, 4], the network's term if one tower stood alone


class Danser(PairwiseModel):
    Settings = DanserSettings

    def __init__(self, problem: Problem, settings: DanserSettings) -> None:
        friend_cap = 0 if settings.sides == "item" else settings.neighbours
        super().__init__(problem, settings, social=friend_cap > 0)
        self.friend_cap, self.item_cap = friend_cap, 0 if settings.sides == "user" else settings.neighbours
        self.p, self.x = (NodeEmbedding(problem, "users", settings) for _ in range(2))
        self.q, self.y = (NodeEmbedding(problem, "items", settings) for _ in range(2))
        link_features = len(LINK_COLUMNS) + problem.dataset.links.extra.shape[1]
        self.social_homophily, self.social_influence = (GraphAttention(settings, link_features) for _ in range(2))
        self.item_homophily, self.item_influence = (GraphAttention(settings) for _ in range(2))
        widths = list(itertools.pairwise((settings.width, *TOWER_WIDTHS)))
        self.towers = [[dense(inputs, outputs, "elu") for inputs, outputs in widths] for _ in range(TOWERS)]
        fused = TOWER_WIDTHS[-1] * (TOWERS if settings.fusion == "concatenation" else 1)
        self.output_layer = dense(fused, 1, scale=0.1)
        self.policy_heads = PolicyHeads(settings.width, settings.heads) if settings.fusion == "policy" else None
        if settings.fusion == "weights":
            self.tower_logits = self.add_weight("tower_logits", (TOWERS,), initializer="zeros")

    def tables(self, view: View) -> EmbeddingTables:
        history = view.item_history(self.problem.task.history_roles(view), self.latest)
        return super().tables(view)._replace(own=ItemGraphs(history, view.coclicks()))

    def encode(self, tables: EmbeddingTables, noise: Noise | None = None) -> Encoding:
        base, everyone_base = self.base.encode(tables, noise)
        y, (history, coclicks) = self.y(tables.items), tables.own
        everyone = self._users(tables.everyone, y, everyone_base)
        items = Side(self.q(tables.items), y, *graphs.extremes(history, everyone.side.inner), coclicks)
        norms = _norms(tables.everyone.friends, self.p, self.x), _norms(coclicks, self.q, self.y)
        return Encoding(Nodes(base, everyone.side, items, *norms), everyone)

    def encode_query(self, nodes: Nodes, query: Query, noise: Noise | None = None) -> Queries:
        return self._users(query, nodes.items.inner, self.base.encode_query(nodes.base, query, noise))

    def _users(self, query: Query, y: tf.Tensor, base: Any) -> Queries:
        side = Side(self.p(query.facts), self.x(query.facts), *graphs.extremes(query.latest, y), query.friends)
        links = query.friends.values
        return Queries(base, query.user, side, tf.concat([tf.math.log1p(links[:, :ONE_WAY]), links[:, ONE_WAY:]], 1))

    def forward(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        nodes, queries = encoding
        asking, users, catalogue, column = queries.side, nodes.users, nodes.items, rows[:, None]
        others = graphs.neighbours(asking.neighbours, column, self.friend_cap, noise)
        friends = graphs.with_self(tf.gather(queries.user, column), others)
        related = graphs.with_self(items, graphs.neighbours(catalogue.neighbours, items, self.item_cap, noise))
        links = tf.gather(queries.links, others.edges)
        p, *of_friends = (
            graphs.gather_with_self(getattr(asking, name), getattr(users, name), column, others)
            for name in ("own", "highest", "lowest")
        )
        q, *of_related = (
            tf.gather(table, related.nodes) for table in (catalogue.own, catalogue.highest, catalogue.lowest)
        )
        m = _context(tf.gather(catalogue.inner, items), *of_friends)
        n = _context(tf.gather(asking.inner, column), *of_related)
        effects, attention = zip(
            self.social_homophily(p, friends.present, links),
            self.social_influence(m, friends.present, links),
            self.item_homophily(q, related.present),
            self.item_influence(n, related.present),
            strict=True,
        )
        products = (user * item for user in effects[:2] for item in effects[2:])
        towers = tf.stack([self._tower(*pair, noise) for pair in zip(self.towers, products, strict=True)], 2)
        if self.policy_heads:
            item = q[:, :, 0]
            log_policy = self.policy_heads(tf.concat([p[:, :, 0] + tf.zeros_like(item), item], -1))
            shares = tf.reduce_mean(tf.exp(log_policy), 2)
            # The output layer is linear, so mixing its outputs equals applying it to the mixed towers.
            outputs = self.output_layer(towers)[..., 0]
            network = tf.reduce_sum(shares * outputs, -1)
            details = Details(friends, related, attention, shares, log_policy, outputs)
        else:
            fused, shares = self._fixed_fusion(towers)
            network, details = self.output_layer(fused)[..., 0], Details(friends, related, attention, shares)
        return Prediction({"base": self.base_score(encoding, rows, items), "network": network}, details)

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

    def network_losses(self, encoding: Encoding, rows: tf.Tensor, targets: Targets, noise: Noise) -> Losses:
        parts, details = self.forward(encoding, rows, targets.items, noise)
        if self.policy_heads:
            tower_losses = self.head.network_losses(parts["base"], details.towers, targets)
            loss, reinforce = draw_towers(details.log_policy, tower_losses, noise)
        else:
            pair_losses = self.head.network_losses(parts["base"], parts["network"][..., None], targets)
            loss, reinforce = tf.reduce_sum(pair_losses, [1, 2]), 0.0
        local = _local_l1(encoding.nodes.user_norms, details.friends, self.friend_cap > 0)
        local += _local_l1(encoding.nodes.item_norms, details.related, self.item_cap > 0)
        return Losses(loss, loss + reinforce + self.settings.local_l1 * local)

    def optimised_weights(self) -> list[tf.Variable]:
        policy = {weight.ref() for weight in self.policy_heads.weights} if self.policy_heads else set()
        return [weight for weight in self.trainable_variables if weight.ref() not in policy]

    def compile(self, optimizer: keras.optimizers.Optimizer | None = None, **options: Any) -> None:
        super().compile(optimizer, **options)
        if self.policy_heads:
            self.policy_optimizer = keras.optimizers.SGD(self.settings.policy_learning_rate, jit_compile=False)
            self.policy_optimizer.build(self.policy_heads.weights)

    @without_autograph
    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        """A step of the network and, after every `policy_every` of those, a step of REINFORCE on the heads."""
        loss, gradients = self._gradients(batch)
        found = {weight.ref(): gradient for weight, gradient in zip(self.trainable_variables, gradients, strict=True)}
        self.optimizer.apply_gradients((found[weight.ref()], weight) for weight in self.optimised_weights())
        if self.policy_heads:
            due = tf.cast(self.optimizer.iterations % self.settings.policy_every == 0, tf.float32)
            self.policy_optimizer.apply_gradients(
                (due * found[weight.ref()], weight) for weight in self.policy_heads.weights
            )
        return self.report(loss)

    def explain(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor) -> Explanation:
        """A friend's or item's weight is its attention in the two maps, mixed as the policy mixes their towers."""
        parts, details = self.forward(encoding, rows, items[:, None])
        weights = {name: attention[:, 0] for name, attention in zip(EFFECTS, details.attention, strict=True)}
        weights["policy_weights"] = details.shares[:, 0]
        grid = tf.reshape(weights["policy_weights"], [-1, 2, 2])
        for name, side, axis in (("friend_weights", "social", 2), ("item_weights", "item", 1)):
            homophily, influence = tf.split(tf.reduce_sum(grid, axis), 2, 1)
            weights[name] = homophily * weights[f"{side}_homophily"] + influence * weights[f"{side}_influence"]
        parts = {name: part[:, 0] for name, part in parts.items()}
        return Explanation(parts, details.friends.nodes[:, 0], details.related.nodes[:, 0], weights)

    def learned(self, encoding: Encoding) -> dict[str, Any]:
        rows = self.problem.split(VALIDATION)[:: -(-len(self.problem.split(VALIDATION)) // 2000)]
        users, items = tf.constant(self.problem.rows.user[rows]), tf.constant(self.problem.rows.item[rows])
        return {
            "policy_weights": self.forward(encoding, users, items[:, None]).details.shares.numpy().mean((0, 1)).tolist()
        }


def _context(target: tf.Tensor, highest: tf.Tensor, lowest: tf.Tensor) -> tf.Tensor:
    """`max_j y_j ⊙ c` over each node's history, which is `max(c ⊙ max_j y_j, c ⊙ min_j y_j)`."""
    target = target[:, :, None]
    return tf.nn.relu(target) * highest - tf.nn.relu(-target) * lowest


def _norms(graph: Graph, *embeddings: NodeEmbedding) -> Norms:
    norms = sum(tf.reduce_sum(tf.abs(embedding.table), 1) for embedding in embeddings)
    return Norms(norms, norms / tf.cast(graph.count + 1, tf.float32))


def _local_l1(norms: Norms, around: graphs.Neighbours, reads_graph: bool) -> tf.Tensor:
    """`[B]`: half the L1 norm of each node, plus that of each member of its neighbourhood over the member's degree.

    In a variant that does not read the graph, a node's degree is that of its self-loop.
    """
    spread = tf.gather(norms.shared if reads_graph else norms.whole, around.nodes) * around.present
    return tf.reduce_mean(tf.gather(norms.whole, around.nodes[..., 0]) + tf.reduce_sum(spread, -1), 1) / 2
