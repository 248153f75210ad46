"""Stage 5: each link's trust strength and reciprocity in every view.

A task holds one shard's links and histories, and meets the friends' shards one at a time.
"""

import numpy as np

from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.hashing import content_sum, draw, pair_key
from features.transforms.engine.runner import Report
from features.transforms.plan import MapWork
from features.transforms.stages.statistics import TOLERANCE

LOOKUPS_AT_ONCE = 1 << 20


class Trust(MapWork):
    def tasks(self) -> range:
        return range(len(self.plan.users))

    def run(self, shard: int) -> Report:
        links = self.workspace.read("merged-links", shard)
        key = pair_key(self.workspace.read("user-ids", shard)["id"].take(links["user"]), links["friend"])
        friend, shared = self._meet_friends(shard, links)
        cut = self.plan.facts["split"]["cut"]
        cut = np.inf if cut is None else cut
        late = links["timestamp"] > cut
        reciprocal = np.repeat(links["returned"][:, None], self.settings.folds + 2, axis=1)
        reciprocal[late | (links["returned_at"] > cut), :-1] = False
        if starts := self.plan.facts["fold_starts"]:
            later = np.fmax(links["timestamp"], links["returned_at"])
            reciprocal[:, : self.settings.folds] &= ~(later[:, None] >= [starts[0], *starts])
        extra = {name: links[name].astype(np.float32) for name in links if name.startswith("extra_")}
        stored = {
            "user": links["user"] + self.plan.first_user[shard],
            "friend": friend,
            "weight": links["weight"],
            "timestamp": links["timestamp"],
            "late": late,
            "reciprocal": reciprocal,
            "strength": 1 + shared,
        } | extra
        order = np.lexsort((draw(key, "order", self.settings.split_seed), links["user"]))
        self.plan.store("links", shard, blocks.take(stored, order))
        return {"late_links": int(late.sum()), "content": content_sum(key, links["weight"], late, *extra.values())}

    def _meet_friends(self, shard: int, links: Block) -> tuple[np.ndarray, np.ndarray]:
        """The friends' numbers [L], and the items on which each link's two users agree [L, V]."""
        home = self.plan.users.shard_of(links["friend"])
        numbers = np.zeros(len(home), np.int32)
        shared = np.zeros((len(home), self.settings.folds + 2), np.int32)
        ours = self._histories(shard)
        order = np.argsort(home, kind="stable")
        for start, end in zip(blocks.run_starts(home[order]), blocks.run_ends(home[order]), strict=True):
            chosen, other = order[start : end + 1], int(home[order[start]])
            ids, theirs = self.workspace.read("user-ids", other)["id"], self._histories(other)
            user, friend = links["user"][chosen], blocks.positions_in(links["friend"].take(chosen), ids)
            numbers[chosen] = friend + self.plan.first_user[other]
            # Walk the shorter history and search the longer, so that a giant user costs no more than their friends.
            walk = ours["length"][user] <= theirs["length"][friend]
            shared[chosen[walk]] = self._agreements(ours, user[walk], theirs, friend[walk])
            shared[chosen[~walk]] = self._agreements(theirs, friend[~walk], ours, user[~walk])
        return numbers, shared

    def _histories(self, shard: int) -> Block:
        """A shard's rows by user and item, and each user's `start` and `length` among them."""
        length = self.workspace.read("history-lengths", shard)["length"].astype(np.int64)
        return self.workspace.read("histories", shard) | {"start": length.cumsum() - length, "length": length}

    def _agreements(self, walked: Block, walker: np.ndarray, searched: Block, owner: np.ndarray) -> np.ndarray:
        shared = np.zeros((len(walker), self.settings.folds + 2), np.int32)
        widest = self.plan.facts["delta"] + TOLERANCE * self.plan.facts["step"]  # with room for float error
        order = np.argsort(owner)  # searches in one history follow each other, and so stay in the cache
        start, length = walked["start"][walker[order]], walked["length"][walker[order]]
        for batch in blocks.batches(length, LOOKUPS_AT_ONCE):
            links, lengths = order[batch], length[batch]
            link = np.repeat(np.arange(len(links)), lengths)
            row = np.arange(len(link)) + (start[batch] - (lengths.cumsum() - lengths))[link]
            wanted = (owner[links].astype(np.int64) << 32)[link] | walked["key"][row] & 0xFFFFFFFF
            match = np.searchsorted(searched["key"], wanted).clip(max=len(searched["key"]) - 1)
            both = np.flatnonzero(searched["key"][match] == wanted)
            # NaN compares false, so an unrated row agrees with any.
            both = both[~(abs(walked["rating"][row[both]] - searched["rating"][match[both]]) > widest)]
            both = both[walked["negative"][row[both]] == searched["negative"][match[both]]]
            folds = walked["fold"][row[both]], searched["fold"][match[both]]
            shared[links] = self._count_in_views(link[both], *folds, len(links))
        return shared

    def _count_in_views(self, link: np.ndarray, first: np.ndarray, second: np.ndarray, links: int) -> np.ndarray:
        """How many of each link's pairs of rows, with these folds, every view holds both of."""
        folds = self.settings.folds
        if self.plan.facts["fold_starts"]:  # a pair of rows counts in every view after its later row's fold
            joined = np.bincount(link * (folds + 2) + np.maximum(first, second) + 1, minlength=links * (folds + 2))
            return joined.reshape(links, folds + 2).cumsum(1)
        train = (first < folds) & (second < folds)
        cells = np.concatenate([(link * folds + first)[train], (link * folds + second)[train & (first != second)]])
        hidden = np.bincount(cells, minlength=links * folds).reshape(links, folds)
        in_train = np.bincount(link[train], minlength=links)
        return np.column_stack([in_train[:, None] - hidden, in_train, np.bincount(link, minlength=links)])
