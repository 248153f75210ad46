"""The item table's categories and lists: the tags that an item shares with the user's, and those that go together."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from models.data.attributes import tag_matrix
from models.data.neighbours import Neighbours, strongest_entries
from models.data.problem import Problem
from models.data.requests import NOTHING
from models.data.sizes import vector_width
from models.data.spectrum import spectrum
from models.data.view import View
from models.framework import tf
from models.kith.ranking.clock import Clock, busy_now, clock_of, item_counts
from models.kith.ranking.context import Context
from models.kith.ranking.neighbours import divided, spread
from models.kith.ranking.signal import Features, Response, Signal, of_items, single
from models.kith.ranking.tables import Tables
from models.layers import top_k
from models.layers.products import Keys
from models.retrieval.pools import Source
from models.tracing import as_tensors

WIDTH = 10  # of an item's tags, the rarest count
COMMON, RANK = 512, 48  # tags that have a lift with each other; and the rank of the vectors that retrieve
MEMBERS, SEARCHED_TAGS = 32, 12  # a large catalogue is searched through the members of the user's heaviest tags
SAMPLED_USERS, SAMPLED_EVENTS = 1 << 17, 1 << 21  # the most that the lifts are measured on


class TagTables(NamedTuple):
    tags: Neighbours  # each item's, numbered from 1 and weighted by rarity
    vectors: Keys  # [I, RANK]
    columns: dict[str, Any]  # each [I]
    lifts: dict[str, Any]  # each [C, C]: the logarithm of how much likelier one tag is, given another
    members: Any  # [T, MEMBERS], each tag's most popular items, and some that have no events
    clock: Clock  # of each item's tags; NOTHING unless the data is timed


class Tags(Signal):
    name = "tags"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        tags = tag_matrix(problem.dataset.item_table)
        tags = divided(sp.hstack([sp.csr_array((problem.items, 1)), tags], "csr"), 0, 0.25)
        self.matrix = sp.diags_array(1 / np.sqrt(tags.power(2).sum(1) + 1e-12)).tocsr() @ tags

    def applies(self) -> bool:
        return self.matrix.nnz > 0

    def build(self, view: View, shared: Tables) -> TagTables:
        problem, matrix = self.problem, self.matrix
        shares = sp.diags_array(1 / (matrix.sum(1) + 1e-12)).tocsr() @ matrix
        popularity, warm = np.log1p(view.popularity), (view.popularity > 0).astype(np.float32)
        # A tag's mean over the other items that have it, so that an item with no events is described as others are.
        others = matrix.sign()
        total, count = (shares @ (others.T @ values) - values for values in (popularity, warm))
        columns = {"tag_popularity": (total + popularity.sum() / max(warm.sum(), 1)) / (np.maximum(count, 0) + 1)}
        columns |= {"tag_size": np.log1p(np.maximum(count, 0)), "tag_count": np.log1p(others.sum(1))}
        liked, common = problem.matrix(view.positive)[:: problem.users // SAMPLED_USERS + 1], shares[:, :COMMON]
        weights = 1 / np.maximum(liked.sum(1), 1)
        profiles, own = liked @ common, sp.diags_array(liked.T @ weights)
        lifts = {"tag_affinity": _lifts(profiles.T @ sp.diags_array(weights) @ profiles - common.T @ own @ common)}
        clock = NOTHING
        if view.dataset.timed:
            log = view.event_log
            after = np.arange(0, len(log.user) - 1, len(log.user) // SAMPLED_EVENTS + 1)
            after = after[log.user[after] == log.user[after + 1]]
            lifts["tag_follows"] = _lifts(common[log.item[after]].T @ common[log.item[after + 1]])
            clock = clock_of(view, others.T @ item_counts(view))
            clock = clock._replace(lifts=(shares @ clock.lifts).astype(np.float32))
        return TagTables(*self._fixed, single(columns), lifts, self._members(view), clock)

    @cached_property
    def _fixed(self) -> tuple[Neighbours, Keys]:
        """The `tags` and `vectors`, which are the same in every view."""
        matrix, rank = self.matrix, vector_width(self.problem.users + self.problem.items, RANK)
        left, power, _ = spectrum(matrix.astype(np.float32), max(min(rank, matrix.shape[1] - 1), 1))
        width = int(np.clip(np.diff(matrix.indptr).max(), 1, WIDTH))
        return as_tensors((strongest_entries(matrix, width), Keys.stored(left * np.sqrt(power))))

    def _members(self, view: View) -> np.ndarray:
        items, halves = self.matrix.T.tocsr(), []
        unused = (view.popularity == 0) * np.random.default_rng(0).random(self.problem.items, np.float32)
        for standing, width in ((view.popularity + 0.5, MEMBERS - MEMBERS // 4), (unused, MEMBERS // 4)):
            items.data = standing[items.indices]
            halves.append(strongest_entries(items, width).nodes)
        return np.hstack(halves)

    def respond(self, tables: TagTables, context: Context) -> Response:
        tags, starts = self.matrix.shape[1], {"all": context.liked(256)}
        starts |= context.faded if tables.clock else {}
        profiles = {
            f"tags_{name}": spread(start, tables.tags, tags, whole=True).table for name, start in starts.items()
        }
        lifted = {"tag_affinity": profiles["tags_all"]} | (
            {"tag_follows": profiles["tags_last"]} if tables.clock else {}
        )
        for name, profile in lifted.items():
            common = tables.lifts[name].shape[0]
            shares = tf.math.divide_no_nan(profile[:, :common], tf.reduce_sum(profile, 1, keepdims=True))
            lifted[name] = tf.pad(tf.matmul(shares, tables.lifts[name]), [[0, 0], [0, tags - common]])
        every = tf.reshape(tf.stack([*profiles.values(), *lifted.values()], 2), [-1, len(profiles) + len(lifted)])

        def features(rows: tf.Tensor, items: tf.Tensor) -> Features:
            cells = rows[:, None, None] * tags + tf.gather(tables.tags.nodes, items)
            weights = tf.gather(tables.tags.weights, items)
            sums = tf.unstack(tf.reduce_sum(tf.gather(every, cells) * weights[..., None], 2), axis=2)
            found = {name: tf.math.log1p(30 * shared) for name, shared in zip(profiles, sums, strict=False)}
            total = tf.reduce_sum(weights, 2) + 1e-6
            found |= {name: lift / total for name, lift in zip(lifted, sums[len(profiles) :], strict=True)}
            found |= busy_now(tables.clock, context, rows, items, "tag") if tables.clock else {}
            return found | of_items(tables.columns, items)

        def fit() -> Source:
            taste = tf.add_n([start.summed(tables.vectors.rows) for name, start in starts.items() if name != "last"])

            def propose(count: tf.Tensor) -> list[tf.Tensor]:
                searched = min(SEARCHED_TAGS, tags)
                heaviest, _ = top_k.best_items(profiles["tags_all"] + profiles.get("tags_latest", 0.0), searched)
                return [tf.reshape(tf.gather(tables.members, heaviest), [-1, searched * MEMBERS])]

            taste = tf.nn.l2_normalize(taste, 1)
            return Source(lambda pool: tf.nn.relu(pool.products(taste, tables.vectors)) + 0.1, propose)

        return Response(features, {"tag_focus": tf.norm(profiles["tags_all"], axis=1)}, fit=fit)


def _lifts(together: sp.csr_array) -> np.ndarray:
    counts = np.maximum(together.toarray(), 0)
    usual = (counts.sum(0) + 1e-3) / (counts.sum() + 1e-3 * len(counts))
    return np.log((counts + 30 * usual) / (counts.sum(1, keepdims=True) + 30) / usual).astype(np.float32)
