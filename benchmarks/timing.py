"""Timing a whole command, and setting a figure beside its target."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from features.core.errors import KithError


class Cost(NamedTuple):
    seconds: float
    gibibytes: float  # peak resident memory


def timed(module: str, *options: object) -> Cost:
    """Run `python -m module options`, start-up included."""
    with tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        job = subprocess.Popen([sys.executable, "-m", module, *map(str, options)], stdout=messages, stderr=messages)
        _, status, usage = os.wait4(job.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            messages.seek(0)
            raise KithError(f"{module} failed:\n{messages.read()}")
    return Cost(seconds, usage.ru_maxrss / 2**20)


def report(label: str, value: float, least: float | None = None, most: float | None = None) -> bool:
    """Print a figure, and say whether it is within its target, if it has one."""
    met = (least is None or value >= least) and (most is None or value <= most)
    bound = f"at least {least:,g}" if least is not None else f"at most {most:,g}" if most is not None else None
    verdict = f"  (target {bound}: {'met' if met else 'MISSED'})" if bound else ""
    print(f"{label:58} {value:12,.{0 if value >= 1000 else 1 if value >= 10 else 4}f}{verdict}", flush=True)
    return met
