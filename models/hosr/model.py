"""HOSR's forward pass."""

from typing import Any, NamedTuple

from features.core.graph import Graph
from models.data.problem import Problem
from models.data.view import WEIGHT
from models.embedded import EmbeddingModel
from models.framework import tf
from models.heads.head import EmbeddingTables
from models.hosr.settings import HOSRSettings
from models.layers import graphs
from models.layers.dense import dense
from models.layers.embedding import NodeEmbedding, statistics
from models.layers.history import HistorySum
from models.layers.noise import Noise, dropout
from models.layers.products import BiasTerms, Keys
from models.query import Query
from models.recommender import Encoding, Explanation, strongest


class Propagation(NamedTuple):
    """What `Q` users send and receive in each of the `k` layers."""

    roots: tf.Tensor  # [Q], one over the root of the user's degree, self-loop included
    link_weights: tf.Tensor  # [E], each link's entry in the Laplacian
    messages: tuple[tf.Tensor, ...]  # each [Q, d]
    sums: tuple[tf.Tensor, ...]  # each [Q, d], before the tanh


class Nodes(NamedTuple):
    keys: Keys  # `v`, then the item's prior
    biases: BiasTerms
    v: tf.Tensor  # [I, d]
    users: Propagation


class Queries(NamedTuple):
    user: tf.Tensor  # [Q]
    vectors: tf.Tensor  # [Q, d + 1]
    social: tf.Tensor  # [Q, d]
    liked: tf.Tensor  # [Q, d]
    layer_weights: tf.Tensor  # [Q, k]
    propagation: Propagation
    friends: Graph
    history: Graph
    history_weights: tf.Tensor  # [E]


class HOSR(EmbeddingModel):
    Settings = HOSRSettings
    reads_graph_features = False

    def __init__(self, problem: Problem, settings: HOSRSettings) -> None:
        super().__init__(problem, settings)
        width = settings.width
        self.u, self.v = NodeEmbedding(problem, "users", settings), NodeEmbedding(problem, "items", settings)
        self.propagation = [dense(width, width, bias=False) for _ in range(settings.layers)]
        self.attend_user, self.attend_layer = (dense(width, width, bias=False) for _ in range(2))
        self.attend = dense(width, 1, bias=False)
        self.prior = self.head.item_prior() if settings.statistics else None
        self.history_sum = HistorySum(problem, settings.recency)

    def encode(self, tables: EmbeddingTables, noise: Noise | None = None) -> Encoding:
        v = self.v(tables.items)
        prior = self.prior(statistics(tables.items)) if self.prior else tf.zeros_like(v[:, :1])
        everyone = self._users(tables.everyone, v, None, noise)
        return Encoding(Nodes(Keys.of(tf.concat([v, prior], 1)), tables.biases, v, everyone.propagation), everyone)

    def encode_query(self, nodes: Nodes, query: Query, noise: Noise | None = None) -> Queries:
        return self._users(query, nodes.v, nodes.users, noise)

    def _users(self, query: Query, v: tf.Tensor, stored: Propagation | None, noise: Noise | None) -> Queries:
        """`stored` is what the friends send. Without it, the queries are the stored users, who send to each other."""
        settings, friends, u = self.settings, query.friends, self.u(query.facts)
        kept = graphs.real_edges(friends)
        if noise is not None:
            kept *= tf.cast(noise.uniform(kept.shape, lasting=True) >= settings.graph_dropout, tf.float32)
        roots = tf.math.rsqrt(graphs.sum_by_owner(friends, kept) + 1)
        # L_uv = 1 / √(|A_u||A_v|)
        link_weights = kept * friends.values[:, WEIGHT] * tf.gather(roots, friends.owner)
        link_weights *= tf.gather(stored.roots if stored else roots, friends.target)
        layers, messages, sums = [u], [], []
        for k, transform in enumerate(self.propagation):
            messages.append(transform(layers[-1]))
            received = graphs.propagate(friends, stored.messages[k] if stored else messages[k], link_weights)
            sums.append(received + roots[:, None] ** 2 * messages[k])
            layers.append(dropout(tf.tanh(sums[k]), settings.dropout, noise))
        layer_weights = self._layer_attention(u, layers[1:])
        social = tf.add_n([layer_weights[:, k, None] * layer for k, layer in enumerate(layers[1:])])
        liked = dropout(self.history_sum(query.history, v), settings.history_dropout, noise)
        return Queries(
            query.user,
            tf.pad(social + liked, [[0, 0], [0, 1]], constant_values=1),
            social,
            liked,
            layer_weights,
            Propagation(roots, link_weights, tuple(messages), tuple(sums)),
            friends,
            query.history,
            self.history_sum.edge_weights(query.history),
        )

    def _layer_attention(self, u: tf.Tensor, layers: list[tf.Tensor]) -> tf.Tensor:
        """`[Q, k]`"""
        if self.settings.aggregation != "attention":
            last = tf.one_hot(len(layers) - 1, len(layers))
            fixed = last if self.settings.aggregation == "last" else tf.ones_like(last) / len(layers)
            return tf.ones_like(u[:, :1]) * fixed
        own = self.attend_user(u)
        return tf.nn.softmax(
            tf.concat([self.attend(tf.nn.relu(own + self.attend_layer(layer))) for layer in layers], 1)
        )

    def explain(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor) -> Explanation:
        """Exact contributions: `tanh(z) = z · tanh(z) / z`, and `z` is a sum over the user and their friends."""
        nodes, queries = encoding
        own, v = queries.propagation, tf.gather(nodes.v, items)
        vectors = {"social": queries.social, "history": queries.liked}
        parts = {name: tf.reduce_sum(tf.gather(vector, rows) * v, 1) for name, vector in vectors.items()}
        parts["base"] = self.forward(encoding, rows, items[:, None]).score[:, 0] - sum(parts.values())

        layer_weights, friends = tf.gather(queries.layer_weights, rows), graphs.all_neighbours(queries.friends, rows)
        sent = 0.0
        for k in range(self.settings.layers):
            sums = tf.gather(own.sums[k], rows)
            direction = layer_weights[:, k, None] * tf.math.divide_no_nan(tf.tanh(sums), sums) * v
            messages = graphs.gather_with_self(own.messages[k], nodes.users.messages[k], rows, friends)
            sent += tf.einsum("bfd,bd->bf", messages, direction)
        link_weights = tf.gather(own.link_weights, friends.edges) * friends.present
        from_people = sent * tf.concat([tf.gather(own.roots, rows)[:, None] ** 2, link_weights], 1)
        people, from_people = strongest(graphs.with_self(tf.gather(queries.user, rows), friends).nodes, from_people)

        history = graphs.all_neighbours(queries.history, rows)
        shares = tf.gather(queries.history_weights, history.edges) * history.present
        from_items = shares * tf.einsum("bcd,bd->bc", tf.gather(nodes.v, history.nodes), v)
        liked, from_items = strongest(history.nodes, from_items)
        terms = {"friend_weights": from_people, "item_weights": from_items}
        return Explanation(parts, people, liked, {"layer_weights": layer_weights}, terms)

    def learned(self, encoding: Encoding) -> dict[str, Any]:
        return {"layer_weights": encoding.queries.layer_weights.numpy()[1:].mean(0).tolist()}
