"""Stage 3: give each event its split, derive the rows and their folds, and shuffle them by item."""

import math

import numpy as np
import pyarrow.compute as pc

from features.core import limits
from features.core.dataset import GOAL, SPLITS, TRAIN
from features.core.errors import KithError
from features.prepared.records import Block
from features.transforms.engine import blocks
from features.transforms.engine.hashing import content_sum, draw
from features.transforms.engine.runner import Addressed, Report
from features.transforms.engine.shards import deal
from features.transforms.plan import Plan, ShuffleWork, extent, offsets
from features.transforms.stages import pairs
from features.transforms.stages.statistics import STEPS


class Splitting(ShuffleWork):
    def tasks(self) -> range:
        return range(len(self.plan.users))

    def shards(self) -> int:
        return len(self.plan.items)

    def scatter(self, shard: int) -> Addressed:
        plan, rows = self.plan, self._split(shard)
        rows |= {
            "user": rows["user"] + plan.first_user[shard],
            "row": np.arange(len(rows["user"]), dtype=np.int32) + plan.first_row[shard],
            "coclicks": self._within_cap(rows),
        }
        yield from deal("rows", rows, plan.items.shard_of(rows["item"]), len(plan.items))
        if shard == 0:
            listed = self.workspace.read("listed-ids", 0)
            yield from deal("listed", listed, plan.items.shard_of(listed["id"]), len(plan.items))

    def gather(self, shard: int, given: dict[str, Block]) -> Report:
        rows, listed = given["rows"], given["listed"]["id"]
        touched = pc.unique(rows["item"])
        ids = blocks.vocabulary(touched, listed)
        self.workspace.write("item-ids", shard, {"id": ids})
        self.workspace.write("item-rows", shard, rows | {"item": blocks.positions_in(rows["item"], ids)})
        rated = ~np.isnan(rows["rating"])
        in_split = {name: rows["split"] == split for split, name in enumerate(SPLITS)}
        by_fold = [rows["rating"][rated & (rows["fold"] == fold)] for fold in range(self.settings.folds + 1)]
        return {
            "items": len(ids),
            "listed_items": len(listed),
            "items_without_rows": len(ids) - len(touched),
            "first_ids": [pc.min(each).as_py() for each in (listed, touched)],
            "content": content_sum(rows["key"], rows["rating"], rows["split"], rows["role"]),
            "rating_counts": [len(ratings) for ratings in by_fold],
            "rating_sums": [_precise_sum(ratings.tolist()) for ratings in by_fold],
            "ratings": {name: blocks.extremes(rows["rating"][mask]) for name, mask in in_split.items()},
            **{name: int(mask.sum()) for name, mask in in_split.items()},
        }

    def conclude(self, reports: list[Report]) -> Plan:
        plan, settings = self.plan.after(reports), self.settings
        plan.first_item = offsets(reports, "items", 1, limits.MAX_VOCABULARY)
        if 0 < plan.counts["listed_items"] == plan.counts["items_without_rows"]:
            sides = zip(*(report["first_ids"] for report in reports), strict=True)
            listed, touched = (min(filter(None, ids)) for ids in sides)
            raise KithError(
                f"no item in {plan.facts['source']['item_table']} has an event in {plan.names['rows']}: the table has "
                f"ids such as {listed!r}, and the events such as {touched!r}. Ids are compared as text"
            )
        for key, names in (("train_scale", SPLITS[:1]), ("scale", SPLITS)):
            found = extent(reports, "ratings", *names)
            plan.facts[key] = found and list(settings.scale or found)
        low, high = plan.facts["train_scale"] or plan.facts["scale"] or (0, 0)
        step = (high - low) / STEPS or 1.0
        plan.facts |= {"step": step, "delta": step if settings.delta is None else settings.delta}
        plan.facts["global_mean"] = [_mean(reports, seen) for seen in plan.folds_in_views()]
        return plan

    def _split(self, shard: int) -> Block:
        """Store a user shard's events and rows in their final order. Returns the rows."""
        events = self.workspace.read("merged-events", shard)
        folds, seed = self.settings.folds, self.settings.split_seed
        # The draw is the pair's, so a random split keeps a pair's events together.
        cut = self.plan.cuts.split(events["timestamp"], draw(events["key"], "split", seed))
        events["split"] = np.where(events["split"] == TRAIN, cut, events["split"])
        rows = pairs.rows_of(events, self.plan.roles.values())
        order = pairs.history_order(rows["user"], rows, seed)
        rows = blocks.take(rows, order)
        fold = draw(rows["key"], "fold", seed) * folds
        if starts := self.plan.facts["fold_starts"]:  # an absent time counts as the oldest
            fold = np.searchsorted(starts, np.nan_to_num(rows["rated_at"], nan=-np.inf), "right")
        rows["fold"] = np.where(rows["split"] == TRAIN, fold, folds).astype(np.int8)
        self.workspace.write("user-rows", shard, rows)

        row_of_pair = np.empty(len(order), np.int32)
        row_of_pair[order] = np.arange(len(order))
        del events["item"], events["key"]
        events["row"] = row_of_pair[events.pop("pair")]
        events["sequence"] = blocks.rank_in_run(events["user"]).astype(np.int32)
        self.workspace.write("user-events", shard, blocks.take(events, _ties_by_split(events)))
        return rows

    def _within_cap(self, rows: Block) -> np.ndarray:
        """The goal rows that count in co-clicks.

        Heavy users are capped fold by fold. Under one cap for a whole history, a hidden row would push out a seen one.
        """
        goals = np.flatnonzero(rows["role"] == GOAL)
        group = rows["user"][goals].astype(np.int64) << 8 | rows["fold"][goals]
        order = np.argsort(group, kind="stable")
        within = np.zeros(len(rows["user"]), bool)
        cap = -(-self.settings.coclick_history // self.settings.folds)
        within[goals[order]] = blocks.rank_in_run(group[order]) < cap
        return within


def _ties_by_split(events: Block) -> np.ndarray:
    """The order in which no held-out event stands before a train event of the same user and time."""
    user, time = events["user"], np.nan_to_num(events["timestamp"], nan=-np.inf)
    moment = np.cumsum((user != np.roll(user, 1)) | (time != np.roll(time, 1)))
    return np.argsort(moment * len(SPLITS) + events["split"], kind="stable")


def _precise_sum(values: list[float]) -> tuple[float, float]:
    """A sum and its rounding error, so that the total does not depend on how rows fall into shards."""
    total = math.fsum(values)
    return total, math.fsum([*values, -total])


def _mean(reports: list[Report], folds: np.ndarray) -> float:
    total = math.fsum(part for report in reports for fold in folds for part in report["rating_sums"][fold])
    return total / max(1, sum(report["rating_counts"][fold] for report in reports for fold in folds))
