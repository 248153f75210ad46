"""Weights whose size follows the data. Their entries have labels, by which a warm start matches them."""

from typing import NamedTuple

from models.framework import keras, tf


class LabelledAxis(NamedTuple):
    weight: tf.Variable
    kind: str  # "users", "items", or a kind whose `labels` the layer gives
    axis: int = 0
    starts_at_zero: bool = False  # whether an entry that the earlier run lacks starts at zero, and not afresh
    labels: tuple[str, ...] = ()


def labelled_axes(model: keras.Model) -> list[LabelledAxis]:
    """Those of the model and of its layers. A layer that has any lists them in a method of this name."""
    layers = (layer for layer in (model, *model.submodules) if hasattr(layer, "labelled_axes"))
    return [axis for layer in layers for axis in layer.labelled_axes()]


def labels_of(model: keras.Model) -> dict[str, list[str]]:
    """The labels that a run must store, by kind. Users and items are labelled by their ids."""
    return {axis.kind: list(axis.labels) for axis in labelled_axes(model) if axis.labels}
