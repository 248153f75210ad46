"""Keras 2 and TensorFlow Recommenders, for the modules that define models."""

from features.core.errors import KithError
from models.backend import tf

try:
    import tensorflow_recommenders as tfrs
except ImportError as error:
    raise KithError(
        "TensorFlow is already running Keras 3, and TensorFlow Recommenders needs Keras 2; "
        "set TF_USE_LEGACY_KERAS=1 before TensorFlow is imported"
    ) from error

import tf_keras as keras

__all__ = ["keras", "tf", "tfrs"]
