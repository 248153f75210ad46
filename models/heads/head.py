"""What a task gives to a model of embeddings, so that the model is written once for both tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from models.data.problem import Problem
from models.data.requests import NOTHING, NodeFacts
from models.data.view import View
from models.framework import keras, tf
from models.layers.noise import Noise
from models.layers.products import BiasTerms, Keys
from models.query import Query


class EmbeddingTables(NamedTuple):
    """What every model of embeddings reads of a view."""

    everyone: Query  # a row for each stored user
    items: NodeFacts
    biases: BiasTerms  # NOTHING on the ranking task
    own: Any = NOTHING  # the model's further tables


class Pairs(NamedTuple):
    """Training examples, each `[B]`."""

    row: Any  # the query: a user, or one of the fold's moments
    item: Any
    label: Any


class FoldTables(NamedTuple):
    """What a training step reads, besides its examples."""

    model: EmbeddingTables
    moments: Query = NOTHING  # the queries, unless they are the stored users
    proposal: Any = NOTHING  # what negatives are drawn from


class Product(NamedTuple):
    """The two sides of a dot product."""

    queries: tf.Tensor  # [Q, d]
    keys: Keys


class Targets(NamedTuple):
    """A batch for a pairwise network, each `[B, N]`: one rated item, or one liked item and its negatives."""

    items: tf.Tensor
    labels: tf.Tensor
    weights: tf.Tensor


class Base(keras.layers.Layer):
    """What a pairwise network adds to. Its methods match those of `Recommender`."""

    def encode(self, tables: EmbeddingTables, noise: Noise | None) -> tuple[Any, Any]:
        """Its encodings of the nodes, and of the stored users as queries."""
        raise NotImplementedError

    def encode_query(self, nodes: Any, query: Query, noise: Noise | None) -> Any:
        raise NotImplementedError

    def score(self, nodes: Any, queries: Any, rows: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError


class Head(ABC):
    """`negatives` is what `sample` returned for the step. `product` is called only by a task that ranks by one."""

    def __init__(self, problem: Problem, settings: Any) -> None:
        self.problem, self.settings = problem, settings

    def biases(self, view: View) -> BiasTerms:
        """The ridge biases, if the task has ratings."""
        return NOTHING

    def means(self, view: View) -> BiasTerms:
        """The users' and the items' mean ratings, if the task has ratings."""
        return NOTHING

    def item_prior(self) -> keras.layers.Layer | None:
        """A new layer from an item's statistics to its part of every score, if the task has no biases for that."""
        return None

    @abstractmethod
    def base(self, social: bool) -> Base:
        """A new base for a pairwise network, which reads the social graph only if `social`."""

    @abstractmethod
    def examples(self, view: View, rows: np.ndarray, tables: EmbeddingTables, latest: int) -> tuple[Pairs, FoldTables]:
        """The examples of the target `rows`, which `view` does not hold."""

    def shared(self, refit: bool) -> Any:
        """What the steps of every fold read."""
        return NOTHING

    def sample(self, tables: FoldTables, shared: Any, noise: Noise) -> Any:
        """The negatives that a batch's examples share."""
        return NOTHING

    @abstractmethod
    def product_losses(
        self, score: Callable[[tf.Tensor], tf.Tensor], product: Product, pairs: Pairs, negatives: Any, noise: Noise
    ) -> tf.Tensor:
        """`[B]`: the losses of a dot-product model, whose `score` takes `items [B, N]`."""

    @abstractmethod
    def network_targets(
        self, product: Callable[[], Product], pairs: Pairs, negatives: Any, noise: Noise
    ) -> tuple[Targets, tf.Tensor | float]:
        """What a pairwise network is asked, and the `[B]` losses of its base."""

    @abstractmethod
    def network_losses(self, base: tf.Tensor, network: tf.Tensor, targets: Targets) -> tf.Tensor:
        """`[B, N, T]`: the loss of each of `T` values of the network's term, given the `base [B, N]`."""
