"""Stage 2: shuffle by user, put each user's events in order, and make one link of each listing."""

import numpy as np
import pandas as pd
import pyarrow as pa

from features.core import limits
from features.core.dataset import SPLITS
from features.core.errors import KithError
from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.hashing import content_sum, draw, hash_text, pair_key
from features.transforms.engine.runner import Addressed, Report
from features.transforms.engine.shards import deal
from features.transforms.plan import Plan, ShuffleWork, offsets
from features.transforms.stages import cuts, pairs, timing
from features.transforms.stages.reading import staging_of

BEFORE_ALL_TIMES = -1e300


class Merging(ShuffleWork):
    def tasks(self) -> list[tuple[str, int, int]]:
        return self.plan.blocks

    def shards(self) -> int:
        return len(self.plan.users)

    def scatter(self, task: tuple[str, int, int]) -> Addressed:
        (table, source, number), users = task, self.plan.users
        block = self.workspace.read(f"source-{source}", number)
        if table == "rows":
            types = blocks.positions_in(block["event"], pa.array(list(self.plan.roles), pa.large_string()))
            typed = {"type": types.astype(np.int8), "count": block["count"].astype(np.float32)}
            block = {name: block[name] for name in ("user", "item", "place", "timestamp", "rating", "split")} | typed
        shard = users.shard_of(block["user"])
        yield from deal(table, block, shard, len(users))
        if table == "links":
            # The friend's shard learns of the friend this way, and sees both directions of each of its links.
            other = users.shard_of(block["friend"])
            yield from deal(table, blocks.take(block, other != shard), other[other != shard], len(users))

    def gather(self, shard: int, given: dict[str, Block]) -> Report:
        users, earlier = self.plan.users, self.plan.earlier
        events, listed = given.pop("rows"), given.get("links") or staging_of(self.plan).no_links()
        listed = listed | {"weight": listed["weight"].astype(np.float32)}
        mirror = self.settings.mutual and not (earlier and earlier["settings"]["mutual"])
        links, link_counts = merge_links(listed, users.shard_of(listed["user"]) == shard, mirror)
        ends = blocks.vocabulary(links["user"], links["friend"])
        linked = ends.filter(users.shard_of(ends) == shard)
        ids = blocks.vocabulary(events["user"], linked, *([given["users"]["user"]] if "users" in given else []))

        home, inward = users.shard_of(links["user"]), users.shard_of(links["friend"]) == shard
        followed = blocks.positions_in(links["friend"].filter(inward), ids)
        followed = np.sort(pd.unique(home[inward].astype(np.int64) << 32 | followed))
        self.workspace.write("followed", shard, {"by_shard": followed >> 32, "user": followed.astype(np.int32)})

        links = blocks.take(links, home == shard)
        links["user"] = blocks.positions_in(links["user"], ids)
        key = pair_key(events["user"], events["item"])  # only here, where each user's id is hashed once
        events |= {"user": blocks.positions_in(events["user"], ids), "key": key}
        events = _in_order(events, self.settings.split_seed)
        rows = pairs.rows_of(events, self.plan.roles.values())  # as far as they are known before the split
        self.workspace.write("user-ids", shard, {"id": ids})
        self.workspace.write("merged-events", shard, events)
        self.workspace.write("merged-links", shard, links)
        self.workspace.write("sample", shard, cuts.sample(rows, self.settings.split_seed))
        self.workspace.write("times", shard, timing.sample(events, self.settings.split_seed))

        active = np.bincount(rows["user"], minlength=len(ids)) > 0
        return link_counts | {
            "users": len(ids),
            "users_without_rows": int((~active).sum()),
            "linked_users_with_rows": int(active[blocks.positions_in(linked, ids)].sum()),
            "rows": len(rows["user"]),
            "repeated_rows": len(events["user"]) - len(rows["user"]),
            "unrated": int(np.isnan(rows["rating"]).sum()),
            "untimed": int(np.isnan(rows["rated_at"]).sum()),
            "events_with_count": int((events["count"] != 1).sum()),
            "events_with_rating": int((~np.isnan(events["rating"])).sum()),
            "events_with_timestamp": int((~np.isnan(events["timestamp"])).sum()),
            "links": len(links["user"]),
            "content": content_sum(hash_text(ids)),
            **{name: int((rows["split"] == split).sum()) for split, name in enumerate(SPLITS)},
        }

    def conclude(self, reports: list[Report]) -> Plan:
        plan = self.plan.after(reports)
        plan.first_user = offsets(reports, "users", 1, limits.MAX_VOCABULARY)
        plan.first_row = offsets(reports, "rows", 0, limits.MAX_ROWS)
        if plan.counts["links"] and not plan.counts["linked_users_with_rows"]:
            raise KithError(
                f"no id in {plan.names['links']} is a user in {plan.names['rows']}. "
                "Ids are compared as text, so 7, 007 and 7.0 all differ"
            )
        plan.cuts = _choose_cuts(plan)
        plan.facts |= timing.folding(plan)
        return plan


def _choose_cuts(plan: Plan) -> cuts.Cuts:
    counts, settings, rows = plan.counts, plan.settings, plan.names["rows"]
    if not counts["train"]:
        raise KithError(f"the split column of {rows} names no train rows")
    if counts["validation"]:
        return cuts.NO_CUTS
    if counts["train"] < 2:
        raise KithError(f"{rows} has one distinct interaction to train and validate on; at least two are needed")
    timed = counts["untimed"] < counts["rows"]
    if settings.split == "time" and not timed:
        raise KithError(f"--split time needs timestamps, and {rows} has none")
    samples = (plan.workspace.read("sample", shard) for shard in range(len(plan.users)))
    shares = settings.shares[: 2 if plan.has_split_column else 3]
    return cuts.choose_cuts(samples, shares, timed and settings.split != "random")


def _in_order(events: Block, seed: int) -> Block:
    """By user, time and place, with a number for each `pair`. A hash of the pair stands in for an absent time."""
    time, place = events["timestamp"], events.pop("place")
    time = np.where(np.isnan(time), BEFORE_ALL_TIMES * (1 + draw(events["key"], "order", seed)), time)
    events = blocks.take(events, np.lexsort((place, time, events["user"])))
    pair = events["user"].astype(np.int64) << 32 | events["item"].dictionary_encode().indices.to_numpy()
    return events | {"pair": pd.factorize(pair)[0].astype(np.int32)}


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
