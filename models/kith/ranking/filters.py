"""The ranking model's linear filters: what a query's items, like-minded users and friends say about every item.

`N` is the degree-normalised matrix of liked rows, `U Σ Vᵀ` its truncated SVD, and `A` the normalised trust graph.
A vote is a weight for each of a few other users, applied to `N`; nothing user-by-user or item-by-item is ever stored.
"""

from typing import NamedTuple

import numpy as np

from models.data.sizes import are_peers_scanned
from models.data.taste import RIDGE, USER_POWER
from models.data.view import MUTUAL, WEIGHT
from models.framework import tf
from models.kith.ranking.tables import UNSEEN, Tables
from models.layers.edges import Edges
from models.layers.halves import floats_at
from models.layers.products import dot, products
from models.layers.reach import Sums
from models.layers.walks import LONGEST, Step, WeightedNodes
from models.query import Query
from models.retrieval.index import Index, build_index, search
from models.retrieval.pools import Pool

BANDS = (16, 64)  # the leading axes of the low-rank filter are signals of their own
PEERS, ACQUAINTANCES = 256, 64  # the most alike users, and friends of friends, who vote
# These help to pick the candidates, times the graph's homophily. Only the network gives them a say in a score.
SOCIAL_SHARES = {"friends": 0.15, "friends_of_friends": 0.3}
SOLVER_STEPS = 3


class Vote(NamedTuple):
    counts: Sums  # still to be multiplied by each item's scale in `N`
    size: tf.Tensor  # [Q], the votes' root mean square if no two voters agreed


def filter_index(tables: Tables, popularity: np.ndarray) -> Index:
    return build_index(np.column_stack([np.asarray(tables.item_axes.rows), np.asarray(tables.prior)]), popularity)


