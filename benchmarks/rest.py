"""Throughput and latency of `python -m serving`, with wrk as the load generator on the same machine."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from features.core import command
from features.core.errors import KithError

TARGET_RATE = 1000
TARGET_P99_MS = 25
BODIES = 20_000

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


@contextmanager
def serving(run: Path) -> Iterator[str]:
    """A server for the run on a free loopback port; yields its predict URL."""
    arguments = [sys.executable, "-m", "serving", "--run", str(run), "--port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr is not None
        try:
            line = ""
            for line in server.stderr:
                if line.startswith("serving "):
                    break
            else:
                raise KithError(f"the server did not start: {line.strip()}")
            yield f"{line.split()[1]}:predict"
        finally:
            server.terminate()


def load(url: str, bodies: list[dict[str, Any]], connections: int, seconds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        script, lines = Path(scratch, "post.lua"), Path(scratch, "bodies")
        script.write_text(SCRIPT)
        lines.write_text("\n".join(map(json.dumps, bodies)))
        arguments = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(script), url, "--", str(lines)]
        return json.loads(subprocess.check_output(arguments, text=True, timeout=seconds + 60).splitlines()[-1])


def recommend(users: list[str], k: int) -> dict[str, Any]:
    return {"signature_name": "recommend", "instances": [{"user": user, "k": k, "exclude": []} for user in users]}


def measure(run: Path, seconds: int) -> bool:
    import pyarrow.parquet as pq

    generator = random.Random(0)
    with serving(run) as url:
        newest = max(run.glob("export/[0-9]*"), key=lambda path: int(path.name))
        ids = pq.read_table(newest / "assets.extra/users.parquet")["user"].to_pylist()
        users = generator.choices(ids, k=BODIES)
        # An export lists no items, so the pairs use those that it recommends.
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url, json.dumps(recommend(users[:50], 1000)).encode(), timeout=120) as response:
            items = sorted({item for row in json.load(response)["predictions"] for item in row["items"] if item})
        pairs = load(url, [{"instances": [{"user": u, "item": generator.choice(items)}]} for u in users], 16, seconds)
        lists = load(url, [recommend([user], 20) for user in users], 1, seconds)

    met = True
    print(run)
    for label, figures, least in [("pairs, 16 connections", pairs, TARGET_RATE), ("recommend, one user", lists, 1)]:
        good = figures["rate"] >= least and figures["p99"] < TARGET_P99_MS and not figures["failed"]
        met &= good
        target = f"{least:,}/s, " * (least > 1) + f"p99 under {TARGET_P99_MS} ms"
        print(
            f"  {label:22} {figures['rate']:7,.0f}/s  p50 {figures['p50']:5.1f} ms  p99 {figures['p99']:5.1f} ms  "
            f"{figures['failed']} failed  (target {target}: {'met' if good else 'MISSED'})"
        )
    return met


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.rest", __doc__)
    parser.prog = "python -m benchmarks.rest"
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="folders that `train` wrote")
    parser.add_argument("--seconds", type=int, default=10, help="for each measurement (default: %(default)s)")
    options = parser.parse_args(arguments)
    if shutil.which("wrk") is None:
        raise KithError("wrk is not on PATH; install it, for instance with `apt-get install wrk`")
    met = [measure(run, options.seconds) for run in options.runs]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    command.run(main)
