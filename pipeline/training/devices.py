"""Where training runs, and the compiled step for that place."""

import os
from collections.abc import Callable
from functools import cache

import numpy as np

from models.backend import muted
from models.framework import tf
from models.recommender import Recommender, Tables
from models.tracing import traced


@cache
def default_strategy() -> tf.distribute.Strategy:
    """The cluster that `TF_CONFIG` names, else every GPU, else the one device there is."""
    if "TF_CONFIG" in os.environ:
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Of several workers, only one writes."""
    return strategy.cluster_resolver is None or strategy.extended.should_checkpoint


class Step:
    """One update from one batch, returning its loss. Each replica takes its own slice of the batch."""

    def __init__(self, model: Recommender, strategy: tf.distribute.Strategy) -> None:
        self._strategy, self._several = strategy, strategy.num_replicas_in_sync > 1
        self.warm = False

        def everywhere(inputs: tuple[Tables, Tables]) -> dict[str, tf.Tensor]:
            return {"loss": strategy.reduce("SUM", strategy.run(model.train_step, (inputs,))["loss"], None)}

        self._run: Callable[..., dict[str, tf.Tensor]] = (
            traced(everywhere) if self._several else traced(model.train_step, True)
        )

    def __call__(self, tables: Tables, batch: dict[str, np.ndarray]) -> tf.Tensor:
        inputs = tables, self._spread(batch) if self._several else batch
        if self.warm:
            return self._run(inputs)["loss"]
        self.warm = True
        with muted():  # XLA announces its first compilation whatever the log level
            return self._run(inputs)["loss"]

    def _spread(self, batch: dict[str, np.ndarray]) -> Tables:
        def part(context: tf.distribute.experimental.ValueContext) -> Tables:
            replica, replicas = context.replica_id_in_sync_group, context.num_replicas_in_sync
            rows = {name: column[replica::replicas] for name, column in batch.items()}
            return tf.nest.map_structure(
                tf.constant, rows | {"seeds": batch["seeds"] + np.array([replica, 0], np.int32)}
            )

        return self._strategy.experimental_distribute_values_from_function(part)