class Filters:
    """Every filter's response to `Q` queries. A graph whose `homophily` is 0 is left out.

    Attributes:
        items, friends: The two inputs. Explanations differentiate by their weights.
    """

    def __init__(self, tables: Tables, query: Query, without: tuple[str, ...], homophily: float) -> None:
        self._tables, self._without, self._homophily = tables, without, homophily
        self._user_count, self._item_count = tables.user_scale.shape[0], tables.item_scale.shape[0]
        self._liked, self._circle = self._own_items(query), self._own_circle(query)
        self._overlap = self._reach(self.items, tables.walks.item_users, tables.item_scale).times(tables.user_scale)
        peers = WeightedNodes.padded(*self._overlap.heaviest(PEERS, query.user))
        peers = self._others(peers, peers.weights)
        likeness = self._likeness(peers, peers.weights)
        self._closest = tf.stop_gradient(tf.maximum(_highest(likeness, peers), 0.0)) + 1e-9

        closeness = tf.square(tf.square(likeness / tf.gather(self._closest, peers.rows)))
        self._votes = self._poll(peers, {"two_hop": peers.weights, "neighbours": closeness})
        if "friends" not in without:
            self._votes |= self._social_poll(self.friends, self.friends.read(self._overlap), "friends")
        if "friends_of_friends" not in without:
            reached = self._reach(self.friends, tables.walks.circles, tables.circle_scale).times(tables.circle_scale)
            further = WeightedNodes.padded(*reached.heaviest(ACQUAINTANCES, query.user))
            overlap = further.read(self._overlap)
            self._votes |= self._social_poll(self._others(further, overlap), overlap, "friends_of_friends")

        self._taste = self.items.summed(tables.item_axes.rows) / (tables.power + RIDGE)
        self._taste_size = self.size(self._taste)
        self._blend = (self._taste + 0.5 * _leading(self._taste, BANDS[-1])) / self._taste_size[:, None]
        # A ridge auto-encoder scales each axis by σ² / (σ² + λ). Beyond the truncation that is nearly σ² / λ, which
        # is the two-hop walk, so the walk minus its part on the leading axes completes the auto-encoder.
        self._tail = 1 / (RIDGE + tables.power[-1] / 2) / self._taste_size
        if "two_hop" in self._votes:
            shape = [peers.size, tf.size(peers.nodes) // tf.maximum(peers.size, 1)]
            axes = floats_at(tables.user_axes, tf.reshape(peers.nodes, shape))
            self._blend -= (self._tail * tables.axes_unit)[:, None] * tf.matmul(
                tf.reshape(peers.weights, shape)[:, None], axes
            )[:, 0]
        self._blend *= float("low_rank" not in without)

    def _own_items(self, query: Query) -> tf.Tensor:
        """Set `items` to each query's row of `N`, and return its number of entries."""
        count, own = tf.cast(query.history.count, tf.float32), Edges.all(query.history).first(4 * LONGEST)
        self._own_scale = tf.maximum(count, 1) ** -USER_POWER
        weights = tf.gather(self._own_scale, own.owner) * tf.gather(self._tables.item_scale, own.target)
        self.items = WeightedNodes(own.size, own.owner, own.target, weights)
        return count

    def _own_circle(self, query: Query) -> tf.Tensor:
        """Set `friends` to each query's row of `A`, and return its number of entries. A one-way link counts half."""
        followed, followers = Edges.all(query.friends), Edges.of(self._tables.followers, query.user)
        weights = followed.values[:, WEIGHT] * (1 + followed.values[:, MUTUAL])
        circle = followed._replace(values=weights[:, None]).before(followers)
        count = tf.cast(circle.counts(), tf.float32) * float(self._homophily > 0)
        circle = circle.first(LONGEST if self._homophily else 0)
        weights = circle.values[:, 0] / 2 * tf.math.rsqrt(tf.gather(count, circle.owner))
        weights *= tf.gather(self._tables.circle_scale, circle.target)
        self.friends = WeightedNodes(circle.size, circle.owner, circle.target, weights)
        return count

    def retrieval(self, pool: Pool) -> tf.Tensor:
        """`[Q, P]`: a fixed blend of the filters, which picks the candidates."""
        tables = self._tables
        voted = [pool.sums(self._votes[name].counts) * share[:, None] for name, share in self._shares().items()]
        scores = pool.products(self._blend, tables.item_axes) + pool.column(tables.prior)
        return scores + tf.add_n(voted) * pool.column(tables.item_scale) if voted else scores

    def proposals(self, index: Index, count: tf.Tensor) -> list[tf.Tensor]:
        """Where the best of `retrieval` lie in a large catalogue."""
        found = search(index, tf.pad(self._blend, [[0, 0], [0, 1]], constant_values=1), count)
        for name in self._shares():
            votes = self._votes[name].counts.times(self._tables.item_scale)
            found.append(votes.best(count if name == "two_hop" else count // 4))
        return found

    def _shares(self) -> dict[str, tf.Tensor]:
        """Each `[Q]`: the votes' weights in `retrieval`."""
        votes = self._votes
        shares = {
            name: share * self._homophily / votes[name].size for name, share in SOCIAL_SHARES.items() if name in votes
        }
        return shares | ({"two_hop": self._tail} if "two_hop" in votes else {})

    def responses(self, rows: tf.Tensor, items: tf.Tensor) -> dict[str, tf.Tensor]:
        """Each `[B, N]`, relative to its size. The first is the user's own part of the blend."""
        tables, scale = self._tables, tf.gather(self._tables.item_scale, items)
        votes = {name: vote.counts.at(rows, items) * scale for name, vote in self._votes.items()}
        queries = {"blend": self._blend} | {name: query / self.size(query)[:, None] for name, query in self._bands()}
        responses = products(queries, tables.item_axes.rows, rows, items)
        responses["blend"] += tf.gather(tables.prior, items)
        responses["blend"] += votes.get("two_hop", 0.0) * tf.gather(self._tail, rows)[:, None]
        if "low_rank" in responses:
            responses["low_rank_cosine"] = responses["low_rank"] / (10 * tf.gather(tables.item_length, items) + 1e-3)
        responses |= {name: vote / tf.gather(self._votes[name].size, rows)[:, None] for name, vote in votes.items()}
        if "least_squares" not in self._without:
            responses["least_squares"] = 3 * dot(self._factors(), tables.item_factors, rows, items)
        return responses

    def facts(self) -> dict[str, tf.Tensor]:
        """Each `[Q]`: what describes the query, and how much each filter has to say to it."""
        popularity = self.items.total(tf.gather(self._tables.item_signals["popularity"], self.items.nodes))
        sizes = {name: vote.size for name, vote in self._votes.items()} | {"low_rank": self._taste_size}
        return {
            "activity": tf.math.log1p(self._liked),
            "circle": tf.math.log1p(self._circle),
            "items_popularity": popularity / (tf.minimum(self._liked, 4 * LONGEST) + 1),
            **{f"{name}_size": tf.math.log(size) for name, size in sizes.items()},
        }

    def _bands(self) -> list[tuple[str, tf.Tensor]]:
        if "low_rank" in self._without:
            return []
        bands = [("low_rank", self._taste), *((f"low_rank_{n}", _leading(self._taste, n)) for n in BANDS)]
        if "friends" not in self._without:
            theirs = self.friends.summed(self._tables.user_axes) * self._tables.axes_unit
            bands.append(("friends_low_rank", _leading(theirs, BANDS[-1])))
        return bands

    def _factors(self) -> tf.Tensor:
        """`[Q, rank]`: each query's least-squares factors, by conjugate gradients."""
        own, vectors = self.items, floats_at(self._tables.item_factors, self.items.nodes)
        direction = rest = own.total(vectors) * (1 + UNSEEN)
        solution, size = 0.0, _row_products(rest, rest)
        for _ in range(SOLVER_STEPS):
            image = direction + own.total(vectors * _row_products(vectors, tf.gather(direction, own.rows)))
            step = size / (_row_products(direction, image) + 1e-12)
            solution, rest, previous = solution + step * direction, rest - step * image, size
            size = _row_products(rest, rest)
            direction = rest + size / (previous + 1e-12) * direction
        return solution

    def _others(self, users: WeightedNodes, overlap: tf.Tensor) -> WeightedNodes:
        """A user with exactly the query's items has nothing to add, and would drown the rest."""
        own = tf.gather(self.items.total(tf.square(self.items.weights)), users.rows)
        distance = own + tf.gather(self._tables.energy, users.nodes) - 2 * overlap
        return users.only((distance > 1e-4 * own) | (own == 0))

    def _likeness(self, users: WeightedNodes, overlap: tf.Tensor) -> tf.Tensor:
        """Proportional to the cosine of each user with their query."""
        return overlap * tf.gather(self._tables.likeness_scale, users.nodes)

    def _reach(self, start: WeightedNodes, graph: tf.Tensor, scale: tf.Tensor) -> Sums:
        step = Step(start, graph, self._user_count, are_peers_scanned(self._user_count))
        return step.spread(start.weights * tf.gather(scale, start.nodes))

    def _social_poll(self, voters: WeightedNodes, overlap: tf.Tensor, name: str) -> dict[str, Vote]:
        alike = self._likeness(voters, overlap) / tf.gather(self._closest, voters.rows)
        return self._poll(voters, {name: voters.weights, f"alike_{name}": voters.weights * alike})

    def _poll(self, voters: WeightedNodes, weightings: dict[str, tf.Tensor]) -> dict[str, Vote]:
        step = Step(voters, self._tables.walks.user_items, self._item_count)
        scale, energy = (tf.gather(table, voters.nodes) for table in (self._tables.user_scale, self._tables.energy))
        return {
            name: Vote(step.spread(weights * scale), self._root_mean(voters.total(tf.square(weights) * energy)))
            for name, weights in weightings.items()
            if name not in self._without
        }

    def size(self, query: tf.Tensor) -> tf.Tensor:
        """The root mean square of a low-rank response over the catalogue."""
        return self._root_mean(tf.reduce_sum(tf.square(query) * self._tables.power, 1))

    def _root_mean(self, squares: tf.Tensor) -> tf.Tensor:
        return tf.stop_gradient(tf.sqrt(squares / self._item_count) + 1e-7)


def _leading(query: tf.Tensor, axes: int) -> tf.Tensor:
    return query * [float(axis < axes) for axis in range(query.shape[1])]


def _highest(values: tf.Tensor, nodes: WeightedNodes) -> tf.Tensor:
    return tf.math.unsorted_segment_max(values, nodes.rows, nodes.size)


def _row_products(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(left * right, 1, keepdims=True)
