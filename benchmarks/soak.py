"""Mixed REST and gRPC load on loopback while versions come and go, a broken one among them."""

import itertools
import os
import secrets
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

import kith
from benchmarks.clients import GrpcClient, running_server
from benchmarks.targets import Target, report
from features.core import command
from features.core.atomic import link_or_copy, staged
from features.core.errors import KithError
from kith.versions import USER_IDS, newest
from serving.catalogue_file import listed_items

CALLERS = 2  # for each protocol
MOST_GROWTH = 1.1
LOADING_SECONDS = 120


def requests(export: Path, seed: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Half are for the feed. Each has a signature, and the arguments of `kith.Model`'s method of that name."""
    random, users, items = np.random.default_rng(seed), pd.read_parquet(export / USER_IDS)["user"], listed_items(export)
    while True:
        user, some = users[random.integers(len(users))], random.choice(items, 6).tolist()
        for other in ("similar", "people", "audience"):
            yield (
                "feed",
                {"user": user, "history": some[: random.integers(1, 7)], "diversity": 0.3 * (other == "people")},
            )
            yield other, ({"user": user} if other == "people" else {"item": some[0]}) | {"k": 10, "exclude": [""]}


def call_until(stop: threading.Event, ask: Callable[..., object], asked: Iterator[Any], tally: Counter[str]) -> None:
    for signature, fields in itertools.takewhile(lambda _: not stop.is_set(), asked):
        try:
            ask(signature, fields)
            tally["answered"] += 1
        except Exception as error:
            tally["failed"] += 1
            command.say(f"{signature} failed: {error}")


def publish(export: Path, version: Path, broken: bool) -> None:
    with staged(version) as draft:
        shutil.copytree(export, draft, copy_function=link_or_copy)
        if broken:
            next(draft.glob("variables/*.data-*")).unlink()


def swap(export: Path, base: Path, grpc: GrpcClient, pid: int, seconds: float, swaps: int) -> list[float]:
    """The server's memory in MiB after each swap. The broken version comes in addition to the `swaps`."""
    memory, start = [], time.monotonic()
    for number in range(2, swaps + 3):
        broken, deadline = number == swaps // 2 + 2, time.monotonic() + LOADING_SECONDS
        publish(export, base / str(number), broken)
        while grpc.states().get(number) != ("END" if broken else "AVAILABLE"):
            if time.monotonic() > deadline:
                raise KithError(f"version {number} was not taken up within {LOADING_SECONDS} s")
            time.sleep(0.2)
        time.sleep(max(start + seconds * (number - 1) / (swaps + 1) - time.monotonic(), 1))
        memory.append(psutil.Process(pid).memory_info().rss / 2**20)
    return memory


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.soak", __doc__)
    parser.add_argument("--run", type=Path, required=True, help="a folder that train wrote")
    parser.add_argument("--seconds", type=float, default=300, help="at least (default: %(default)s)")
    parser.add_argument("--swaps", type=int, default=30, help="default: %(default)s")
    options = parser.parse_args(arguments)
    export, token, stop = newest(options.run / "export"), secrets.token_hex(16), threading.Event()
    with tempfile.TemporaryDirectory() as base:
        publish(export, Path(base, "1"), broken=False)
        with running_server(["--base", base], os.environ | {"KITH_TOKEN": token}) as server:
            rest, grpc = kith.connect(server.url, server.name, token=token), GrpcClient(server, token)
            askers = [lambda signature, fields: getattr(rest, signature)(**fields), grpc.predict] * CALLERS
            tallies, start = [Counter[str]() for _ in askers], time.monotonic()
            threads = [
                threading.Thread(target=call_until, args=(stop, ask, requests(export, seed), tallies[seed]))
                for seed, ask in enumerate(askers)
            ]
            for thread in threads:
                thread.start()
            try:
                memory = swap(export, Path(base), grpc, server.pid, options.seconds, options.swaps)
            finally:
                stop.set()
                for thread in threads:
                    thread.join()
    print("MiB after each version:", *(f"{each:.0f}" for each in memory))
    report("seconds", time.monotonic() - start)
    for protocol, own in (("REST", tallies[0::2]), ("gRPC", tallies[1::2])):
        print(f"{sum(tally['answered'] for tally in own):,} requests answered over {protocol}")
    first, _, last = (np.median(part) for part in np.array_split(memory, 3))
    targets = [
        Target("failed requests", sum(tally["failed"] for tally in tallies), most=0),
        Target("memory in the last third over the first", float(last / first), most=MOST_GROWTH),
    ]
    print(*targets, sep="\n")
    sys.exit(0 if all(target.met for target in targets) else 1)


if __name__ == "__main__":
    command.run(main)
