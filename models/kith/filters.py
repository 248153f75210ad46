"""The ranking model's linear filters: what a user's items, like-minded users and friends say about every item.

`N` is the degree-normalised matrix of liked rows, `U Σ Vᵀ` its truncated SVD, and `A` the normalised trust graph.
A filter is a weight for each other user, applied to `N`; nothing user-by-user or item-by-item is ever stored.
"""

from typing import Any

from models.data.taste import RIDGE
from models.framework import tf
from models.layers import graphs
from models.layers.products import dot
from models.recommender import Tables

BANDS = (16, 64)  # the leading axes of the low-rank filter are signals of their own
TRANSPOSES = {"likes": "fans", "fans": "likes", "circle": "circle"}
SHORTLIST = {"two_hop": 1.0, "friends": 0.15, "friends_of_friends": 0.3}  # weights in the retrieval score


class Filters:
    """Every filter's response for a block of `B` users. Columns are users, so that sparse products vectorise."""

    def __init__(self, nodes: Tables, users: tf.Tensor, without: tuple[str, ...]) -> None:
        self._nodes, self._users, self._without = nodes, users, without
        self._user_count, self._item_count = nodes["user_axes"].shape[0], nodes["item_axes"].shape[0]
        power, block = nodes["power"], tf.shape(users)[0]
        sizes = {"likes": (self._user_count, self._item_count), "fans": (self._item_count, self._user_count)}
        sizes["circle"] = (self._user_count, self._user_count)
        self._matrices = {name: self._compressed_rows(name, *shape) for name, shape in sizes.items()}
        # The two inputs: weights of the user's own items and friends. Explanations differentiate by them.
        self.item_cells, self.item_weights = self._row("likes")
        self.friend_cells, self.friend_weights = self._row("circle")
        own = tf.scatter_nd(self.item_cells, self.item_weights, [self._item_count, block])
        friends = tf.scatter_nd(self.friend_cells, self.friend_weights, [self._user_count, block])

        overlap = self._others(self._product("likes", own))
        likeness = overlap * nodes["user_scale"][:, None]
        likeness *= 1 / (tf.stop_gradient(tf.reduce_max(likeness, 0)) + 1e-9)
        further = self._others(self._product("circle", friends))
        weights = {
            "two_hop": {"two_hop": overlap},
            "neighbours": {"neighbours": tf.square(tf.square(likeness))},
            "friends": {"friends": friends, "alike_friends": friends * likeness},
            "friends_of_friends": {"friends_of_friends": further, "alike_friends_of_friends": further * likeness},
        }
        weights = {
            name: value for group, members in weights.items() if group not in without for name, value in members.items()
        }
        self._votes = {name: self._product("fans", value) for name, value in weights.items()}  # [I, B]
        self._sizes = {name: _root_mean_square(votes) for name, votes in self._votes.items()}

        # A ridge auto-encoder scales each axis by σ² / (σ² + λ). Beyond the truncation that is nearly σ² / λ, which
        # is the two-hop walk, so the walk with its leading axes corrected gives the whole auto-encoder.
        self._tail = RIDGE + power[-1] / 2
        self._taste = self._summed(self.item_cells, self.item_weights, "item_axes") / (power + RIDGE)
        self._correction = self._taste * (1 - (power + RIDGE) / self._tail)
        self._circle_taste = self._summed(self.friend_cells, self.friend_weights, "user_axes")
        self._sizes["low_rank"] = self._size(self._taste)

    def retrieval(self) -> tf.Tensor:
        """`[B, I]`: a fixed blend of the filters, which picks the candidates."""
        query, scales = self._blend()
        scores = tf.matmul(query, self._nodes["item_axes"], transpose_b=True) + self._nodes["trend"]
        return (
            scores + tf.transpose(tf.add_n([self._votes[name] * scale for name, scale in scales.items()]))
            if scales
            else scores
        )

    def signals(self, items: tf.Tensor) -> tf.Tensor:
        """`[B, N, signals]`. The first is the retrieval score; each filter's is relative to its size for that user."""
        nodes, sizes = self._nodes, self._sizes
        cells = items * tf.shape(items)[0] + tf.range(tf.shape(items)[0])[:, None]
        votes = {name: tf.gather(tf.reshape(value, [-1]), cells) for name, value in self._votes.items()}
        rank, (blend, scales) = self._taste.shape[1], self._blend()
        queries = [blend]
        if "low_rank" not in self._without:
            queries += [_leading(self._taste, band, rank) for band in (rank, *BANDS)]
            queries += [] if "friends" in self._without else [_leading(self._circle_taste, rank, rank)]
            queries[1:] = [query / self._size(query)[:, None] for query in queries[1:]]
        blend, *responses = tf.unstack(tf.matmul(tf.gather(nodes["item_axes"], items), tf.stack(queries, 2)), axis=2)
        blend += tf.gather(nodes["trend"], items) + sum(votes[name] * scale[:, None] for name, scale in scales.items())
        responses += [responses[0] / (10 * tf.gather(nodes["item_length"], items) + 1e-3)] if responses else []
        responses += [votes[name] / sizes[name][:, None] for name in votes]
        if "least_squares" not in self._without:
            responses.append(3 * dot(nodes, self._users, items, "user_factors", "item_factors"))
        of_user = tf.concat(
            [tf.gather(nodes["user_signals"], self._users), tf.math.log(tf.stack(list(sizes.values()), 1))], 1
        )
        of_user = tf.gather(of_user, tf.range(tf.shape(items)[0])[:, None] + tf.zeros_like(items))
        return tf.concat(
            [_compressed(tf.stack([blend, *responses], 2)), tf.gather(nodes["item_signals"], items), of_user], 2
        )

    def _blend(self) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        """The retrieval score's low-rank query, and the factor on each user's votes."""
        own = self._sizes["low_rank"]
        scales = {name: share / self._sizes[name] for name, share in SHORTLIST.items() if name in self._votes}
        query = 0.5 * _leading(self._taste, BANDS[-1], self._taste.shape[1])
        if "two_hop" in scales:
            scales["two_hop"] = SHORTLIST["two_hop"] / (self._tail * own)
        query += self._correction if "two_hop" in scales else self._taste
        return query * float("low_rank" not in self._without) / own[:, None], scales

    def _row(self, name: str) -> tuple[tf.Tensor, tf.Tensor]:
        graph = self._nodes[name]
        column, edges = graphs.edge_positions(graph, self._users)
        return tf.stack([tf.gather(graph.target, edges), column], 1), tf.gather(graph.values, edges)[:, 0]

    def _summed(self, cells: tf.Tensor, weights: tf.Tensor, table: str) -> tf.Tensor:
        vectors = tf.gather(self._nodes[table], cells[:, 0]) * weights[:, None]
        return tf.math.unsorted_segment_sum(vectors, cells[:, 1], tf.shape(self._users)[0])

    def _product(self, name: str, dense: tf.Tensor) -> tf.Tensor:
        """The gradient is a product with the transpose, which is stored too."""

        @tf.custom_gradient
        def product(dense: tf.Tensor) -> tuple[tf.Tensor, Any]:
            return times(name, dense), lambda slope: times(TRANSPOSES[name], slope)

        def times(name: str, dense: tf.Tensor) -> tf.Tensor:
            result = tf.raw_ops.SparseMatrixMatMul(a=self._matrices[name], b=dense)
            return tf.ensure_shape(result, [self._item_count if name == "fans" else self._user_count, None])

        return product(dense)

    def _compressed_rows(self, name: str, *shape: int) -> tf.Tensor:
        """TensorFlow multiplies this form seven times faster than a `SparseTensor`, but cannot store it."""
        cells, values = self._nodes[f"{name}_matrix"]
        return tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=cells, values=values, dense_shape=tf.constant(shape, tf.int64)
        )

    def _others(self, weights: tf.Tensor) -> tf.Tensor:
        own = tf.stack([self._users, tf.range(tf.shape(self._users)[0])], 1)
        return tf.tensor_scatter_nd_update(weights, own, tf.zeros_like(self._users, tf.float32))

    def _size(self, query: tf.Tensor) -> tf.Tensor:
        """The root mean square of a low-rank response over the catalogue."""
        return tf.stop_gradient(
            tf.sqrt(tf.reduce_sum(tf.square(query) * self._nodes["power"], 1) / self._item_count) + 1e-7
        )


def signal_count(without: tuple[str, ...], item_signals: int) -> int:
    votes = sum(
        count
        for group, count in (("two_hop", 1), ("neighbours", 1), ("friends", 2), ("friends_of_friends", 2))
        if group not in without
    )
    low_rank = 0 if "low_rank" in without else 2 + len(BANDS) + ("friends" not in without)
    return 1 + ("least_squares" not in without) + low_rank + 2 * votes + item_signals + 4


def _root_mean_square(votes: tf.Tensor) -> tf.Tensor:
    return tf.stop_gradient(tf.sqrt(tf.reduce_mean(tf.square(votes), 0)) + 1e-7)


def _leading(query: tf.Tensor, axes: int, rank: int) -> tf.Tensor:
    query = query[:, :axes]
    return tf.pad(query, [[0, 0], [0, rank - query.shape[1]]])


def _compressed(values: tf.Tensor) -> tf.Tensor:
    return tf.sign(values) * tf.math.log1p(tf.abs(values))
