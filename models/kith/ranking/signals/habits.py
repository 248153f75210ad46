"""What the user comes back to: how often, how lately, at what hour, and after what."""

import math
from typing import Any

import numpy as np

from features.core.dates import DAY
from models.data.view import View
from models.framework import tf
from models.kith.ranking.clock import WEEK
from models.kith.ranking.context import Context
from models.kith.ranking.signal import Features, Response, Signal, of_items, single
from models.kith.ranking.tables import Tables
from models.retrieval.pools import Source, summed

DAYS = (0.1, 1, 7, 45)  # over which a visit fades


class Habits(Signal):
    name = "habits"

    def applies(self) -> bool:
        return self.problem.dataset.timed and self.problem.has_repeats

    def build(self, view: View, shared: Tables) -> dict[str, Any]:
        log, items = view.event_log, self.problem.items
        again, users = np.bincount(log.item, ~log.first, items), np.bincount(log.item, log.first, items)
        lately = np.bincount(log.item, ~log.first * np.exp(-log.age / 0.05), items)
        return single({"item_repeats": np.log((again + 1) / (users + 2)), "item_repeats_lately": np.log1p(lately)})

    def respond(self, tables: dict[str, Any], context: Context) -> Response:
        log, later, ages = context.log, context.later, context.ages
        live, slow = tf.gather(context.live, log.owner), 0.995**later
        earlier = tf.pad(log.target[1:] * tf.cast(log.owner[1:] == log.owner[:-1], tf.int32), [[0, 1]])[
            : tf.size(later)
        ]
        after_last = tf.cast(earlier == tf.gather(context.of_event(log.target), log.owner), tf.float32)
        hour = tf.exp(4 * tf.cos(2 * math.pi * ages / DAY) - 4) * live * slow
        values = {
            "own_count": tf.ones_like(later),
            **{f"own_fading_{rate}": rate**later for rate in (0.97, 0.8)},
            "own_last": tf.cast(later == 0, tf.float32),
            **{f"own_days_{days}": tf.exp(-ages / (days * DAY)) for days in DAYS},
            "own_hour": hour,
            "own_weekday": hour * tf.exp(2 * tf.cos(2 * math.pi * ages / WEEK) - 2),
            "own_after_last": after_last * slow,
        }
        own = context.own(values)

        def features(rows: tf.Tensor, items: tf.Tensor) -> Features:
            found = own(rows, items)
            return (
                {name: tf.math.log1p(5 * count) for name, count in found.items()}
                | of_items(tables, items)
                | {"own": tf.sign(found["own_count"])}
            )

        def sources() -> list[Source]:
            habit = 0.03 + values["own_fading_0.97"] + hour + values["own_after_last"]
            return [summed([context.own_sums(habit)], 0.3)]

        events, distinct = log.total(values["own_count"]), tf.cast(context.query.history.count, tf.float32)
        facts = {"events": tf.math.log1p(events), "novelty": tf.math.log((distinct + 1) / (events + 1))}
        facts |= {
            f"events_{name}": tf.math.log1p(log.total(values[f"own_{name}"]))
            for name in ("hour", "after_last", "days_7")
        }
        return Response(features, facts, sources)
