"""Stage 2: shuffle by user, and make one row of each pair and one link of each listing."""

from dataclasses import dataclass

import numpy as np

from features.core.dataset import SPLITS
from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.hashing import content_sum, draw, hash_text, pair_key
from features.transforms.engine.runner import Addressed, Report
from features.transforms.engine.shards import Ranges, deal
from features.transforms.engine.workspace import Workspace
from features.transforms.settings import DataSettings
from features.transforms.stages import splitting


@dataclass(frozen=True)
class Merging:
    workspace: Workspace
    settings: DataSettings
    users: Ranges
    no_links: Block
    mirror: bool  # add each link's opposite

    def scatter(self, task: tuple[str, int, int]) -> Addressed:
        table, source, number = task
        block = self.workspace.read(f"source-{source}", number)
        shard = self.users.shard_of(block["user"])
        yield from deal(table, block, shard, len(self.users))
        if table == "links":
            # The friend's shard learns of the friend this way, and sees both directions of each of its links.
            other = self.users.shard_of(block["friend"])
            yield from deal(table, blocks.take(block, other != shard), other[other != shard], len(self.users))

    def gather(self, shard: int, given: dict[str, Block]) -> Report:
        rows, listed = given["rows"], given.get("links", self.no_links)
        listed = listed | {"weight": listed["weight"].astype(np.float32)}
        links, link_counts = merge_links(listed, self.users.shard_of(listed["user"]) == shard, self.mirror)
        ends = blocks.vocabulary(links["user"], links["friend"])
        linked = ends.filter(self.users.shard_of(ends) == shard)
        ids = blocks.vocabulary(rows["user"], linked, *([given["users"]["user"]] if "users" in given else []))

        links = blocks.take(links, self.users.shard_of(links["user"]) == shard)
        links["user"] = blocks.positions_in(links["user"], ids)
        key = pair_key(rows["user"], rows["item"])  # only here, where each user's id is hashed once
        merged = merge_rows(rows | {"user": blocks.positions_in(rows["user"], ids), "key": key})
        merged = blocks.take(merged, history_order(merged["user"], merged, self.settings.split_seed))
        self.workspace.write("user-ids", shard, {"id": ids})
        self.workspace.write("merged-rows", shard, merged)
        self.workspace.write("merged-links", shard, links)
        self.workspace.write("sample", shard, splitting.sample(merged, self.settings.split_seed))

        active = np.bincount(merged["user"], minlength=len(ids)) > 0
        return link_counts | {
            "users": len(ids),
            "users_without_rows": int((~active).sum()),
            "linked_users_with_rows": int(active[blocks.positions_in(linked, ids)].sum()),
            "rows": len(merged["user"]),
            "unrated": int(np.isnan(merged["rating"]).sum()),
            "untimed": int(np.isnan(merged["timestamp"]).sum()),
            "links": len(links["user"]),
            "content": content_sum(hash_text(ids)),
            **{name: int((merged["split"] == split).sum()) for split, name in enumerate(SPLITS)},
        }


def history_order(node: np.ndarray, rows: Block, seed: int) -> np.ndarray:
    """By node, then most recent first. NumPy sorts absent times last."""
    return np.lexsort((draw(rows["key"], "order", seed), -rows["timestamp"], node))


def merge_rows(rows: Block) -> Block:
    """One row a pair, with its first time and its latest rating.

    The pair takes the split of the row that gives its rating, and is split by that row's time, so a
    held-out rating never passes for a train one. A pair that was never rated takes its earliest split.
    """
    pair = rows["user"].astype(np.int64) << 32 | rows["item"].dictionary_encode().indices.to_numpy()
    rated = ~np.isnan(rows["rating"])
    precedence = np.where(rated, np.nan_to_num(rows["timestamp"], nan=-np.inf), -rows["split"])
    order = np.lexsort((rows["place"], precedence, rated, pair))
    merged = blocks.take(rows, order[blocks.run_ends(pair[order])])
    merged["timestamp"] = np.fmin.reduceat(rows["timestamp"][order], blocks.run_starts(pair[order]))
    merged["rated_at"] = np.where(np.isnan(merged["rating"]), merged["timestamp"], merged["rated_at"])
    del merged["place"]
    return merged


def merge_links(listed: Block, counted: np.ndarray, mirror: bool) -> tuple[Block, Report]:
    """One link a pair, as first listed, unless its latest listing is no trust. Only `counted` rows are reported."""
    ids = blocks.vocabulary(listed["user"], listed["friend"])
    user, friend = (blocks.positions_in(listed[end], ids).astype(np.int64) for end in ("user", "friend"))
    pair, reverse = user << 32 | friend, friend << 32 | user
    time = np.nan_to_num(listed["timestamp"], nan=-np.inf)

    order = np.lexsort((listed["place"], time, pair))
    latest = order[blocks.run_ends(pair[order])]
    refused = pair[latest[listed["weight"][latest] <= 0]]
    loop = user == friend
    untrusted = ~loop & ((listed["weight"] <= 0) | np.isin(pair, refused))
    kept = np.flatnonzero(~loop & ~untrusted)
    counts = {
        "self_links": int((loop & counted).sum()),
        "untrusted_links": int((untrusted & counted).sum()),
        "repeated_links": int(counted[kept].sum()) - len(blocks.run_starts(np.sort(pair[kept[counted[kept]]]))),
    }

    mirrored = kept[~np.isin(reverse[kept], refused)] if mirror else kept[:0]
    listing = np.concatenate([kept, mirrored])
    pair = np.concatenate([pair[kept], reverse[mirrored]])
    order = np.lexsort((listed["place"][listing], np.arange(len(listing)) >= len(kept), time[listing], pair))
    first = order[blocks.run_starts(pair[order])]
    pair = pair[first]
    links = blocks.take({name: listed[name] for name in listed if name != "place"}, listing[first])
    user, friend = pair >> 32, pair & 0xFFFFFFFF
    opposite = np.searchsorted(pair, friend << 32 | user).clip(max=len(pair) - 1)
    return links | {
        "user": ids.take(user),
        "friend": ids.take(friend),
        "returned": pair[opposite] == (friend << 32 | user),
        "returned_at": links["timestamp"][opposite],
    }, counts
