"""The base of models whose network sees a user and an item together."""

from typing import Any, ClassVar

from models.data.problem import Problem
from models.embedded import EmbeddingModel, EncodedBatch
from models.framework import tf
from models.heads.head import Pairs, Product, Targets
from models.layers.noise import Noise
from models.layers.products import Keys
from models.recommender import Encoding
from models.settings import PairwiseSettings
from models.trainable import Losses


class PairwiseModel(EmbeddingModel):
    """A network over pairs, added to a base: ridge biases, or a dot product that also finds the candidates.

    A subclass's records of nodes and of queries each have a field `base`, for that layer's encodings.

    Args:
        social: Whether the model reads the social graph.
    """

    Settings: ClassVar[type[PairwiseSettings]] = PairwiseSettings

    def __init__(self, problem: Problem, settings: PairwiseSettings, social: bool) -> None:
        super().__init__(problem, settings)
        self.base = self.head.base(social)
        self.candidates, self.latest = settings.candidates, settings.history

    def keys(self, nodes: Any) -> Keys:
        return nodes.base.keys

    def product(self, encoding: Encoding) -> Product:
        return Product(encoding.queries.base, self.keys(encoding.nodes))

    def base_score(self, encoding: Encoding, rows: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        if self.settings.base == "paper":
            return tf.zeros_like(items, tf.float32)
        return self.base.score(encoding.nodes.base, encoding.queries.base, rows, items)

    def example_losses(self, encoded: EncodedBatch, examples: Pairs, noise: Noise) -> Losses:
        encoding, negatives = encoded
        targets, of_base = self.head.network_targets(lambda: self.product(encoding), examples, negatives, noise)
        reported, minimised = self.network_losses(encoding, examples.row, targets, noise)
        return Losses(reported + of_base, minimised + of_base)

    def network_losses(self, encoding: Encoding, rows: tf.Tensor, targets: Targets, noise: Noise) -> Losses:
        parts = self.forward(encoding, rows, targets.items, noise).parts
        network = tf.add_n([part for name, part in parts.items() if name != "base"])
        loss = tf.reduce_sum(self.head.network_losses(parts["base"], network[..., None], targets), [1, 2])
        return Losses(loss, loss)
