"""The one place that imports TensorFlow. It changes none of its settings, which belong to the application."""

import re

import tensorflow as tf

# Kith loads exports and their warm-up requests as TF Serving does, through two functions that Python calls deprecated.
HARMLESS_DEPRECATIONS = re.compile(r"\b(load \(from \S+loader_impl|tf_record_iterator \(from \S+)\) is deprecated")

tf.get_logger().addFilter(lambda record: not HARMLESS_DEPRECATIONS.search(record.getMessage()))

__all__ = ["tf"]
