"""`serving_default`, `rank` and `recommend`: the model's own scores for its users."""

from functools import partial

import numpy as np

from features.core.dataset import TEST
from features.core.limits import MAX_K, MAX_LIST
from models import scoring
from models.framework import tf
from models.layers import graphs, top_k
from models.tracing import traced
from serving.signatures import lists
from serving.signatures.served import Served


class Personal:
    def __init__(self, served: Served) -> None:
        self.served = served
        popular = np.flatnonzero(served.listed)
        popular = popular[np.argsort(-served.fame[popular], kind="stable")][: MAX_K + MAX_LIST].astype(np.int32)
        scores = served.fame[popular]
        if not served.model.ranking:  # spread over the standardised scale, so that they are shown as ratings
            scores = 4 * scores / max(scores.max(initial=0), 1e-6) - 2
        served.arrays |= {"known": served.problem.known(TEST), "popular": popular, "popular_scores": scores}
        shapes = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, None], tf.int32)
        self._rows = traced(partial(scoring.score_rows, served.model, served.nodes)).get_concrete_function(*shapes)

    def serving_default(self, user: tf.Tensor, item: tf.Tensor) -> dict[str, tf.Tensor]:
        served = self.served
        users, items = served.users(user), served.items(item)
        scores = scoring.score_pairs(self._rows, served.model.pairs_per_row, users, items)
        scores = served.with_prior(scores, users, items)
        return {"score": served.shown(scores), "known_user": users > 0, "known_item": items > 0}

    def rank(self, user: tf.Tensor, items: tf.Tensor) -> dict[str, tf.Tensor]:
        lists.check_limits(None, items)
        served, width = self.served, tf.shape(items)[1]
        users, ids = served.users(user), tf.pad(items, [[0, 0], [0, 1]], constant_values="")  # never zero wide
        found, kept = served.items(ids), served.may_list(ids)
        scores = served.with_prior(self._rows(users, found), users[:, None], found)
        scores, order = tf.math.top_k(tf.where(kept, scores, top_k.BARRED), width)
        return {
            "items": top_k.take(tf.where(kept, ids, ""), order),
            "scores": served.shown(scores),
            "known_items": top_k.take(kept & (found > 0), order),
            "known_user": users > 0,
        }

    def recommend(self, user: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor) -> dict[str, tf.Tensor]:
        lists.check_limits(k, exclude)
        served, width = self.served, lists.longest(k)
        users, excluded = served.users(user), served.items(exclude)

        def chunk(users: tf.Tensor, k: tf.Tensor, excluded: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            barred = tf.concat([graphs.edges_of(served.tables["known"], users), lists.cells(excluded)], 0)
            found = scoring.recommend(served.model, served.nodes, users, k, served.tables["unlisted"], barred)
            return top_k.ordered(*found, width)

        own = scoring.in_chunks(chunk, scoring.lists_at_once(served.model), users, k, excluded)
        popular = self._popular(excluded, width)
        items, scores = (tf.where(users[:, None] > 0, *choice) for choice in zip(own, popular, strict=True))
        return lists.answer(served, items, served.shown(scores), k) | {"known_user": users > 0}

    def _popular(self, excluded: tf.Tensor, width: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rows, enough = tf.shape(excluded)[0], width + tf.shape(excluded)[1]
        items, scores = (
            tf.tile(self.served.tables[name][None, :enough], [rows, 1]) for name in ("popular", "popular_scores")
        )
        return top_k.ordered(lists.without(items, excluded), scores, width)
