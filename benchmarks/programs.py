"""Save each model's compiled training step as an XLA program, for `benchmarks/peers/replay.py` to run on a GPU.

A file holds the step as a GPU would get it, its first arguments, and the losses of a few steps on this machine.
"""

import re
import statistics
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measures.steps import first_step
from benchmarks.timing import seconds_of
from features.core import command
from models.registry import MODELS, TASKS

STEPS = 8


def program(model: Any, batch: Any) -> dict[str, Any]:
    """`updates` pairs each output that is a variable's new value with that variable's place among the arguments."""
    from models.framework import tf
    from models.tracing import traced

    step = traced(model.train_step, True)
    concrete, compiled = step.get_concrete_function(batch), step.experimental_get_compiler_ir(batch)
    variables = {id(variable.handle): variable for variable in concrete.variables}
    given = [tensor for tensor in tf.nest.flatten(batch) if tensor.shape.num_elements()]  # XLA leaves out empty ones
    given += [variables.get(id(captured), captured) for captured in concrete.captured_inputs]
    found = {f"argument {place}": tensor.numpy() for place, tensor in enumerate(given)}
    updates = re.findall(r"\{(\d+)\}: \((\d+), \{\}, may-alias\)", compiled("hlo").partition("\n")[0])
    losses: list[float] = []
    seconds = [seconds_of(lambda: losses.append(float(step(batch)["loss"]))) for _ in range(STEPS)]
    return found | {
        "stablehlo": np.bytes_(compiled("stablehlo")),
        "updates": np.array(updates, int),
        "losses": losses,
        "seconds": statistics.median(seconds),
    }


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.programs", __doc__)
    parser.add_argument("data", type=Path, help="the folder that preprocess wrote")
    parser.add_argument("output", type=Path, help="a folder, which gets MODEL-TASK.npz")
    parser.add_argument("--task", choices=TASKS, required=True)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args(arguments)
    from models.framework import keras
    from models.layers.slices import SLICE_SIZES

    SLICE_SIZES["CPU"] = SLICE_SIZES["GPU"]
    options.output.mkdir(parents=True, exist_ok=True)
    for name in options.models:
        keras.utils.set_random_seed(0)
        path = options.output / f"{name}-{options.task}.npz"
        np.savez_compressed(path, **program(*first_step(name, options.task, options.data)))
        print(path, flush=True)


if __name__ == "__main__":
    command.run(main)
