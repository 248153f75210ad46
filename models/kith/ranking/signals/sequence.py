"""What the user's latest items say, and what followed those items in other people's histories."""

from typing import Any, NamedTuple

import numpy as np

from models.data.log import transitions
from models.data.neighbours import Neighbours, strongest_entries
from models.data.spectrum import spectrum
from models.data.view import View
from models.framework import tf
from models.kith.ranking.context import Context, products
from models.kith.ranking.neighbours import divided, spread
from models.kith.ranking.signal import Features, Response, Signal, compressed
from models.kith.ranking.tables import Tables
from models.layers import top_k
from models.recommender import Source

WINDOW = 8  # an event is linked to this many before it
WIDTH, RANK = 128, 96


class Transitions(NamedTuple):
    follows: Neighbours  # the items that came just after an item
    leads_to: Neighbours  # the items that users first took up soon after it
    beside: Neighbours  # the same, in either order
    away: Any  # [I, RANK]; `away @ towards.T` is a smooth `beside`, which also links items that never met
    towards: Any


class Sequence(Signal):
    name = "sequence"

    def applies(self) -> bool:
        return self.problem.dataset.timed

    def build(self, view: View, shared: Tables) -> Transitions:
        log, items = view.event_log, self.problem.items
        follows = transitions(log, items, np.ones_like(log.first), 2)
        leads_to = transitions(log, items, log.first, WINDOW)
        beside = divided(leads_to + leads_to.T, 0.5, 0.4)
        away, _, towards = spectrum(beside, max(min(RANK, items // 4), 2), 2)
        lists = (
            strongest_entries(each, WIDTH) for each in (divided(follows, 0.7, 0.1), divided(leads_to, 0.6, 0.2), beside)
        )
        return Transitions._make([*lists, away, towards])

    def respond(self, tables: Transitions, context: Context) -> Response:
        faded, items = context.faded, context.items
        walks = {
            "follows_last": spread(faded["last"], tables.follows, items),
            "leads_to_latest": spread(faded["latest"], tables.leads_to, items),
            "leads_to_recent": spread(faded["recent"], tables.leads_to, items),
            "beside_latest": spread(faded["latest"], tables.beside, items),
            "beside_recent": spread(faded["recent"], tables.beside, items),
        }
        peaks = {name: tf.reduce_max(walk, 1) + 1e-4 for name, walk in walks.items()}
        tastes = {f"low_rank_{name}": context.low_rank(start) for name, start in faded.items()}
        starts = faded | {"all": context.liked(256)}
        smooth = {f"smooth_{name}": tf.nn.l2_normalize(start.summed(tables.away), 1) for name, start in starts.items()}

        def features(rows: tf.Tensor, items: tf.Tensor) -> Features:
            found = {
                name: top_k.take(walk, items, rows) * (30 / tf.gather(peaks[name], rows))[:, None]
                for name, walk in walks.items()
            }
            found |= products(tastes, context.shared.item_axes, rows, items)
            along = products(smooth, tables.towards, rows, items)
            length = tf.norm(tf.gather(tables.towards, items), axis=2) + 1e-3
            found |= {name: 30 * product for name, product in along.items()}
            cosines = {f"{name}_cosine": product / length for name, product in along.items()}
            return {name: compressed(values) for name, values in found.items()} | cosines

        def sources() -> list[Source]:
            shares = {"follows_last": 1.0, "leads_to_latest": 1.0, "leads_to_recent": 0.7, "beside_recent": 0.7}
            walked = tf.add_n([walks[name] * (share / peaks[name])[:, None] for name, share in shares.items()])
            latent = tf.matmul(smooth["smooth_latest"] + smooth["smooth_recent"], tables.towards, transpose_b=True)
            return [Source(walked, 0.5), Source(latent + 0.05 * context.shared.prior, 0.3)]

        gaps = context.of_event(context.ages), context.of_event(context.ages, 1), context.of_event(context.ages, 4)
        facts = {f"age_of_event_{n}": tf.math.log1p(gap / 60) for n, gap in zip((1, 2, 5), gaps, strict=True)}
        facts |= {
            f"{name}_size": tf.math.log(peaks[name]) for name in ("follows_last", "leads_to_latest", "beside_recent")
        }
        facts["focus"] = tf.reduce_sum(smooth["smooth_last"] * smooth["smooth_recent"], 1)
        return Response(features, facts | {"live": context.live}, sources)
