"""A model frozen in one view, with the real ids and the catalogue around it."""

from pathlib import Path
from typing import Any

import numpy as np

from features.core.dataset import TEST
from models.catalogue.catalogue import Catalogue, build_catalogue
from models.data.problem import ABSENT
from models.data.threads import release_memory
from models.data.view import View
from models.framework import tf
from models.layers import top_k
from models.recommender import Recommender
from models.related.audience import audience_tables
from models.related.people import people_tables
from models.related.similar import likeness_tables
from models.scoring.reasons import reason_tables
from models.scoring.registry import SCORERS
from models.scoring.scorer import Frozen, Scored
from models.tracing import as_tensors
from serving.catalogue_file import write_catalogue
from serving.signatures.loaded_catalogue import ELIGIBLE_UNKNOWN, LoadedCatalogue
from serving.signatures.stored import Store


class Served:
    """Items are numbered as in the `Catalogue`.

    Args:
        allowed: The ids that may be listed; without it, every item may.
        file: Where to write the catalogue. It must stay there until the signatures are saved.
    """

    def __init__(self, model: Recommender, view: View, allowed: np.ndarray | None, file: Path) -> None:
        self.model, self.view, self.problem, self.store = model, view, model.problem, Store()
        dataset = self.problem.dataset
        scale = dataset.scale if view.index == dataset.served_view else dataset.train_scale
        self.scorer = SCORERS[self.problem.task.name](model, scale)

        # The tables that need the most memory to build come first, while the others do not hold any yet.
        people, likeness = people_tables(view), likeness_tables(view)
        reasons = reason_tables(view, likeness)
        encoding = model.encode(as_tensors(model.tables(view)))
        view.forget("event_log")
        release_memory()
        audience = audience_tables(view, people.followers, self.problem.roles(self.problem.events_up_to(TEST)))
        self.likeness, self.reasons, self.people, self.audience = map(
            self.store.read, (likeness, reasons, people, audience)
        )
        release_memory()
        frozen = self.scorer.freeze(
            view, encoding, None if view.index == dataset.served_view else self.problem.known(TEST)
        )
        release_memory()

        self.item_users = view.count("items", view.roles != ABSENT)
        catalogue = build_catalogue(dataset.items.ids, self.item_users, dataset.item_table, allowed)
        write_catalogue(catalogue, file)
        self.loaded = LoadedCatalogue(catalogue, file)
        variables = self.loaded.record(catalogue)
        self.catalogue: Catalogue = self.store.read(variables)
        self.frozen: Frozen = self.store.read(
            frozen._replace(unlisted=variables.unlisted, order=variables.order, stand_ins=variables.stand_ins)
        )
        # This kind of table is saved with the variables; a static one would count against the graph's 2 GB.
        self.user_lookup = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)
        self._user_ids = tf.constant(dataset.users.ids, tf.string)
        self.user_lookup.insert(self._user_ids, tf.range(self.problem.users))

    def users(self, ids: tf.Tensor) -> tf.Tensor:
        return _looked_up(self.user_lookup, ids)

    def items(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.maximum(_looked_up(self.loaded.items, ids), 0)

    def word_codes(self, words: tf.Tensor) -> tf.Tensor:
        return _looked_up(self.loaded.words, words)

    def user_ids(self, users: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.store.read(self._user_ids), users)

    def item_ids(self, items: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.catalogue.ids, items)

    def may_list(self, ids: tf.Tensor) -> tf.Tensor:
        found = _looked_up(self.loaded.items, ids)
        eligible = (found == ELIGIBLE_UNKNOWN) | tf.gather(self.catalogue.eligible, tf.maximum(found, 0))
        return tf.where(self.catalogue.restricted[0], eligible, ids != "")

    def outputs(self, found: Scored) -> dict[str, tf.Tensor]:
        """Ordered lists with real ids."""
        outputs = {"items": self.item_ids(found.items), "scores": found.scores}
        if tf.is_tensor(found.ratings):
            outputs["ratings"] = tf.where(found.items > 0, self.scorer.shown(found.ratings), top_k.BARRED)
        return outputs


def _looked_up(table: Any, keys: tf.Tensor) -> tf.Tensor:
    return tf.ensure_shape(table.lookup(keys), keys.shape)
