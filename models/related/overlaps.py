"""How much two users have in common: the items, or the occasions, that they share."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from features.core.dates import DAY
from features.core.graph import Bundles, Graph
from models.data.view import View
from models.framework import tf
from models.layers.edges import Edges
from models.layers.walks import LONGEST, Step, WeightedNodes


class Overlaps(NamedTuple):
    own: Graph  # each user's things
    users: Bundles  # each thing's users
    thing_weights: Any  # [things]
    user_weights: Any  # [U]


def occasions(view: View) -> sp.csr_array:
    """`[U, occasions]` ones. An occasion is an item and a day on which several users took it. Column 0 is empty."""
    if not view.end:
        return sp.csr_array((view.problem.users, 1), dtype=np.float32)
    log = view.event_log
    keys, occasion = np.unique(
        log.item.astype(np.int64) << 32 | (-log.time // DAY).astype(np.uint32), return_inverse=True
    )
    present = sp.csc_array(
        (np.ones(len(occasion), np.float32), (log.user, occasion + 1)), (view.problem.users, len(keys) + 1)
    )
    return present[:, np.r_[0, np.flatnonzero(np.diff(present.indptr) > 1)]].sign().tocsr()


def overlaps_of(matrix: sp.csr_array, users: Bundles, user_power: float) -> Overlaps:
    """A shared thing counts less by its number of users, and by `user_power` of each user's number of things."""
    weights = 1 / np.maximum(matrix.sum(0), 1), np.maximum(matrix.sum(1), 1) ** -user_power
    return Overlaps(Graph.of_matrix(matrix, LONGEST), users, *(each.astype(np.float32) for each in weights))


def overlap(tables: Overlaps, users: tf.Tensor, scale: float) -> tf.Tensor:
    """`[B, U]`"""
    own = Edges.of(tables.own, users)
    weights = tf.gather(tables.thing_weights, own.target) * tf.gather(
        scale * tf.gather(tables.user_weights, users), own.owner
    )
    step = Step(WeightedNodes(*own[:3], None), tables.users, tables.user_weights.shape[0])
    return step.spread(weights) * tables.user_weights
