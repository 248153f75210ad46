"""How much two users have in common: the items, or the occasions, that they share."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from features.core.dates import DAY
from features.core.graph import Bundles
from models.data.log import events_by_item
from models.data.view import View
from models.framework import tf
from models.layers.reach import Sums
from models.layers.walks import Step, WeightedNodes


class Overlaps(NamedTuple):
    own: Bundles  # each user's things
    users: Bundles  # each thing's users
    thing_weights: Any  # [things]
    user_weights: Any  # [U]


def occasions(view: View) -> sp.csr_array:
    """`[U, occasions]` ones. An occasion is an item and a day on which several users took it. Column 0 is empty."""
    if not view.end:
        return sp.csr_array((view.problem.users, 1), dtype=np.float32)
    log = view.event_log
    # By item, each event's day and user. Sorting one item's few events is far cheaper than sorting all of them.
    by_item = events_by_item(log, view.problem.items, log.user)
    by_item.indices = (log.time / -DAY).astype(np.int32)[by_item.indices]
    by_item.has_sorted_indices = False
    by_item.sort_indices()
    new = np.r_[True, by_item.indices[1:] != by_item.indices[:-1], True]
    new[by_item.indptr] = True
    shared = ~(new[:-1] & new[1:])  # so far, by several events
    user, starts = by_item.data[shared], np.flatnonzero(new[:-1][shared]).astype(np.int32)
    ends = np.r_[0, starts, len(user)].astype(np.int32)
    present = sp.csc_array((np.ones(len(user), np.float32), user, ends), (view.problem.users, len(ends) - 1))
    present.sum_duplicates()
    return present[:, np.r_[0, np.flatnonzero(np.diff(present.indptr) > 1)]].sign().tocsr()


def overlaps_of(matrix: sp.csr_array, own: Bundles, users: Bundles, user_power: float) -> Overlaps:
    """A shared thing counts less by its number of users, and by `user_power` of each user's number of things."""
    weights = 1 / np.maximum(matrix.sum(0), 1), np.maximum(matrix.sum(1), 1) ** -user_power
    return Overlaps(own, users, *(each.astype(np.float32) for each in weights))


def overlap(tables: Overlaps, users: tf.Tensor, scale: float) -> Sums:
    own = WeightedNodes.listed(tables.own, users)
    weights = tf.gather(tables.thing_weights, own.nodes) * tf.gather(
        scale * tf.gather(tables.user_weights, users), own.rows
    )
    step = Step(own, tables.users, tables.user_weights.shape[0])
    return step.spread(weights).times(tables.user_weights)
