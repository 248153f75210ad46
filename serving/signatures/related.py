"""`similar`, `people` and `audience`. Private users are never listed."""

from collections.abc import Callable

import numpy as np

from models.framework import tf
from models.layers import top_k
from models.layers.chunks import in_chunks
from models.layers.walks import users_of_items
from models.related.audience import audience_scores, audience_tables
from models.related.people import people_tables, people_to_follow
from models.related.similar import likeness_to_all
from models.scoring.scorer import CELLS_AT_ONCE, Scored
from serving.signatures.served import Served

TIE_BREAK = 1e-4  # popularity orders what likeness cannot


class Related:
    def __init__(self, served: Served) -> None:
        view, problem, read = served.view, served.problem, served.store.read
        item_users = users_of_items(problem.matrix(view.positive))
        self._served, self._likeness = served, read(served.likeness)
        self._people = read(people_tables(view, item_users))
        self._audience = read(audience_tables(view, item_users, served.owned))
        self._unlisted_users = top_k.unlisted(~problem.dataset.private & (np.arange(problem.users) > 0))

    def similar(self, item: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor) -> dict[str, tf.Tensor]:
        served, items = self._served, self._served.items(item)

        def best(items: tf.Tensor, k: tf.Tensor, excluded: tf.Tensor) -> Scored:
            catalogue, known = served.catalogue, served.problem.items
            popularity = tf.pad(self._likeness.popularity, [[0, tf.size(catalogue.ids) - known]])
            scores = likeness_to_all(self._likeness, catalogue, items) + (TIE_BREAK * popularity + catalogue.unlisted)
            scores = top_k.without_cells(scores, top_k.cells(tf.concat([items[:, None], excluded], 1)))
            return Scored(*top_k.best_items(scores, tf.reduce_max(k), known))

        return served.outputs(self._lists(best, items, k, served.items(exclude))) | {"known_item": items > 0}

    def people(self, user: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor) -> dict[str, tf.Tensor]:
        served, users = self._served, self._served.users(user)

        def best(users: tf.Tensor, k: tf.Tensor, excluded: tf.Tensor) -> Scored:
            return Scored(*people_to_follow(self._people, users, k, served.store.read(self._unlisted_users), excluded))

        found = self._lists(best, users, k, served.users(exclude))
        return {"users": served.user_ids(found.items), "scores": found.scores, "known_user": users > 0}

    def audience(self, item: tf.Tensor, k: tf.Tensor, exclude: tf.Tensor) -> dict[str, tf.Tensor]:
        served, items, known = self._served, self._served.items(item), self._served.problem.items

        def best(items: tf.Tensor, k: tf.Tensor, excluded: tf.Tensor) -> Scored:
            alike = tf.ensure_shape(likeness_to_all(self._likeness, served.catalogue, items)[:, :known], [None, known])
            scores, owners = audience_scores(self._audience, tf.where(items < known, items, 0), alike)
            scores += served.store.read(self._unlisted_users)
            scores = top_k.without_cells(scores, tf.concat([owners, top_k.cells(excluded)], 0))
            return Scored(*top_k.best_items(scores, tf.reduce_max(k)))

        found = self._lists(best, items, k, served.users(exclude))
        return {"users": served.user_ids(found.items), "scores": found.scores, "known_item": items > 0}

    def _lists(self, best: Callable[..., Scored], asked: tf.Tensor, k: tf.Tensor, excluded: tf.Tensor) -> Scored:
        problem, width = self._served.problem, tf.maximum(tf.reduce_max(k), 0)
        rows = int(np.clip(CELLS_AT_ONCE // max(problem.users, problem.items), 4, 64))
        return in_chunks(lambda *chunk: best(*chunk).best(width), rows, asked, k, excluded).cut(k)
