"""Stage 5: each link's trust strength and reciprocity in every view.

Each user's history is sent once to every shard that has a link to them, so the work is linear in the links.
"""

import numpy as np

from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.hashing import content_sum, draw, pair_key
from features.transforms.engine.runner import Addressed, Report
from features.transforms.plan import ShuffleWork
from features.transforms.stages.statistics import TOLERANCE

LOOKUPS_AT_ONCE = 1 << 20


class Trust(ShuffleWork):
    def tasks(self) -> range:
        return range(len(self.plan.users))

    def shards(self) -> int:
        return len(self.plan.users)

    def scatter(self, shard: int) -> Addressed:
        followed, ids = self.workspace.read("followed", shard), self.workspace.read("user-ids", shard)["id"]
        rows, first = self._histories(shard), self.plan.first_user[shard]
        start, length = rows.pop("start"), rows.pop("length")
        rows["key"] = rows["key"] + (first << 32)
        parts = np.split(followed["user"], np.searchsorted(followed["by_shard"], range(1, self.shards())))
        for other, users in enumerate(parts):
            if len(users) or other == shard:  # every shard must get something
                yield other, "friends", {"id": ids.take(users), "number": users + first, "length": length[users]}
                yield other, "histories", blocks.take(rows, blocks.run_positions(start[users], length[users]))

    def gather(self, shard: int, given: dict[str, Block]) -> Report:
        links = self.workspace.read("merged-links", shard)
        key = pair_key(self.workspace.read("user-ids", shard)["id"].take(links["user"]), links["friend"])
        friend, shared = self._meet_friends(shard, links, given)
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

    def _meet_friends(self, shard: int, links: Block, given: dict[str, Block]) -> tuple[np.ndarray, np.ndarray]:
        """The friends' numbers [L], and the items on which each link's two users agree [L, V]."""
        friends = blocks.take(given["friends"], np.argsort(given["friends"]["number"]))
        length, rows = friends["length"], given.pop("histories")
        theirs = blocks.take(rows, np.argsort(rows["key"], kind="stable"))
        theirs["key"] = np.repeat(np.arange(len(length)) << 32, length) | theirs["key"] & 0xFFFFFFFF
        theirs |= {"start": length.cumsum() - length, "length": length}
        ours, user, friend = self._histories(shard), links["user"], blocks.positions_in(links["friend"], friends["id"])
        # Walk the shorter history and search the longer, so that a giant user costs no more than their friends.
        walk = ours["length"][user] <= length[friend]
        shared = np.zeros((len(user), self.settings.folds + 2), np.int32)
        shared[walk] = self._agreements(ours, user[walk], theirs, friend[walk])
        shared[~walk] = self._agreements(theirs, friend[~walk], ours, user[~walk])
        return friends["number"][friend], shared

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
            row = blocks.run_positions(start[batch], lengths)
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
