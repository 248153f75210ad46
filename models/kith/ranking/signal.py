"""A group of signals: what it builds from a view's events, and what it says of a query's candidates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from models.data.problem import Problem
from models.data.view import View
from models.framework import tf
from models.kith.ranking.context import Context
from models.kith.ranking.tables import Tables
from models.retrieval.pools import Source

Features = dict[str, tf.Tensor]  # each [B, N], by the signal's name


class Response(NamedTuple):
    """What a group says to `Q` queries. The functions are called only if their answers are needed."""

    features: Callable[[tf.Tensor, tf.Tensor], Features]  # of the queries `rows [B]` with `items [B, N]`
    facts: Mapping[str, tf.Tensor] = {}  # each [Q]
    sources: Callable[[], Sequence[Source]] = lambda: ()
    # Its scores are above 0: how well an item's attributes fit. The groups' product finds items that have no events.
    fit: Callable[[], Source] | None = None


class Signal(ABC):
    """The group's `name` shows in the setting `without`, and so in ablations."""

    name: ClassVar[str]
    reads_log: ClassVar[bool] = True  # a model stores its users' latest events only if a group reads them

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def applies(self) -> bool:
        """Whether the data has what the group reads. Only its shape decides, and never its held-out rows."""

    @abstractmethod
    def build(self, view: View, shared: Tables) -> Any:
        """A record of arrays, whose shapes are the same in every view."""

    @abstractmethod
    def respond(self, tables: Any, context: Context) -> Response: ...


def single(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: np.asarray(column, np.float32) for name, column in columns.items()}


def of_items(columns: Mapping[str, tf.Tensor], items: tf.Tensor) -> Features:
    """Signals that describe an item alone, from their tables `[I]`."""
    return {name: tf.gather(column, items) for name, column in columns.items()}


def compressed(values: tf.Tensor) -> tf.Tensor:
    """A logarithm that keeps zero and the sign, since most responses have a long tail."""
    return tf.sign(values) * tf.math.log1p(tf.abs(values))
