"""From the start of `refresh` until a running server lists one of the new items."""

import shutil
import time

import kith
from benchmarks import inputs, timing
from benchmarks.bench import Bench
from benchmarks.plan import Key
from benchmarks.results import Figures
from features.core.atomic import link_or_copy
from features.core.errors import KithError

ADDED, MOST_SECONDS = 1000, 120


def refresh(bench: Bench, key: Key) -> Figures:
    from benchmarks.clients import running_server

    folder, table = bench.fresh(key), inputs.item_table(inputs.DESCRIBED[key.input][2], ADDED)
    run = shutil.copytree(bench.run(key), folder / "run", copy_function=link_or_copy)
    table.assign(in_stock=~table["in_stock"], price=table["price"] + 1).to_csv(folder / "items.csv", index=False)
    with running_server(["--run", run]) as server:
        model, start = kith.connect(server.url, server.name), time.perf_counter()
        cost = timing.kith("refresh", "--run", run, "--item-table", folder / "items.csv")
        while not model.feed("1", where=["brand=new"]).items:
            if time.perf_counter() - start > MOST_SECONDS:
                raise KithError(f"no new item was listed within {MOST_SECONDS} s")
            time.sleep(0.1)
        return cost | {"served_seconds": time.perf_counter() - start}
