"""A model frozen in one view, with the real ids around it."""

from typing import Any, NamedTuple

import numpy as np

from features.core.dataset import TEST
from models.data.view import View
from models.framework import tf
from models.layers import top_k
from models.recommender import Recommender
from models.scoring.registry import SCORERS
from models.scoring.scorer import Frozen, Scored
from models.tracing import as_tensors
from serving.signatures.stored import Store

ELIGIBLE_UNKNOWN = -1  # the lookup's answer for a catalogue item that has no rows


class Ids(NamedTuple):
    users: Any  # [U] strings
    items: Any  # [I] strings
    eligible: Any  # [I] bool, the item is in the catalogue


class Served:
    """`catalogue` holds the ids that may be listed; without it, every item may."""

    def __init__(self, model: Recommender, view: View, catalogue: np.ndarray | None) -> None:
        self.model, self.view, self.problem, self.store = model, view, model.problem, Store()
        dataset = self.problem.dataset
        scale = dataset.scale if view.index == dataset.served_view else dataset.train_scale
        self.scorer = SCORERS[self.problem.task.name](model, scale)
        self.user_lookup, self.item_lookup = _lookup(dataset.users.ids), _lookup(dataset.items.ids)
        self._restricted, eligible = catalogue is not None, np.arange(self.problem.items) > 0
        if catalogue is not None:
            found = self.item_lookup.lookup(tf.constant(catalogue, tf.string)).numpy()
            eligible &= np.isin(np.arange(len(eligible)), found)
            new = catalogue[found == 0]
            self.item_lookup.insert(tf.constant(new, tf.string), tf.fill([len(new)], ELIGIBLE_UNKNOWN))
        self.listed = eligible & view.listed
        encoding = model.encode(as_tensors(model.tables(view)))
        self.frozen: Frozen = self.store.read(self.scorer.freeze(view, encoding, self.problem.known(TEST), self.listed))
        ids = (tf.constant(nodes.ids, tf.string) for nodes in (dataset.users, dataset.items))
        self.ids: Ids = self.store.read(Ids._make([*ids, eligible]))

    def users(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(self.user_lookup.lookup(ids), ids.shape)

    def items(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.maximum(tf.ensure_shape(self.item_lookup.lookup(ids), ids.shape), 0)

    def may_list(self, ids: tf.Tensor) -> tf.Tensor:
        if not self._restricted:
            return ids != ""
        found = self.item_lookup.lookup(ids)
        return (found == ELIGIBLE_UNKNOWN) | tf.gather(self.ids.eligible, tf.maximum(found, 0))

    def outputs(self, found: Scored, k: tf.Tensor) -> dict[str, tf.Tensor]:
        """Ordered lists with real ids, each cut to its own `k`."""
        items = tf.where(tf.range(tf.shape(found.items)[1]) < k[:, None], found.items, 0)
        outputs = {"items": tf.gather(self.ids.items, items), "scores": tf.where(items > 0, found.scores, top_k.BARRED)}
        if tf.is_tensor(found.ratings):
            outputs["ratings"] = tf.where(items > 0, self.scorer.shown(found.ratings), top_k.BARRED)
        return outputs


def _lookup(ids: np.ndarray) -> tf.lookup.experimental.MutableHashTable:
    """This kind of table is saved with the variables; a static one would count against the graph's 2 GB."""
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)
    table.insert(tf.constant(ids, tf.string), tf.range(len(ids)))
    return table
