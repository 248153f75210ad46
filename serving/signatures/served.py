"""A model frozen in one view, with the real ids and the rating scale around it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from models.data.view import View
from models.framework import tf
from models.layers import top_k
from models.recommender import Recommender
from models.tracing import as_tensors

ELIGIBLE_UNKNOWN = -1  # the lookup's answer for a catalogue item that has no rows


class Stored(Mapping[str, Any]):
    """Arrays that become variables when a traced function first reads them, so an export holds no others."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._arrays = arrays
        self.variables: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.variables:
            with tf.init_scope():
                self.variables[name] = tf.nest.map_structure(
                    lambda array: tf.Variable(array, False), self._arrays[name]
                )
        # Once a variable is gathered from directly, TensorFlow copies it for every whole read.
        return tf.nest.map_structure(tf.convert_to_tensor, self.variables[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


class Served:
    """`catalogue` holds the ids that may be listed; without it, every item may."""

    def __init__(self, model: Recommender, view: View, catalogue: np.ndarray | None) -> None:
        self.model, self.view, self.problem = model, view, model.problem
        dataset = self.problem.dataset
        self.scale = dataset.scale if view.index == dataset.served_view else dataset.train_scale
        self.restricted = catalogue is not None
        self.nodes = Stored(model.freeze(as_tensors(model.tables(view))))
        self.user_lookup, self.item_lookup = _lookup(dataset.users.ids), _lookup(dataset.items.ids)
        eligible = np.arange(self.problem.items) > 0
        if catalogue is not None:
            found = self.item_lookup.lookup(tf.constant(catalogue, tf.string)).numpy()
            eligible &= np.isin(np.arange(len(eligible)), found)
            new = catalogue[found == 0]
            self.item_lookup.insert(tf.constant(new, tf.string), tf.fill([len(new)], ELIGIBLE_UNKNOWN))
        self.listed = eligible & (view.count("items") > 0)
        self.fame = np.log1p(view.popularity)
        self.arrays: dict[str, Any] = {
            "user_ids": tf.constant(dataset.users.ids, tf.string),
            "item_ids": tf.constant(dataset.items.ids, tf.string),
            "eligible": eligible,
            "unlisted": top_k.unlisted(self.listed),
            "fame": self.fame,
        }
        self.tables = Stored(self.arrays)

    def users(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(self.user_lookup.lookup(ids), ids.shape)

    def items(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.maximum(tf.ensure_shape(self.item_lookup.lookup(ids), ids.shape), 0)

    def may_list(self, ids: tf.Tensor) -> tf.Tensor:
        if not self.restricted:
            return ids != ""
        found = self.item_lookup.lookup(ids)
        return (found == ELIGIBLE_UNKNOWN) | tf.gather(self.tables["eligible"], tf.maximum(found, 0))

    def item_ids(self, items: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.tables["item_ids"], items)

    def with_prior(self, scores: tf.Tensor, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """A ranking model never trains on an unknown user, whose best prior is popularity."""
        return tf.where(users > 0, scores, tf.gather(self.tables["fame"], items)) if self.model.ranking else scores

    def shown(self, scores: tf.Tensor) -> tf.Tensor:
        """Scores as users see them: on the rating scale, or the logits as they are. Padding stays padding."""
        if self.model.ranking or self.scale is None:
            return scores
        ratings = tf.clip_by_value(scores * self.problem.step + self.problem.middle, *self.scale)
        return tf.where(scores > top_k.BARRED / 2, ratings, scores)


def _lookup(ids: np.ndarray) -> tf.lookup.experimental.MutableHashTable:
    """This kind of table is saved with the variables; a static one would count against the graph's 2 GB."""
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)
    table.insert(tf.constant(ids, tf.string), tf.range(len(ids)))
    return table
