"""Throughput and latency of `python -m serving`, with wrk as the load generator on the same machine."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench
from benchmarks.measures.signatures import instances
from benchmarks.plan import Key
from benchmarks.results import Figures
from benchmarks.timing import watched
from features.core.errors import KithError

SECONDS = 2
CONNECTIONS = {"serving_default": 16}  # the other signatures have one caller

# wrk sends the lines of a file in turn, and prints its figures as a last line of JSON.
SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format("POST", nil, nil, body) end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"rate": %f, "p50": %f, "p99": %f, "failed": %d}', summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""


def rest(bench: Bench, key: Key) -> Figures:
    requests = instances(bench.data(key))
    arguments = [sys.executable, "-m", "serving", "--run", str(bench.run(key)), "--port", "0"]
    start, signatures = time.perf_counter(), {}
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        try:
            with watched(server.pid) as cost:
                model = _announced(server)
                ready = time.perf_counter() - start
                for name, rows in requests.items():
                    url = f"{model}{'-explain' * (name == 'explain')}:predict"
                    bodies = [{"signature_name": name, "instances": [row]} for row in rows]
                    if name in CONNECTIONS:  # each size of batch is slow once, while its kernels are made
                        load(url, bodies, CONNECTIONS[name])
                    signatures[name] = found = load(url, bodies, CONNECTIONS.get(name, 1))
                    if found["failed"] or not found["rate"]:
                        raise KithError(f"{name} failed or did not answer in {SECONDS} s: {found}")
        finally:
            server.terminate()
    return cost | {"start_seconds": ready, "signatures": signatures}


def _announced(server: "subprocess.Popen[str]") -> str:
    """The model's URL, once the server is ready."""
    line = ""
    for line in server.stderr or ():
        if line.startswith("serving "):
            return line.split()[1]
    raise KithError(f"the server did not start: {line.strip()}")


def load(url: str, bodies: list[dict[str, Any]], connections: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        script, lines = Path(scratch, "post.lua"), Path(scratch, "bodies")
        script.write_text(SCRIPT)
        lines.write_text("\n".join(map(json.dumps, bodies)))
        arguments = ["wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "-s", str(script), url, "--", str(lines)]
        return json.loads(subprocess.check_output(arguments, text=True, timeout=SECONDS + 60).splitlines()[-1])
