"""Stage 4: each item's and then each user's counts, means and buckets in every view."""

from dataclasses import dataclass

import numpy as np

from features.core.dataset import visible
from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.runner import Addressed, Report
from features.transforms.engine.shards import deal
from features.transforms.engine.workspace import Workspace
from features.transforms.settings import DataSettings
from features.transforms.stages.merging import history_order

STEPS = 4  # buckets across the scale
TOLERANCE = 1e-9  # in steps: a deviation that is whole but for float error stays in the lower bucket


def folds_in_views(folds: int) -> list[np.ndarray]:
    return [np.flatnonzero(visible(np.arange(folds + 1), view, folds)) for view in range(folds + 2)]


@dataclass(frozen=True)
class Statistics:
    workspace: Workspace
    settings: DataSettings
    global_mean: list[float]
    step: float
    first_user: list[int]
    first_row: list[int]
    first_item: list[int]

    def scatter(self, shard: int) -> Addressed:
        rows = self.workspace.read("item-rows", shard)
        rows = blocks.take(rows, history_order(rows["item"], rows, self.settings.split_seed))
        count, bucket = self._describe("item", shard, rows)
        item = rows["item"] + self.first_item[shard]
        self.workspace.write("item_histories", shard, {"row": rows["row"]})
        # An item with no more than tau users cannot share more than tau with another.
        linkable = rows["coclicks"] & (count[rows["item"], -1] > self.settings.tau)
        clicks = {"item": item, "user": rows["user"], "fold": rows["fold"]}
        self.workspace.write("clicks", shard, blocks.take(clicks, linkable))
        home = np.digitize(rows["row"], self.first_row) - 1
        return deal("rows", {"row": rows["row"], "item": item, "user_bucket": bucket}, home, len(self.first_row))

    def gather(self, shard: int, given: dict[str, Block]) -> Report:
        returned = blocks.take(given["rows"], np.argsort(given["rows"]["row"]))
        rows = self.workspace.read("merged-rows", shard) | self.workspace.read("assigned", shard)
        count, bucket = self._describe("user", shard, rows)
        stored = {
            "user": rows["user"] + self.first_user[shard],
            "item": returned["item"],
            **{name: rows[name] for name in ("rating", "timestamp", "rated_at", "split", "fold")},
            "user_bucket": returned["user_bucket"],
            "item_bucket": bucket,
        }
        self.workspace.write("rows", shard, stored)
        key = rows["user"].astype(np.int64) << 32 | returned["item"]
        histories = {"key": key, "rating": rows["rating"], "fold": rows["fold"]}
        self.workspace.write("histories", shard, blocks.take(histories, np.argsort(key)))
        self.workspace.write("history-lengths", shard, {"length": count[:, -1]})
        return {}

    def _describe(self, side: str, shard: int, rows: Block) -> tuple[np.ndarray, np.ndarray]:
        """Store the users' or items' table. Returns its counts [N, V], and the rows' buckets about its means [R, V]."""
        ids = self.workspace.read(f"{side}-ids", shard)["id"]
        node, rating, folds = rows[side], rows["rating"], self.settings.folds
        cell = rows["fold"].astype(np.int64) * len(ids) + node

        def totals(weights: np.ndarray | None) -> np.ndarray:
            by_fold = np.bincount(cell, weights, (folds + 1) * len(ids)).reshape(folds + 1, len(ids))
            # Adding the seen folds, unlike subtracting the hidden one, leaves no trace of it in the rounding.
            return np.stack([sum(by_fold[fold] for fold in seen) for seen in folds_in_views(folds)])

        count = totals(None).T.astype(np.int32)
        rated = totals(~np.isnan(rating))
        mean = np.where(rated > 0, totals(np.nan_to_num(rating)) / rated.clip(min=1), np.c_[self.global_mean])
        self.workspace.write(f"{side}s", shard, {"id": ids, "count": count, "mean": mean.T.astype(np.float32)})
        # A view that hides a row has no bucket for it either: the bucket would give its rating away.
        buckets = [
            self._bucket(rating - mean[view][node]) * visible(rows["fold"], view, folds) for view in range(folds + 2)
        ]
        return count, np.stack(buckets, axis=1)

    def _bucket(self, deviation: np.ndarray) -> np.ndarray:
        size = np.ceil(abs(deviation) / self.step - TOLERANCE).clip(max=STEPS)
        return np.where(np.isnan(deviation), 0, np.copysign(size, deviation)).astype(np.int8)
