"""One compiled training step: its time, XLA's count of its work, and whether a GPU has a kernel for each op.

The kernel check reads the installed TensorFlow's registry, for each op and its types. It runs nothing on a GPU,
so it cannot show that the step compiles there, fits in memory, or is quick.
"""

import statistics
import sys
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench
from benchmarks.plan import Key
from benchmarks.results import Figures
from benchmarks.timing import called, repeated

SECONDS = 1
DEVICES = ("XLA_GPU_JIT", "GPU")
STAGES = ("hlo", "optimized_hlo")


def step(bench: Bench, key: Key) -> Figures:
    """XLA's cost analysis comes with JAX and not with TensorFlow, so without the peers there is no count of work."""
    folder = bench.fresh(key)
    found = called(_step, key, bench.data(key), folder if bench.peers else None)
    if bench.peers:
        work = bench.peer("-m", "benchmarks.peers.hlo_cost", *(folder / stage for stage in STAGES))
        found |= {name: work[name] for name in ("flops", "bytes")}
    return found


def _step(key: Key, data: Path, hlo: Path | None) -> Figures:
    from models.layers import slices
    from models.tracing import traced

    model, inputs = first_step(key.model, key.task, data)
    function = traced(model.train_step, True)
    seconds = statistics.median(repeated(lambda: float(function(inputs)["loss"]), SECONDS))
    graph = function.get_concrete_function(inputs).graph.as_graph_def()
    if hlo:  # XLA counts a loop's body once, so the work is that of the same step without slices
        slices.SLICE_SIZES["CPU"] = slices.SliceSizes(sys.maxsize, sys.maxsize)
        whole = traced(model.train_step, True).experimental_get_compiler_ir(inputs)
        for stage in STAGES:
            (hlo / stage).write_text(whole(stage))
    return {"step_seconds": seconds, "batch": len(inputs.share)} | kernels(graph)


def first_step(name: str, task: str, data: Path) -> tuple[Any, Any]:
    """A fresh model, and its first step's input."""
    from features.prepared import load
    from models.data.problem import Problem
    from models.registry import model_class
    from models.tasks.registry import TASKS
    from pipeline.training.batches import Batches

    kind = model_class(name, task)
    settings = kind.Settings.resolve(task, {})
    model = kind(Problem(load(data), TASKS[task], settings.liked), settings)
    model.compile()
    return model, next(iter(Batches(model).dataset()))


def kernels(graph: Any) -> Figures:
    """How many kinds of op a `GraphDef` has, and which lack a kernel on each device. XLA must have run once."""
    from models.backend import tf  # noqa: F401  (it must be the first to import TensorFlow)

    # isort: split
    from tensorflow.python.framework.kernels import get_registered_kernels_for_op

    functions = {function.signature.name: function for function in graph.library.function}
    nodes = [*graph.node, *(node for function in functions.values() for node in function.node_def)]
    nodes = [node for node in nodes if node.op not in ("Placeholder", *functions)]
    registered = {op: get_registered_kernels_for_op(op).kernel for op in {node.op for node in nodes}}

    def fits(kernel: Any, node: Any) -> bool:
        types = ((node.attr[rule.name].type, rule.allowed_values.list.type) for rule in kernel.constraint)
        return all(not given or given in allowed for given, allowed in types)

    def runs(node: Any, device: str) -> bool:
        devices = (device, "DEFAULT") if device == "GPU" else (device,)  # XLA cannot use a default kernel
        return any(kernel.device_type in devices and fits(kernel, node) for kernel in registered[node.op])

    lacking = {device: sorted({node.op for node in nodes if not runs(node, device)}) for device in DEVICES}
    return {"ops": len(registered), "lacking": lacking}
