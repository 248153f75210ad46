"""Where training runs."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from features.core.errors import KithError
from models.framework import tf
from pipeline.training import gpu

DEVICES = ("auto", "cpu", "gpu")
# A full disk is a ResourceExhaustedError too, and some failures to allocate on a GPU are InternalErrors.
OUT_OF_MEMORY = re.compile(
    r"(\bOOM when|out.of.memory|failed to allocate|ALLOC_FAILED|Dst tensor is not initialized)[^\n\[]*(\[[\d,]*\])?",
    re.IGNORECASE,
)


def check_device_name(device: str) -> None:
    if device not in DEVICES:
        raise KithError(f"--device {device!r} is not one of: {', '.join(DEVICES)}")


def choose_device(device: str = "auto") -> str:
    """Settle where this process trains, and describe it. Call this before anything runs on TensorFlow.

    Args:
        device: `gpu`, `cpu`, or `auto` for the GPUs if the machine has any. An empty `CUDA_VISIBLE_DEVICES`, or -1,
            makes `auto` the CPU.

    Raises:
        KithError: A GPU was asked for, or the machine has one, and TensorFlow cannot use it.
    """
    check_device_name(device)
    if usable := tf.config.list_physical_devices("GPU"):
        if device == "cpu" or (device == "gpu" and not tf.config.get_visible_devices("GPU")):
            _show_only([] if device == "cpu" else usable, device)
    elif device == "gpu":
        raise KithError(f"--device gpu: {gpu.why_unused()}")
    elif device == "auto" and not gpu.hidden() and gpu.present():
        raise KithError(
            f"this machine has a GPU that TensorFlow cannot use: {gpu.why_unused()}. "
            "To train on the CPU instead, pass --device cpu"
        )
    return describe_device()


def describe_device() -> str:
    """The devices in use, such as `CPU` or `GPU (2 x NVIDIA L4)`."""
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    counts = Counter(found.get("device_name", "unnamed") for found in details)
    names = ", ".join(name if count == 1 else f"{count} x {name}" for name, count in counts.items())
    return f"GPU ({names})" if names else "CPU"


def _show_only(gpus: list[tf.config.PhysicalDevice], device: str) -> None:
    try:
        tf.config.set_visible_devices(gpus, "GPU")
    except RuntimeError:
        raise KithError(
            f"--device {device}: TensorFlow already runs on the {describe_device()} in this process; start a new one"
        ) from None


@contextmanager
def out_of_memory_explained() -> Iterator[None]:
    """Turn a failure to allocate, by TensorFlow, XLA or Python, into a `KithError` that says what to lower."""
    try:
        yield
    except MemoryError as error:
        raise _out_of_memory(str(error), on_gpu=False) from error
    except tf.errors.OpError as error:
        if not (found := OUT_OF_MEMORY.search(error.message)):
            raise
        on_gpu = bool(tf.config.get_visible_devices("GPU")) and "device:CPU" not in error.message
        raise _out_of_memory(found[0], on_gpu) from error


def _out_of_memory(cause: str, on_gpu: bool) -> KithError:
    cause = f" ({cause.strip(' .')})" if cause else ""
    otherwise = "free the GPU of other jobs or pass --device cpu" if on_gpu else "prepare the data with fewer --folds"
    return KithError(
        f"the {'GPU' if on_gpu else 'machine'} ran out of memory{cause}. Lower the settings `batch_size` and `width`, "
        f"as in `--set batch_size=4096`, and `candidates` or `neighbours` if the model has them; or {otherwise}"
    )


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
