"""What the user's latest items say, and what followed those items in other people's histories."""

from typing import Any, NamedTuple

import numpy as np

from models.data.log import transitions
from models.data.neighbours import Neighbours, strongest_entries
from models.data.sizes import vector_width
from models.data.spectrum import spectrum
from models.data.view import View
from models.framework import tf
from models.kith.ranking.context import Context
from models.kith.ranking.neighbours import Spread, divided, spread, to_spread
from models.kith.ranking.signal import Features, Response, Signal, compressed
from models.kith.ranking.tables import Tables
from models.layers.halves import floats_at, halved
from models.layers.products import Keys, products
from models.retrieval.index import Index, build_index, search
from models.retrieval.pools import Source, summed

WINDOW = 8  # an event is linked to this many before it
WIDTH, RANK = 128, 96
PRIOR_SHARE, PROBED = 0.05, 200  # of the smooth source


class Transitions(NamedTuple):
    follows: Neighbours  # the items that came just after an item
    leads_to: Neighbours  # the items that users first took up soon after it
    beside: Neighbours  # the same, in either order
    away: Any  # [I, RANK]; `away @ towards.T` is a smooth `beside`, which also links items that never met
    towards: Keys
    by_towards: Index  # of `towards`, and then the items' prior


class Sequence(Signal):
    name = "sequence"

    def applies(self) -> bool:
        return self.problem.dataset.timed

    def build(self, view: View, shared: Tables) -> Transitions:
        log, items, workers = view.event_log, self.problem.items, self.problem.workers
        follows = strongest_entries(
            divided(transitions(log, items, np.ones_like(log.first), 2, workers), 0.7, 0.1), WIDTH
        )
        leads_to = transitions(log, items, log.first, WINDOW, workers)
        beside = divided(leads_to + leads_to.T, 0.5, 0.4)
        away, _, towards = spectrum(beside, max(min(vector_width(items + self.problem.users, RANK), items // 4), 2), 2)
        lists = follows, strongest_entries(divided(leads_to, 0.6, 0.2), WIDTH), strongest_entries(beside, WIDTH)
        index = build_index(np.column_stack([towards, np.asarray(shared.prior)]), view.popularity)
        return Transitions._make([*map(to_spread, lists), halved(away), Keys.stored(towards), index])

    def respond(self, tables: Transitions, context: Context) -> Response:
        faded, items = context.faded, context.items
        # The latest items are among the recent ones, so one pass over their lists serves both.
        recent, walks = faded["recent"], {"follows_last": spread(faded["last"], tables.follows, items)}
        for name in ("leads_to", "beside"):
            lists = Spread(recent, getattr(tables, name), items)
            walks |= {f"{name}_latest": lists.sums(context.latest_of_recent), f"{name}_recent": lists.sums()}
        peaks = {name: walk.peak() + 1e-4 for name, walk in walks.items()}
        tastes = {f"low_rank_{name}": context.low_rank(start) for name, start in faded.items()}
        starts = faded | {"all": context.liked(256)}
        smooth = {f"smooth_{name}": tf.nn.l2_normalize(start.summed(tables.away), 1) for name, start in starts.items()}

        def features(rows: tf.Tensor, items: tf.Tensor) -> Features:
            found = {
                name: walk.at(rows, items) * (30 / tf.gather(peaks[name], rows))[:, None]
                for name, walk in walks.items()
            }
            found |= products(tastes, context.shared.item_axes.rows, rows, items)
            along = products(smooth, tables.towards.rows, rows, items)
            length = tf.norm(floats_at(tables.towards.rows, items), axis=2) + 1e-3
            found |= {name: 30 * product for name, product in along.items()}
            cosines = {f"{name}_cosine": product / length for name, product in along.items()}
            return {name: compressed(values) for name, values in found.items()} | cosines

        def sources() -> list[Source]:
            shares = {"follows_last": 1.0, "leads_to_latest": 1.0, "leads_to_recent": 0.7, "beside_recent": 0.7}
            parts = [walks[name].scaled(share / peaks[name]) for name, share in shares.items()]
            taste = smooth["smooth_latest"] + smooth["smooth_recent"]
            latent = Source(
                lambda pool: pool.products(taste, tables.towards) + PRIOR_SHARE * pool.column(context.shared.prior),
                lambda count: search(
                    tables.by_towards, tf.pad(taste, [[0, 0], [0, 1]], constant_values=PRIOR_SHARE), count, PROBED
                ),
                0.3,
            )
            return [summed(parts, 0.5), latent]

        gaps = context.of_event(context.ages), context.of_event(context.ages, 1), context.of_event(context.ages, 4)
        facts = {f"age_of_event_{n}": tf.math.log1p(gap / 60) for n, gap in zip((1, 2, 5), gaps, strict=True)}
        facts |= {
            f"{name}_size": tf.math.log(peaks[name]) for name in ("follows_last", "leads_to_latest", "beside_recent")
        }
        facts["focus"] = tf.reduce_sum(smooth["smooth_last"] * smooth["smooth_recent"], 1)
        return Response(features, facts | {"live": context.live}, sources)
