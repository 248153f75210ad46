"""GDSRec's forward pass."""

from typing import Any, NamedTuple

from features.core.graph import Graph
from models.data.problem import Problem
from models.data.view import STRENGTH, View
from models.framework import tf
from models.gdsrec.history import HistoryEncoder
from models.gdsrec.settings import GDSRecSettings
from models.heads.head import EmbeddingTables
from models.layers import graphs
from models.layers.dense import dense
from models.layers.embedding import NodeEmbedding
from models.layers.noise import Noise
from models.layers.products import BiasTerms, bias_sum
from models.pairwise import PairwiseModel
from models.query import Query
from models.recommender import Encoding, Explanation, Prediction


class OwnTables(NamedTuple):
    item_history: Graph
    means: BiasTerms  # NOTHING on the ranking task


class Nodes(NamedTuple):
    """A `half` is a node's term in the first layer of the preference network."""

    base: Any
    means: BiasTerms
    item_messages: tf.Tensor  # [I, D], an item's term in a message to its user
    user_halves: tf.Tensor  # [U, hidden]
    item_halves: tf.Tensor  # [I, hidden]


class Queries(NamedTuple):
    base: Any
    halves: tf.Tensor  # [Q, hidden]
    friends: Graph
    strengths: tf.Tensor  # [E], of the links to their friends
    history: Graph
    attention: tf.Tensor  # [E], over their histories


class Details(NamedTuple):
    friends: tf.Tensor  # [B, F]
    trust_shares: tf.Tensor  # [B, F]
    preferences: tf.Tensor  # [B, N, 1 + F], the user's and then each friend's


class GDSRec(PairwiseModel):
    Settings = GDSRecSettings

    def __init__(self, problem: Problem, settings: GDSRecSettings) -> None:
        super().__init__(problem, settings, social=settings.neighbours > 0)
        self.p, self.q = NodeEmbedding(problem, "users", settings), NodeEmbedding(problem, "items", settings)
        self.user_model, self.item_model = HistoryEncoder(settings), HistoryEncoder(settings)
        width, hidden = settings.width, settings.hidden
        self.from_user, self.from_item = dense(width, hidden), dense(width, hidden, bias=False)
        self.preference_layer, self.output_layer = (
            dense(hidden, hidden, "tanh"),
            dense(hidden, 1, bias=False, scale=0.1),
        )

    def tables(self, view: View) -> EmbeddingTables:
        history = view.item_history(self.problem.task.history_roles(view), self.latest)
        return super().tables(view)._replace(own=OwnTables(history, self.head.means(view)))

    def encode(self, tables: EmbeddingTables, noise: Noise | None = None) -> Encoding:
        base, everyone_base = self.base.encode(tables, noise)
        p, q = self.p(tables.everyone.facts), self.q(tables.items)
        item_messages = self.user_model.from_other(q)
        everyone = self._users(tables.everyone, p, item_messages, everyone_base)
        items, _ = self.item_model(tables.own.item_history, q, self.item_model.from_other(p))
        item_halves = self.from_item(items + q if self.settings.residual else items)
        return Encoding(Nodes(base, tables.own.means, item_messages, everyone.halves, item_halves), everyone)

    def encode_query(self, nodes: Nodes, query: Query, noise: Noise | None = None) -> Queries:
        base = self.base.encode_query(nodes.base, query, noise)
        return self._users(query, self.p(query.facts), nodes.item_messages, base)

    def _users(self, query: Query, p: tf.Tensor, item_messages: tf.Tensor, base: Any) -> Queries:
        users, attention = self.user_model(query.latest, p, item_messages)
        halves = self.from_user(users + p if self.settings.residual else users)
        return Queries(base, halves, query.friends, query.friends.values[:, STRENGTH], query.latest, attention)

    def forward(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor, noise: Noise | None = None) -> Prediction:
        nodes, queries = encoding
        friends = graphs.neighbours(queries.friends, rows, self.settings.neighbours, noise)
        strength = friends.present * (
            tf.gather(queries.strengths, friends.edges) if self.settings.trust_strength else 1
        )
        trust_shares = tf.math.divide_no_nan(strength, tf.reduce_sum(strength, 1, keepdims=True))
        people = graphs.gather_with_self(queries.halves, nodes.user_halves, rows, friends)[:, None]
        hidden = tf.tanh(people + tf.gather(nodes.item_halves, items)[:, :, None])
        preferences = self.output_layer(self.preference_layer(hidden))[..., 0]
        # Someone without friends takes the social half of the term on themselves.
        own = preferences[..., 0] * (1 - tf.reduce_sum(trust_shares, 1, keepdims=True) / 2)
        social = tf.reduce_sum(trust_shares[:, None] * preferences[..., 1:], -1) / 2
        base = self.base_score(encoding, rows, items)
        if self.settings.base == "paper" and nodes.means:
            base = bias_sum(nodes.means, rows, items) / 2
        parts = {"base": base, "own": own, "social": social}
        return Prediction(parts, Details(friends.nodes, trust_shares, preferences))

    def explain(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor) -> Explanation:
        parts, details = self.forward(encoding, rows, items[:, None])
        history = graphs.neighbours(encoding.queries.history, rows, self.latest)
        attention = tf.gather(encoding.queries.attention, history.edges) * history.present
        preferences, means = details.preferences[:, 0], encoding.nodes.means
        return Explanation(
            {name: part[:, 0] for name, part in parts.items()},
            details.friends,
            history.nodes,
            {"friend_weights": details.trust_shares, "item_weights": attention},
            {"own_term": preferences[:, 0], "friend_terms": preferences[:, 1:] * tf.sign(details.trust_shares)},
            {"user_mean": tf.gather(means.user, rows), "item_mean": tf.gather(means.item, items)} if means else {},
        )
