"""The ranking model's linear filters: what a user's items, like-minded users and friends say about every item.

`N` is the degree-normalised matrix of liked rows, `U Σ Vᵀ` its truncated SVD, and `A` the normalised trust graph.
A vote is a weight for each of a few other users, applied to `N`; nothing user-by-user or item-by-item is ever stored.
"""

from typing import NamedTuple

from models.data.taste import RIDGE
from models.framework import tf
from models.kith.walks import Crowd, Step
from models.layers import top_k
from models.layers.products import dot
from models.recommender import Tables

BANDS = (16, 64)  # the leading axes of the low-rank filter are signals of their own
PEERS, ACQUAINTANCES = 256, 64  # the most alike users, and friends of friends, who vote
# These help to pick the candidates, times the graph's homophily. Only the network gives them a say in a score.
SOCIAL_SHARES = {"friends": 0.15, "friends_of_friends": 0.3}


class Vote(NamedTuple):
    counts: tf.Tensor  # [B, I], still to be multiplied by each item's scale in `N`
    size: tf.Tensor  # [B], the votes' root mean square if no two voters agreed


class Filters:
    """Every filter's response for a block of `B` users."""

    def __init__(self, nodes: Tables, users: tf.Tensor, without: tuple[str, ...]) -> None:
        self._nodes, self._users, self._without = nodes, users, without
        self._user_count, self._item_count = nodes["user_scale"].shape[0], nodes["item_scale"].shape[0]
        # The two inputs. Explanations differentiate by their weights.
        self.items, self.friends = Crowd.around(nodes["likes"], users), Crowd.around(nodes["circle"], users)
        self._overlap = self._reach(self.items, "fans", "item_scale") * nodes["user_scale"]
        peers = Crowd.heaviest(self._overlap, users, PEERS)
        likeness = self._likeness(peers)
        self._closest = tf.stop_gradient(tf.math.unsorted_segment_max(likeness, peers.rows, peers.size)) + 1e-9

        closeness = tf.square(tf.square(likeness / tf.gather(self._closest, peers.rows)))
        self._votes = self._poll(peers, {"two_hop": peers.weights, "neighbours": closeness})
        if "friends" not in without:
            self._votes |= self._social_poll(self.friends, "friends")
        if "friends_of_friends" not in without:
            further = self._reach(self.friends, "circles", "circle_scale") * nodes["circle_scale"]
            self._votes |= self._social_poll(Crowd.heaviest(further, users, ACQUAINTANCES), "friends_of_friends")

        self._taste = self._summed(self.items, "item_axes") / (nodes["power"] + RIDGE)
        self._taste_size = self._size(self._taste)
        self._query = (self._taste + 0.5 * self._leading(self._taste, BANDS[-1])) / self._taste_size[:, None]
        # A ridge auto-encoder scales each axis by σ² / (σ² + λ). Beyond the truncation that is nearly σ² / λ, which
        # is the two-hop walk, so the walk less its part on the leading axes completes the auto-encoder.
        self._tail = 1 / (RIDGE + nodes["power"][-1] / 2) / self._taste_size
        if "two_hop" in self._votes:
            shape = [peers.size, min(PEERS, self._user_count)]
            axes = tf.cast(tf.gather(nodes["user_axes"], tf.reshape(peers.nodes, shape)), tf.float32)
            self._query -= self._tail[:, None] * tf.matmul(tf.reshape(peers.weights, shape)[:, None], axes)[:, 0]
        self._query *= float("low_rank" not in without)

    def retrieval(self) -> tf.Tensor:
        """`[B, I]`: a fixed blend of the filters, which picks the candidates."""
        votes = self._votes
        social = {name: share * self._nodes["homophily"] for name, share in SOCIAL_SHARES.items() if name in votes}
        shares = {name: share / votes[name].size for name, share in social.items()}
        shares |= {"two_hop": self._tail} if "two_hop" in votes else {}
        voted = [votes[name].counts * share[:, None] for name, share in shares.items()]
        scores = tf.matmul(self._query, self._nodes["item_axes"], transpose_b=True) + self._nodes["trend"]
        return scores + tf.add_n(voted) * self._nodes["item_scale"] if voted else scores

    def signals(self, items: tf.Tensor) -> dict[str, tf.Tensor]:
        """Each `[B, N]`. The first is the user's own part of the blend; a response is relative to its size."""
        nodes, scale = self._nodes, tf.gather(self._nodes["item_scale"], items)
        votes = {name: top_k.take(vote.counts, items) * scale for name, vote in self._votes.items()}
        queries = {"blend": self._query} | {name: query / self._size(query)[:, None] for name, query in self._bands()}
        products = tf.matmul(tf.gather(nodes["item_axes"], items), tf.stack(list(queries.values()), 2))
        responses = dict(zip(queries, tf.unstack(products, axis=2), strict=True))
        responses["blend"] += tf.gather(nodes["trend"], items) + votes.get("two_hop", 0.0) * self._tail[:, None]
        if "low_rank" in responses:
            responses["low_rank_cosine"] = responses["low_rank"] / (10 * tf.gather(nodes["item_length"], items) + 1e-3)
        responses |= {name: vote / self._votes[name].size[:, None] for name, vote in votes.items()}
        if "least_squares" not in self._without:
            responses["least_squares"] = 3 * dot(nodes, self._users, items, "user_factors", "item_factors")
        return responses

    def sizes(self) -> dict[str, tf.Tensor]:
        """Each `[B]`: how much each filter has to say to the user."""
        return {name: vote.size for name, vote in self._votes.items()} | {"low_rank": self._taste_size}

    def _bands(self) -> list[tuple[str, tf.Tensor]]:
        if "low_rank" in self._without:
            return []
        bands = [("low_rank", self._taste), *((f"low_rank_{n}", self._leading(self._taste, n)) for n in BANDS)]
        if "friends" not in self._without:
            bands.append(("friends_low_rank", self._leading(self._summed(self.friends, "user_axes"), BANDS[-1])))
        return bands

    def _likeness(self, crowd: Crowd) -> tf.Tensor:
        """Proportional to the cosine of each node with its user."""
        return crowd.read(self._overlap) * tf.gather(self._nodes["likeness_scale"], crowd.nodes)

    def _reach(self, crowd: Crowd, graph: str, scale: str) -> tf.Tensor:
        weights = crowd.weights * tf.gather(self._nodes[scale], crowd.nodes)
        return Step(crowd, self._nodes[graph], self._user_count).spread(weights)

    def _social_poll(self, voters: Crowd, name: str) -> dict[str, Vote]:
        alike = self._likeness(voters) / tf.gather(self._closest, voters.rows)
        return self._poll(voters, {name: voters.weights, f"alike_{name}": voters.weights * alike})

    def _poll(self, voters: Crowd, weightings: dict[str, tf.Tensor]) -> dict[str, Vote]:
        step = Step(voters, self._nodes["shelves"], self._item_count)
        scale, energy = (tf.gather(self._nodes[name], voters.nodes) for name in ("user_scale", "energy"))
        return {
            name: Vote(step.spread(weights * scale), self._root_mean(voters.total(tf.square(weights) * energy)))
            for name, weights in weightings.items()
            if name not in self._without
        }

    def _summed(self, crowd: Crowd, table: str) -> tf.Tensor:
        return crowd.total(tf.cast(tf.gather(self._nodes[table], crowd.nodes), tf.float32) * crowd.weights[:, None])

    def _size(self, query: tf.Tensor) -> tf.Tensor:
        """The root mean square of a low-rank response over the catalogue."""
        return self._root_mean(tf.reduce_sum(tf.square(query) * self._nodes["power"], 1))

    def _root_mean(self, squares: tf.Tensor) -> tf.Tensor:
        return tf.stop_gradient(tf.sqrt(squares / self._item_count) + 1e-7)

    def _leading(self, query: tf.Tensor, axes: int) -> tf.Tensor:
        return query * [float(axis < axes) for axis in range(query.shape[1])]
