"""FILE ...: run the steps that `benchmarks.programs` saved on JAX's default device.

Each line gives the time of a step, and how far the losses of successive steps are from those that TensorFlow found.
It exits 1 if they are too far. It needs JAX alone, and Python 3.12 or later.
"""

import json
import statistics
import sys
import time
from typing import Any

import jax
import numpy as np
from jax.extend.backend import get_backend, get_compile_options

TOLERANCE, TIMED_STEPS = 1e-4, 30


def replay(path: str) -> dict[str, Any]:
    saved, backend, device = dict(np.load(path)), get_backend(), jax.devices()[0]
    began = time.perf_counter()
    program = backend.compile_and_load(saved["stablehlo"].item().decode(), [device], get_compile_options(1, 1))
    compiling = time.perf_counter() - began
    count = sum(name.startswith("argument") for name in saved)
    arguments = [jax.device_put(saved[f"argument {place}"], device) for place in range(count)]
    losses, seconds = [], []
    for _ in range(TIMED_STEPS):
        began = time.perf_counter()
        outputs = program.execute(arguments)
        losses.append(float(outputs[0]))  # which waits for the device
        seconds.append(time.perf_counter() - began)
        for output, place in saved["updates"]:
            arguments[place] = outputs[output]
    expected = saved["losses"]
    return {
        "file": path,
        "device": device.device_kind,
        "compile_seconds": compiling,
        "scratch_mebibytes": program.get_compiled_memory_stats().temp_size_in_bytes / 2**20,
        "step_ms": 1000 * statistics.median(seconds),
        "saved_step_ms": 1000 * float(saved["seconds"]),
        "loss_change": float(expected[-1] / expected[0] - 1),
        "loss_error": float(np.abs(losses[: len(expected)] / expected - 1).max()),
    }


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)  # the optimizer counts its steps in 64 bits
    errors = []
    for name in sys.argv[1:]:
        figures = replay(name)
        errors.append(figures["loss_error"])
        print(json.dumps(figures), flush=True)
    sys.exit(0 if all(error <= TOLERANCE for error in errors) else 1)
