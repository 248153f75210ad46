"""Stage 6: each item's strongest co-click links in every view, by sparse products.

A task has the items of a few shards, and is sent every click of the users who clicked one of them. One product over
all rows finds the pairs that pass the threshold anywhere. Each view's count then takes another product, but only
among the items of those pairs.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.runner import Addressed, Report
from features.transforms.plan import ShuffleWork

PAIRS_AT_ONCE = 1 << 24
SHARDS_AT_ONCE = 4  # a click is nine bytes, far less than a row of the earlier stages


class CoClicking(ShuffleWork):
    def tasks(self) -> range:
        return range(len(self.plan.users))

    def shards(self) -> int:
        return -(-len(self.plan.items) // SHARDS_AT_ONCE)

    def scatter(self, shard: int) -> Addressed:
        clicks = self.workspace.read("clicks", shard)
        start = blocks.run_starts(clicks["user"])
        length = np.diff(start, append=len(clicks["user"]))
        group = np.digitize(clicks["item"], self.plan.first_item[::SHARDS_AT_ONCE]) - 1
        wanted = np.sort(pd.unique(group << 32 | np.repeat(np.arange(len(start)), length)))
        parts = np.split(wanted & 0xFFFFFFFF, np.searchsorted(wanted >> 32, range(1, self.shards())))
        for number, users in enumerate(parts):
            if len(users) or shard == 0:  # every group must get something
                yield number, "clicks", blocks.take(clicks, blocks.run_positions(start[users], length[users]))

    def gather(self, group: int, given: dict[str, Block]) -> Report:
        clicks, firsts = given.pop("clicks"), [*self.plan.first_item, self.plan.counts["items"] + 1]
        index = sparse.get_index_dtype(maxval=len(clicks["item"]))
        ends = np.append(blocks.run_starts(clicks.pop("user")), len(clicks["item"])).astype(index)
        # Each entry holds its row's fold, plus one so that no entry is zero.
        by_user = sparse.csr_array((clicks["fold"] + 1, clicks["item"], ends), (len(ends) - 1, firsts[-1]))
        shards = range(len(self.plan.items))[group * SHARDS_AT_ONCE :][:SHARDS_AT_ONCE]
        best = self._links(by_user, firsts[shards[0]], firsts[shards[-1] + 1])
        for shard in shards:
            own = (best["item"] >= firsts[shard]) & (best["item"] < firsts[shard + 1])
            self.plan.store("coclicks", shard, blocks.take(best, own))
        return {"coclicks": len(best["item"])}

    def _links(self, by_user: sparse.csr_array, first: int, end: int) -> Block:
        """The strongest links of the items from `first` up to `end`."""
        by_item, every = by_user[:, first:end].T.tocsr(), _ones(by_user)
        # Rare items are linked to a few popular ones alone, so a batch of them has little to count in each view.
        order = np.argsort(np.diff(by_item.indptr), kind="stable")
        nobody = np.zeros(0, np.int32)
        found = [{"item": nobody, "other": nobody, "count": np.zeros((0, self.settings.folds + 2), np.int32)}]
        for batch in blocks.batches((_ones(by_item) @ np.diff(by_user.indptr).astype(np.int64))[order], PAIRS_AT_ONCE):
            left, items = by_item[order[batch]], (order[batch] + first).astype(np.int32)
            found.append(self._count(left, by_user, items, _ones(left) @ every))
        return self._strongest(blocks.concat(found))

    def _count(
        self, left: sparse.csr_array, by_user: sparse.csr_array, items: np.ndarray, total: sparse.csr_array
    ) -> Block:
        folds = self.settings.folds
        passing = np.flatnonzero(total.data > self.settings.tau)
        row = np.searchsorted(total.indptr, passing, side="right") - 1
        passing, row = (each[items[row] != total.indices[passing]] for each in (passing, row))
        alive, row = np.unique(row, return_inverse=True)
        others, column = np.unique(total.indices[passing], return_inverse=True)
        cells = row.astype(np.int32), column.astype(np.int32)
        candidates = sparse.csr_array((total.data[passing], cells), (len(alive), len(others)))
        pattern, left = candidates.sign(), left[alive]
        users = np.flatnonzero(np.bincount(left.indices, minlength=left.shape[1]))
        left, right = left[:, users], by_user[users][:, others]

        def pairs(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
            """For each candidate, its users whose two rows are in these folds, each given as `[K + 1]` flags."""
            product = _ones(left, ours) @ _ones(right, theirs)
            sampled = product.multiply(pattern) + pattern  # adding keeps the zeros in place
            sampled.sort_indices()
            return sampled.data - 1

        def touching(fold: int, among: np.ndarray) -> np.ndarray:
            """The users of whose two rows `among` these folds at least one is in `fold`. Both products are small."""
            only = np.arange(folds + 1) == fold
            return pairs(only, among) + pairs(among & ~only, only)

        every = np.arange(folds + 1)
        count = [candidates.data - touching(folds, every <= folds), candidates.data]
        in_train, by_time = count[0], bool(self.plan.facts["fold_starts"])
        for fold in reversed(range(folds)):  # in folds by time, a view is the next one without its last fold
            larger, among = (count[0], every <= fold) if by_time else (in_train, every < folds)
            count.insert(0, larger - touching(fold, among))
        item = np.repeat(items[alive], np.diff(candidates.indptr))
        return self._strongest({"item": item, "other": others[candidates.indices], "count": np.stack(count, axis=1)})

    def _strongest(self, pairs: Block) -> Block:
        """Zero the counts that are not among an item's highest in their view. Ties go to the earlier id."""
        pairs = blocks.take(pairs, np.argsort(pairs["item"].astype(np.int64) << 32 | pairs["other"], kind="stable"))
        item = pairs["item"].astype(np.int64)
        kept = np.zeros_like(pairs["count"])
        for view, count in enumerate(pairs["count"].T):
            passing = np.flatnonzero(count > self.settings.tau)
            order = passing[np.argsort((item[passing] << 32) - count[passing], kind="stable")]
            top = order[blocks.rank_in_run(item[order]) < self.settings.coclick_neighbours]
            kept[top, view] = count[top]
        return blocks.take(pairs | {"count": kept}, kept.any(axis=1))


def _ones(matrix: sparse.csr_array, folds: np.ndarray | None = None) -> sparse.csr_array:
    """A 1 for each entry, or for each one whose fold is flagged."""
    indices, ends = matrix.indices, matrix.indptr
    if folds is not None:
        kept = np.flatnonzero(np.r_[False, folds][matrix.data])
        indices, ends = indices[kept], np.searchsorted(kept, ends).astype(ends.dtype)
    return sparse.csr_array((np.ones(len(indices), np.int32), indices, ends), matrix.shape)
