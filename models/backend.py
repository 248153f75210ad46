"""TensorFlow as Kith's own processes use it: with the Keras that TFRS needs, quiet, and ready for a GPU."""

import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

# What TensorFlow's C++ writes on a healthy machine whatever the log level. The last two mean that there is no CUDA,
# driver or visible GPU; where there should be one, `pipeline.training.gpu` gives the reason in words.
HARMLESS_AT_START = re.compile(
    rb"^.*("
    rb"All log messages before absl::InitializeLog\(\) is called"
    rb"|oneDNN custom operations are on"
    rb"|Could not find cuda drivers on your machine"
    rb"|failed call to cuInit: .*(UNKNOWN ERROR \(303\)|CUDA_ERROR_NO_DEVICE)"
    rb").*\n"
    rb"(=== Source Location Trace: === ?\n(.+:\d+\n)+\n)?",  # which follows an error's line
    re.MULTILINE,
)


@contextmanager
def without_harmless_lines() -> Iterator[None]:
    """Hold back what is written to standard error, then pass on every line that is not `HARMLESS_AT_START`."""
    with tempfile.TemporaryFile() as held, open(os.dup(2), "wb") as original:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)
            held.seek(0)
            original.write(HARMLESS_AT_START.sub(b"", held.read()))


os.environ["TF_USE_LEGACY_KERAS"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")  # warnings and errors
# Unlike `set_memory_growth`, this also holds for the sessions that serve exports.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

with without_harmless_lines():
    from kith.backend import tf

    tf.config.list_physical_devices()

# TensorFloat-32 keeps three digits of a product. It is off in training too, which computes the tables that are served.
tf.config.experimental.enable_tensor_float_32_execution(False)
tf.get_logger().setLevel(logging.WARNING)

__all__ = ["tf"]
