"""`similar`, `people` and `audience`. Private users are never listed."""

from collections.abc import Callable

import numpy as np

from models.framework import tf
from models.layers import top_k
from models.layers.chunks import in_chunks
from models.layers.walks import WeightedNodes
from models.related.audience import ALIKE_ITEMS, audience_source
from models.related.people import people_to_follow
from models.related.similar import most_alike
from models.retrieval.candidates import Allowed, pick_candidates
from models.retrieval.pools import Among
from models.scoring.scorer import CELLS_AT_ONCE, Scored
from serving.signatures.served import Served

TIE_BREAK = 1e-4  # popularity orders what likeness cannot


class Related:
    def __init__(self, served: Served) -> None:
        self._served, view, problem = served, served.view, served.problem
        self._unlisted_users = top_k.unlisted(~problem.dataset.private & (np.arange(problem.users) > 0))
        self._unliked = top_k.unlisted(view.count("items", view.positive) > 0)

    def similar(self, item: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor) -> dict[str, tf.Tensor]:
        served, items = self._served, self._served.items(item)

        def best(items: tf.Tensor, k: tf.Tensor, excluded: tf.Tensor) -> Scored:
            catalogue, barred = served.catalogue, top_k.cells(tf.concat([items[:, None], excluded], 1))
            allowed = Allowed(served.problem.items, catalogue.unlisted, catalogue.order, barred)
            return Scored(*most_alike(served.likeness, catalogue, items, k, allowed, TIE_BREAK))

        return served.outputs(self._lists(best, items, k, served.items(exclude))) | {"known_item": items > 0}

    def people(self, user: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor) -> dict[str, tf.Tensor]:
        served, users = self._served, self._served.users(user)

        def best(users: tf.Tensor, k: tf.Tensor, excluded: tf.Tensor) -> Scored:
            return Scored(*people_to_follow(served.people, users, k, served.store.read(self._unlisted_users), excluded))

        found = self._lists(best, users, k, served.users(exclude))
        return {"users": served.user_ids(found.items), "scores": found.scores, "known_user": users > 0}

    def audience(self, item: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor) -> dict[str, tf.Tensor]:
        served, items, known = self._served, self._served.items(item), self._served.problem.items

        def best(items: tf.Tensor, k: tf.Tensor, excluded: tf.Tensor) -> Scored:
            catalogue, read = served.catalogue, served.store.read
            unliked = tf.pad(read(self._unliked), [[0, tf.size(catalogue.ids) - known]], constant_values=top_k.BARRED)
            liked = Allowed(known, unliked, catalogue.order, top_k.cells(items[:, None]))
            alike, likeness = most_alike(served.likeness, catalogue, items, tf.zeros_like(k) + ALIKE_ITEMS, liked)
            alike = WeightedNodes.padded(alike, likeness)
            own = tf.where(items < known, items, 0)
            source, owners = audience_source(served.audience, own, alike.only(alike.weights > 0))
            barred = tf.concat([owners, top_k.cells(excluded)], 0)
            allowed = Allowed(served.problem.users, read(self._unlisted_users), served.audience.order, barred)
            users = pick_candidates([source], k, allowed)
            return Scored(users, source.score(Among(users)))

        found = self._lists(best, items, k, served.users(exclude))
        return {"users": served.user_ids(found.items), "scores": found.scores, "known_item": items > 0}

    def _lists(self, best: Callable[..., Scored], asked: tf.Tensor, k: tf.Tensor, excluded: tf.Tensor) -> Scored:
        problem, width = self._served.problem, tf.maximum(tf.reduce_max(k), 0)
        rows = int(np.clip(CELLS_AT_ONCE // max(problem.users, problem.items), 16, 64))
        return in_chunks(lambda *chunk: best(*chunk).best(width), rows, asked, k, excluded).cut(k)
