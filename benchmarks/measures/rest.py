"""Throughput and latency of `python -m serving`, from the same machine: REST with wrk, and gRPC from Python."""

import itertools
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bench import Bench
from benchmarks.inputs import FULL
from benchmarks.measures.signatures import EXPLAINING, instances, signature_of
from benchmarks.plan import Key
from benchmarks.results import Figures
from benchmarks.timing import repeated, watched
from features.core.errors import KithError

SECONDS, FULL_SECONDS = 2, 8  # slower answers need longer, for a p99 of some hundreds of requests
CONNECTIONS = {"serving_default": 16, "feed": 16}  # every case is also asked by one caller
GRPC_REQUESTS = 500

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
    from benchmarks.clients import GrpcClient, running_server

    requests, run = instances(bench.data(key), key.input), bench.run(key)
    start, signatures, over_grpc = time.perf_counter(), {}, {}
    seconds = FULL_SECONDS if key.input == FULL else SECONDS
    explains = key.input != FULL  # the explaining export would double the memory, and is off by default off loopback
    requests = {case: rows for case, rows in requests.items() if explains or signature_of(case) not in EXPLAINING}
    with (
        running_server(["--run", run, "--explain" if explains else "--no-explain"]) as server,
        watched(server.pid) as cost,
    ):
        ready, grpc = time.perf_counter() - start, GrpcClient(server)
        for case, rows in requests.items():
            signature = signature_of(case)
            suffix = "-explain" * (signature in EXPLAINING)
            url = f"{server.url}/v1/models/{server.name}{suffix}:predict"
            bodies = [{"signature_name": signature, "instances": [row]} for row in rows]
            if case in CONNECTIONS:  # each size of batch is slow once, while its kernels are made
                load(url, bodies, CONNECTIONS[case])
                signatures[f"{case}, {CONNECTIONS[case]} callers"] = load(url, bodies, CONNECTIONS[case])
            signatures[case] = load(url, bodies, 1, seconds)
            calls = itertools.cycle([grpc.request(signature, row, suffix) for row in rows[:GRPC_REQUESTS]])
            times = repeated(lambda calls=calls: grpc.send(next(calls)), seconds)
            over_grpc[case] = 1000 * float(np.quantile(times, 0.99))
    for case, found in signatures.items():
        if found["failed"] or not found["rate"]:
            raise KithError(f"{case} failed or did not answer in time: {found}")
    return cost | {"start_seconds": ready, "signatures": signatures, "grpc": over_grpc}


def load(url: str, bodies: list[dict[str, Any]], connections: int, seconds: int = SECONDS) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        script, lines = Path(scratch, "post.lua"), Path(scratch, "bodies")
        script.write_text(SCRIPT)
        lines.write_text("\n".join(map(json.dumps, bodies)))
        arguments = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(script), url, "--", str(lines)]
        return json.loads(subprocess.check_output(arguments, text=True, timeout=seconds + 60).splitlines()[-1])
