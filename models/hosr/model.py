"""HOSR's forward pass."""

from typing import Any

from features.core.graph import Graph
from models.data.problem import Problem
from models.data.view import WEIGHT, View, statistics_width
from models.embedded import EmbeddingModel
from models.framework import tf
from models.hosr.settings import HOSRSettings
from models.layers import graphs
from models.layers.dense import dense
from models.layers.embedding import NodeEmbedding
from models.layers.noise import Noise, dropout
from models.layers.products import dot
from models.recommender import Explanation, Tables, strongest
from models.tasks import losses
from models.tasks.negatives import Pool


class HOSR(EmbeddingModel):
    Settings = HOSRSettings

    def __init__(self, problem: Problem, settings: HOSRSettings) -> None:
        super().__init__(problem, settings)
        width = settings.width
        self.u, self.v = NodeEmbedding(problem, "users", settings), NodeEmbedding(problem, "items", settings)
        self.propagation = [dense(width, width, bias=False) for _ in range(settings.layers)]
        self.attend_user, self.attend_layer = (dense(width, width, bias=False) for _ in range(2))
        self.attend = dense(width, 1, bias=False)
        learns_prior = self.ranking and settings.statistics
        self.prior = dense(statistics_width(problem.task), 1, bias=False, scale=0.01) if learns_prior else None

    def tables(self, view: View) -> dict[str, Any]:
        return super().tables(view) | {"friends": view.friends(), "history": view.user_history()}

    def encode(self, tables: Tables, noise: Noise | None = None) -> Tables:
        settings, friends, history = self.settings, tables["friends"], tables["history"]
        u, v = self.u(tables), self.v(tables)
        link_weights, self_weights = self._laplacian(friends, noise)
        layers, messages, sums = [u], [], []
        for transform in self.propagation:
            messages.append(transform(layers[-1]))
            sums.append(graphs.propagate(friends, messages[-1], link_weights) + self_weights[:, None] * messages[-1])
            layers.append(dropout(tf.tanh(sums[-1]), settings.dropout, noise))
        layer_weights = self._layer_attention(u, layers[1:])
        social = tf.add_n([layer_weights[:, k, None] * layer for k, layer in enumerate(layers[1:])])
        liked = dropout(
            graphs.propagate(history, v, graphs.root_count_weights(history)), settings.history_dropout, noise
        )
        vectors = {"social": social, "history": liked}
        user_base, item_base = self._bases(tables)
        ones = tf.ones_like(user_base), tf.ones_like(item_base)
        return {
            **tables,
            **{f"{name}_vectors": value for name, value in vectors.items()},
            "queries": tf.concat([tf.add_n(list(vectors.values())), user_base, ones[0]], 1),
            "keys": tf.concat([v, ones[1], item_base], 1),
            "v": v,
            "layer_weights": layer_weights,
            "link_weights": link_weights,
            "self_weights": self_weights,
            "messages": tf.stack(messages, 1),
            "sums": tf.stack(sums, 1),
        }

    def _laplacian(self, friends: Graph, noise: Noise | None) -> tuple[tf.Tensor, tf.Tensor]:
        """`L_uv = 1 / √(|A_u||A_v|)` for each link and for each self-loop, after graph dropout."""
        kept = graphs.real_edges(friends)
        if noise is not None:
            kept *= tf.cast(noise.uniform(kept.shape, lasting=True) >= self.settings.graph_dropout, tf.float32)
        root = tf.math.rsqrt(graphs.sum_by_owner(friends, kept) + 1)
        return kept * friends.values[:, WEIGHT] * tf.gather(root, friends.owner) * tf.gather(
            root, friends.target
        ), root**2

    def _layer_attention(self, u: tf.Tensor, layers: list[tf.Tensor]) -> tf.Tensor:
        """`[U, k]`"""
        if self.settings.aggregation != "attention":
            last = tf.one_hot(len(layers) - 1, len(layers))
            fixed = last if self.settings.aggregation == "last" else tf.ones_like(last) / len(layers)
            return tf.broadcast_to(fixed, [u.shape[0], len(layers)])
        own = self.attend_user(u)
        return tf.nn.softmax(
            tf.concat([self.attend(tf.nn.relu(own + self.attend_layer(layer))) for layer in layers], 1)
        )

    def _bases(self, tables: Tables) -> tuple[tf.Tensor, tf.Tensor]:
        if not self.ranking:
            return tables["user_base"][:, None], tables["item_base"][:, None]
        item = self.prior(tables["items_statistics"]) if self.prior else tf.zeros([self.problem.items, 1])
        return tf.zeros([self.problem.users, 1]), item

    def ranking_losses(
        self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, pool: Pool, noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor]:
        if self.settings.loss == "softmax":
            return super().ranking_losses(nodes, users, items, pool, noise)
        negative, weight = pool.draw(0.0, 1, noise)
        positive, negative = tf.unstack(dot(nodes, users, tf.concat([items, negative], 1)), axis=1)
        loss = weight[:, 0] * losses.bpr(positive, negative)
        return loss, loss

    def explain(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> Explanation:
        """Exact contributions: `tanh(z) = z · tanh(z) / z`, and `z` is a sum over the user and their friends."""
        v = tf.gather(nodes["v"], items)
        names = ("social", "history")
        parts = {name: tf.reduce_sum(tf.gather(nodes[f"{name}_vectors"], users) * v, 1) for name in names}
        parts["base"] = self.forward(nodes, users, items[:, None]).score[:, 0] - sum(parts.values())

        layer_weights, sums = tf.gather(nodes["layer_weights"], users), tf.gather(nodes["sums"], users)
        direction = layer_weights[..., None] * tf.math.divide_no_nan(tf.tanh(sums), sums) * v[:, None]
        friends = graphs.all_neighbours(nodes["friends"], users)
        link_weights = tf.gather(nodes["link_weights"], friends.edges) * friends.present
        link_weights = tf.concat([tf.gather(nodes["self_weights"], users)[:, None], link_weights], 1)
        people = graphs.with_self(users, friends).nodes
        from_people = link_weights * tf.einsum("bfkd,bkd->bf", tf.gather(nodes["messages"], people), direction)

        history = graphs.all_neighbours(nodes["history"], users)
        size = tf.maximum(tf.reduce_sum(history.present, 1, keepdims=True), 1.0)
        from_items = history.present * tf.einsum("bcd,bd->bc", tf.gather(nodes["v"], history.nodes), v) / tf.sqrt(size)

        (people, from_people), (liked, from_items) = (
            strongest(people, from_people),
            strongest(history.nodes, from_items),
        )
        terms = {"friend_weights": from_people, "item_weights": from_items}
        return Explanation(parts, people, liked, {"layer_weights": layer_weights}, terms)

    def summary(self, nodes: Tables) -> dict[str, Any]:
        return {"layer_weights": nodes["layer_weights"].numpy()[1:].mean(0).tolist()}
