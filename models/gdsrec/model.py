"""GDSRec's forward pass."""

from typing import Any

from models.data.problem import Problem
from models.data.view import STRENGTH, View
from models.embedded import PairwiseModel
from models.framework import tf
from models.gdsrec.history import HistoryEncoder
from models.gdsrec.settings import GDSRecSettings
from models.layers import graphs
from models.layers.dense import dense
from models.layers.embedding import NodeEmbedding
from models.layers.noise import Noise
from models.layers.products import bias_base
from models.recommender import Explanation, Prediction, Tables


class GDSRec(PairwiseModel):
    Settings = GDSRecSettings

    def __init__(self, problem: Problem, settings: GDSRecSettings) -> None:
        super().__init__(problem, settings)
        self.p, self.q = NodeEmbedding(problem, "users", settings), NodeEmbedding(problem, "items", settings)
        self.user_model, self.item_model = HistoryEncoder(settings), HistoryEncoder(settings)
        width, hidden = settings.width, settings.hidden
        self.from_user, self.from_item = dense(width, hidden), dense(width, hidden, bias=False)
        self.preference_layer, self.output_layer = (
            dense(hidden, hidden, "tanh"),
            dense(hidden, 1, bias=False, scale=0.1),
        )

    def tables(self, view: View) -> dict[str, Any]:
        tables = super().tables(view)
        if not self.ranking:
            tables |= {"user_mean": view.mean("users"), "item_mean": view.mean("items")}
            if not self.adds_to_base:
                tables |= {"user_base": tables["user_mean"] / 2, "item_base": tables["item_mean"] / 2}
        return tables

    def encode(self, tables: Tables, noise: Noise | None = None) -> Tables:
        p, q = self.p(tables), self.q(tables)
        users, attention = self.user_model(tables["user_history"], p, q)
        items, _ = self.item_model(tables["item_history"], q, p)
        if self.settings.residual:
            users, items = users + p, items + q
        halves = {"user_half": self.from_user(users), "item_half": self.from_item(items)}
        strength = tables["friends"].values[:, STRENGTH]
        return {**super().encode(tables, noise), **halves, "history_attention": attention, "strength": strength}

    def forward(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        friends = graphs.neighbours(nodes["friends"], users, self.settings.neighbours, noise)
        strength = friends.present * (
            tf.gather(nodes["strength"], friends.edges) if self.settings.trust_strength else 1
        )
        trust_shares = tf.math.divide_no_nan(strength, tf.reduce_sum(strength, 1, keepdims=True))
        people = tf.gather(nodes["user_half"], graphs.with_self(users, friends).nodes)[:, None]
        hidden = tf.tanh(people + tf.gather(nodes["item_half"], items)[:, :, None])
        preferences = self.output_layer(self.preference_layer(hidden))[..., 0]  # [B, N, 1 + F]
        # Someone without friends takes the social half of the term on themselves.
        own = preferences[..., 0] * (1 - tf.reduce_sum(trust_shares, 1, keepdims=True) / 2)
        social = tf.reduce_sum(trust_shares[:, None] * preferences[..., 1:], -1) / 2
        base = self.base(nodes, users, items) if self.ranking else bias_base(nodes, users, items)
        details = {"friends": friends.nodes, "trust_shares": trust_shares, "preferences": preferences}
        return Prediction({"base": base, "own": own, "social": social}, details)

    def explain(self, nodes: Tables, users: tf.Tensor, items: tf.Tensor) -> Explanation:
        parts, details = self.forward(nodes, users, items[:, None])
        history = graphs.neighbours(nodes["user_history"], users, self.settings.history)
        attention = tf.gather(nodes["history_attention"], history.edges) * history.present
        preferences = details["preferences"][:, 0]
        means = {"user_mean": users, "item_mean": items}
        return Explanation(
            {name: part[:, 0] for name, part in parts.items()},
            details["friends"],
            history.nodes,
            {"friend_weights": details["trust_shares"], "item_weights": attention},
            {"own_term": preferences[:, 0], "friend_terms": preferences[:, 1:] * tf.sign(details["trust_shares"])},
            {} if self.ranking else {name: tf.gather(nodes[name], node) for name, node in means.items()},
        )
