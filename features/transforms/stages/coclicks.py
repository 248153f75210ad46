"""Stage 6: each item's strongest co-click links in every view, by sparse products.

A task holds one shard's items and meets the other shards a few at a time. One product over all rows finds the
pairs that pass the threshold anywhere. A view's count is then a larger view's, minus the pairs of rows that
touch the fold between them; those products are small, as one side of each pair is a single fold.
"""

from itertools import accumulate

import numpy as np
from scipy import sparse

from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.runner import Report
from features.transforms.plan import MapWork

PAIRS_AT_ONCE = 1 << 24
SHARDS_AT_ONCE = 12  # a click is nine bytes, far less than a row of the earlier stages


class CoClicking(MapWork):
    def tasks(self) -> range:
        return range(len(self.plan.items))

    def run(self, shard: int) -> Report:
        ours = self.workspace.read("clicks", shard)
        users, user = np.unique(ours["user"], return_inverse=True)
        items, item = np.unique(ours["item"], return_inverse=True)
        # Each entry holds its row's fold, plus one so that no entry is zero.
        left = _matrix(ours["fold"] + 1, item, user, (len(items), len(users)))
        place = np.full(users.max(initial=0) + 2, -1, np.int32)
        place[users] = np.arange(len(users))
        nobody = np.zeros(0, np.int32)
        best = {"item": nobody, "other": nobody, "count": np.zeros((0, self.settings.folds + 2), np.int32)}
        for first in range(0, len(self.plan.items) if len(items) else 0, SHARDS_AT_ONCE):
            group = self.tasks()[first : first + SHARDS_AT_ONCE]
            right, others = self._layers(blocks.concat([self._clicks_of(place, other) for other in group]), len(users))
            pairs = left.sign() @ np.diff(right.indptr)[-len(users) :]
            found = [
                self._count(left[part], right, items[part], others) for part in blocks.batches(pairs, PAIRS_AT_ONCE)
            ]
            best = self._strongest(blocks.concat([best, *found]))
        self.plan.store("coclicks", shard, best)
        return {"coclicks": len(best["item"])}

    def _clicks_of(self, place: np.ndarray, shard: int) -> Block:
        """A shard's clicks by the users who have a `place`, which replaces their number. They stand by item."""
        clicks = self.workspace.read("clicks", shard)
        clicks["user"] = place.take(clicks["user"], mode="clip")
        return blocks.take(clicks, clicks["user"] >= 0)

    def _layers(self, clicks: Block, users: int) -> tuple[sparse.csr_array, np.ndarray]:
        """Matrices of users by items, one below the other: each fold, then the train rows, then all rows.

        In folds by time, the matrix of a train fold also holds the folds before it.

        Also the item of each column. As the clicks stand by item, transposing builds each matrix without a sort.
        """
        folds, starts = self.settings.folds, blocks.run_starts(clicks["item"])
        index = sparse.get_index_dtype(maxval=max(len(clicks["item"]), users * (folds + 3)))
        user, fold = clicks["user"].astype(index), clicks["fold"].astype(index)
        columns = np.append(starts, len(user)).astype(index)
        by_fold = sparse.csc_array(
            (np.ones(len(user), np.int32), user + users * fold, columns), (users * (folds + 1), len(starts))
        )
        by_fold = by_fold.tocsr()
        if self.plan.facts["fold_starts"]:
            layers = [by_fold[n * users : (n + 1) * users] for n in range(folds + 1)]
            by_fold = sparse.vstack([*accumulate(layers[:-1]), layers[-1]], format="csr")
        every = sparse.csc_array(((fold < folds).astype(np.int32), user, columns), (users, len(starts))).tocsr()
        train = every.copy()
        train.eliminate_zeros()
        every.data[:] = 1
        return sparse.vstack([by_fold, train, every], format="csr"), clicks["item"][starts]

    def _count(self, left: sparse.csr_array, right: sparse.csr_array, items: np.ndarray, others: np.ndarray) -> Block:
        folds = self.settings.folds
        train_layer, full_layer = folds + 1, folds + 2
        total = _product(left, right, np.full(folds + 1, full_layer))
        passing = np.flatnonzero(total.data > self.settings.tau)
        row = np.searchsorted(total.indptr, passing, side="right") - 1
        passing, row = (each[items[row] != others[total.indices[passing]]] for each in (passing, row))
        alive, row = np.unique(row, return_inverse=True)
        candidates = _matrix(total.data[passing], row, total.indices[passing], (len(alive), len(others)))
        pattern, left = candidates.sign(), left[alive]

        def pairs_in(layers: np.ndarray) -> np.ndarray:
            """For each candidate, the pairs of an item's row with a row of the layer that its fold names."""
            sampled = _product(left, right, layers).multiply(pattern) + pattern  # adding keeps the zeros in place
            sampled.sort_indices()
            return sampled.data - 1

        def touching(fold: int, among: int) -> np.ndarray:
            """For each candidate, the pairs of rows in the layer `among` of which either row is in `fold`."""
            layers = np.full(folds + 1, fold)
            layers[folds] = -1
            layers[fold] = among
            return pairs_in(layers)

        in_train = candidates.data - touching(folds, full_layer)
        if self.plan.facts["fold_starts"]:  # a fold's layer holds the earlier folds too
            fold = np.arange(folds + 1)
            in_folds = (pairs_in(np.where(fold < view, view - 1, -1)) for view in range(folds))
        else:
            in_folds = (in_train - touching(fold, train_layer) for fold in range(folds))
        count = [*in_folds, in_train, candidates.data]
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


def _matrix(value: np.ndarray, row: np.ndarray, column: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    index = sparse.get_index_dtype(maxval=max(shape))
    return sparse.csr_array((value.astype(np.int32), (row.astype(index), column.astype(index))), shape=shape)


def _product(left: sparse.csr_array, right: sparse.csr_array, layers: np.ndarray) -> sparse.csr_array:
    """Multiply each entry of `left` by the layer of `right` that `layers` names for its fold; -1 names none."""
    layer = layers.astype(right.indices.dtype)[left.data - 1]
    column = left.indices + left.shape[1] * layer.clip(min=0)
    used = (layer >= 0).astype(np.int32)
    chosen = sparse.csr_array((used, column, left.indptr.copy()), shape=(left.shape[0], right.shape[0]))
    chosen.eliminate_zeros()
    return chosen @ right
