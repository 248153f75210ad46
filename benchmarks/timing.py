"""The seconds and peak memory of a command or of a Python function, each in a process of its own."""

import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import Any

import psutil

from features.core.errors import KithError

SAMPLE_SECONDS = 0.2


@contextmanager
def watched(pid: int) -> Iterator[dict[str, Any]]:
    """On leaving, the dict holds `seconds`, and `gibibytes`: the peak resident memory of a process and its children.

    The sum is sampled. One process's peak between samples still counts, by the kernel's high-water mark.
    """
    cost: dict[str, Any] = {"gibibytes": 0.0}
    done = threading.Event()

    def sample() -> None:
        total = highest = 0
        with suppress(psutil.NoSuchProcess):
            for member in [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]:
                with suppress(OSError):  # it has just ended
                    sizes = dict(re.findall(r"Vm(RSS|HWM):\s+(\d+)", Path(f"/proc/{member}/status").read_text()))
                    total, highest = total + int(sizes.get("RSS", 0)), max(highest, int(sizes.get("HWM", 0)))
        cost["gibibytes"] = max(cost["gibibytes"], total / 2**20, highest / 2**20)

    def watch() -> None:
        while not done.wait(SAMPLE_SECONDS):
            sample()

    watcher, start = threading.Thread(target=watch), time.perf_counter()
    watcher.start()
    try:
        yield cost
    finally:
        cost["seconds"] = time.perf_counter() - start
        done.set()
        watcher.join()
        sample()


def timed(*arguments: object) -> tuple[dict[str, Any], str]:
    """The cost of a whole command, and its standard output."""
    with tempfile.TemporaryFile("w+") as messages:
        words = [str(argument) for argument in arguments]
        with (
            subprocess.Popen(words, stdout=subprocess.PIPE, stderr=messages, text=True) as job,
            watched(job.pid) as cost,
        ):
            output, _ = job.communicate()
        if job.returncode:
            messages.seek(0)
            raise KithError(f"{' '.join(words[1:3])} exited with {job.returncode}: {messages.read()[-2000:].strip()}")
    return cost, output


def kith(command: str, *options: object) -> dict[str, Any]:
    return timed(sys.executable, "-m", "pipeline", command, *options)[0]


def called(function: Callable[..., dict[str, Any]], *arguments: object) -> dict[str, Any]:
    """The cost of a call, imports aside, with the figures that it returns.

    It runs in a fork of a process that has imported TensorFlow and run nothing, so no call warms another's caches.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["models.framework", function.__module__])
    with ProcessPoolExecutor(1, context) as pool, watched(pool.submit(os.getpid).result()) as cost:
        figures = pool.submit(_quietly, function, *arguments).result()
    return cost | figures


def _quietly(function: Callable[..., dict[str, Any]], *arguments: object) -> dict[str, Any]:
    with open(os.devnull, "w") as nowhere, redirect_stderr(nowhere):
        return function(*arguments)


def seconds_of(function: Callable[..., object], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def repeated(function: Callable[[], object], seconds: float) -> list[float]:
    """The times of at least three calls, and of as many as fit in `seconds`, after one that warms up."""
    function()
    times, end = list[float](), time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        times.append(seconds_of(function))
    return times
