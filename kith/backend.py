"""The one place that imports TensorFlow. It changes none of its settings, which belong to the application."""

import ctypes
import logging
import os
import re
import sys

# Kith loads exports and their warm-up requests as TF Serving does, through two functions that Python calls deprecated.
HARMLESS_DEPRECATIONS = re.compile(r"\b(load \(from \S+loader_impl|tf_record_iterator \(from \S+)\) is deprecated")


def preload_cusolver() -> None:
    """TensorFlow 2.21 searches every folder of NVIDIA's wheels but this one, and then registers no GPU.

    A library that is already in the process needs no search.
    """
    for folder in sys.path:
        library = os.path.join(folder, "nvidia", "cusolver", "lib", "libcusolver.so.11")
        if os.path.exists(library):
            try:
                ctypes.CDLL(library)
            except OSError as error:  # the CPU still works
                logging.getLogger(__name__).warning("TensorFlow cannot use a GPU: %s", error)
            return


preload_cusolver()

import tensorflow as tf  # noqa: E402

tf.get_logger().addFilter(lambda record: not HARMLESS_DEPRECATIONS.search(record.getMessage()))

__all__ = ["tf"]
