"""Stage 4: each item's and then each user's counts, means and buckets in every view."""

import numpy as np

from features.core.dataset import EVIDENCE, GOAL, NEGATIVE, SPLITS
from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.hashing import content_sum, keyed_with
from features.transforms.engine.runner import Addressed, Report
from features.transforms.engine.shards import deal
from features.transforms.plan import Plan, ShuffleWork
from features.transforms.stages import timing
from features.transforms.stages.pairs import history_order

STEPS = 4  # buckets across the scale
TOLERANCE = 1e-9  # in steps: a deviation that is whole but for float error stays in the lower bucket


class Statistics(ShuffleWork):
    def tasks(self) -> range:
        return range(len(self.plan.items))

    def shards(self) -> int:
        return len(self.plan.users)

    def scatter(self, shard: int) -> Addressed:
        plan, rows = self.plan, self.workspace.read("item-rows", shard)
        rows = blocks.take(rows, history_order(rows["item"], rows, self.settings.split_seed))
        count, bucket = self._describe("item", shard, rows)
        item = rows["item"] + plan.first_item[shard]
        plan.store("item_histories", shard, rows)
        # An item with no more than tau users cannot share more than tau with another.
        linkable = rows["coclicks"] & (count[rows["item"], -1] > self.settings.tau)
        returned = {"row": rows["row"], "item": item, "user_bucket": bucket, "linkable": linkable}
        home = np.digitize(rows["row"], plan.first_row) - 1
        return deal("rows", returned, home, len(plan.first_row))

    def gather(self, shard: int, given: dict[str, Block]) -> Report:
        returned = blocks.take(given["rows"], np.argsort(given["rows"]["row"]))
        rows = self.workspace.read("user-rows", shard) | returned
        count, bucket = self._describe("user", shard, rows)
        first_user = self.plan.first_user[shard]
        self.plan.store("rows", shard, rows | {"user": rows["user"] + first_user, "item_bucket": bucket})
        self._store_histories(shard, rows, len(count))
        clicks = {"user": rows["user"] + first_user, "item": rows["item"], "fold": rows["fold"]}
        self.workspace.write("clicks", shard, blocks.take(clicks, rows["linkable"]))

        events = self.workspace.read("user-events", shard)
        row = events["row"]
        numbered = {"user": events["user"] + first_user, "item": rows["item"][row], "row": rows["row"][row]}
        self.plan.store("events", shard, events | numbered)
        key = keyed_with(rows["key"][row], blocks.rank_in_run(events["user"]))
        content = content_sum(key, *(events[name] for name in ("timestamp", "type", "count", "rating", "split")))
        in_splits = {f"{name}_events": int((events["split"] == split).sum()) for split, name in enumerate(SPLITS)}
        return {"content": content} | in_splits | timing.survey(events)

    def conclude(self, reports: list[Report]) -> Plan:
        plan = self.plan.after(reports)
        plan.facts |= timing.facts_of(plan, reports)
        return plan

    def _store_histories(self, shard: int, rows: Block, users: int) -> None:
        """What trust strengths read: the rows that speak for or against an item, by user and item."""
        chosen = np.flatnonzero(rows["role"] != EVIDENCE)
        key = rows["user"].astype(np.int64) << 32 | rows["item"]
        histories = {"key": key, "rating": rows["rating"], "fold": rows["fold"], "negative": rows["role"] == NEGATIVE}
        self.workspace.write("histories", shard, blocks.take(histories, chosen[np.argsort(key[chosen])]))
        self.workspace.write("history-lengths", shard, {"length": np.bincount(rows["user"][chosen], minlength=users)})

    def _describe(self, side: str, shard: int, rows: Block) -> tuple[np.ndarray, np.ndarray]:
        """Store the users' or items' table. Returns its counts [N, V], and the rows' buckets about its means [R, V]."""
        ids = self.workspace.read(f"{side}-ids", shard)["id"]
        node, rating, folds = rows[side], rows["rating"], self.settings.folds
        cell = rows["fold"].astype(np.int64) * len(ids) + node

        def totals(weights: np.ndarray) -> np.ndarray:
            by_fold = np.bincount(cell, weights, (folds + 1) * len(ids)).reshape(folds + 1, len(ids))
            # Adding the seen folds, unlike subtracting the hidden one, leaves no trace of it in the rounding.
            return np.stack([by_fold[seen].sum(0) for seen in self.plan.folds_in_views()])

        # Whether a pair with evidence in train is a train row depends on its held-out events, so it must not count.
        count = totals(rows["role"] == GOAL).T.astype(np.int32)
        rated = totals(~np.isnan(rating))
        overall = np.c_[self.plan.facts["global_mean"]]
        mean = np.where(rated > 0, totals(np.nan_to_num(rating)) / rated.clip(min=1), overall)
        self.plan.store(f"{side}s", shard, {"id": ids, "count": count, "mean": mean.T})
        # A view that hides a row has no bucket for it either: the bucket would give its rating away.
        buckets = [
            self._bucket(rating - mean[view][node]) * self.plan.holds(view, rows["fold"]) for view in range(folds + 2)
        ]
        return count, np.stack(buckets, axis=1)

    def _bucket(self, deviation: np.ndarray) -> np.ndarray:
        size = np.ceil(abs(deviation) / self.plan.facts["step"] - TOLERANCE).clip(max=STEPS)
        return np.where(np.isnan(deviation), 0, np.copysign(size, deviation)).astype(np.int8)
