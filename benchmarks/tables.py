"""The recorded rows as Markdown tables."""

from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.measures.signatures import FULL_FEED
from benchmarks.plan import LISTS, RELATED, Key
from benchmarks.results import Figures, Results
from benchmarks.targets import FEEDS, NEXT_HIT, PAIRS, number, targets

Row = dict[str, Any]


def markdown(rows: Sequence[Row]) -> str:
    """The columns are the rows' keys. Those of numbers are aligned right."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    rule = ["---" if all(isinstance(row.get(name, ""), str) for row in rows) else "--:" for name in columns]
    cells = [[_cell(row.get(name, "")) for name in columns] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in (columns, rule, *cells))


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,}" if isinstance(value, int) else number(value)


def tables(results: Results) -> str:
    return "\n\n".join(f"## {title}\n\n{markdown(rows)}" for title, rows in _sections(results) if rows)


def _run(key: Key) -> Row:
    return {"Input": key.input, "Model": key.model, "Task": key.task}


def _pick(row: Figures, **titles: str) -> Row:
    # Three digits would hide who is ahead.
    metric = {name: f"{row[name]:.4f}" for name in ("value", NEXT_HIT) if name in row}
    return {title: (row | metric)[name] for name, title in titles.items() if name in row}


def _sections(results: Results) -> Iterator[tuple[str, list[Row]]]:
    def listed(measures: Sequence[str], **titles: str) -> list[Row]:
        found = results.of(*measures).items()
        return [{"What": key.measure} | _run(key) | _pick(row, **titles, gibibytes="GiB") for key, row in found]

    verdicts = [
        {
            "What": target.label,
            "Measured": target.value,
            "Target": target.bound + ("" if target.met else ": **missed**"),
        }
        for target in targets(results)
        if target.measured
    ]
    yield "Targets", verdicts
    yield "`--help`, seconds", [row["commands"] for row in results.of("help").values()]
    whole = ("preprocess", "py-preprocess", "evaluate", "compare", "py-report")
    yield "Preprocessing, evaluation and the report", listed(whole, seconds="Seconds")
    trainings = ("train", "epoch", "short", "wide", "py-epoch")
    rates = {"epochs": "Epochs", "epoch_seconds": "An epoch, s", "examples_per_second": "Examples/s"}
    yield "Training", listed(trainings, seconds="Seconds", **rates, recommend_seconds="2,000 lists, s")
    stages = results.of("train", "epoch").items()
    yield "Where a run's seconds go", [_run(key) | {"Epochs": row["epochs"]} | row["stages"] for key, row in stages]
    yield (
        "Batch commands",
        listed(("predict", "recommend", *RELATED, "answers"), rows="Pairs or ids", seconds="Seconds"),
    )
    yield "Refreshing", listed(("refresh",), seconds="The command, s", served_seconds="Until it is served, s")

    python, rest = results.of("py-serve").items(), results.of("rest").items()
    yield "Python functions, seconds", [_run(key) | row["functions"] | {"GiB": row["gibibytes"]} for key, row in python]
    yield "Signatures from Python, median ms", [_run(key) | row["signatures"] for key, row in python]
    yield "Signatures over REST, p99 ms", [_rest(key, row) for key, row in rest]
    yield "Signatures over gRPC, p99 ms", [_run(key) | row["grpc"] for key, row in rest if "grpc" in row]

    clocks = {"seconds": "In training, s", "process_seconds": "Whole process, s"}
    yield "Peers", listed(("linear", "svdpp", "lightgcn", "race"), value="Validation", epochs="Epochs", **clocks)
    yield (
        "The next new item",
        listed(("sasrec", "feed"), **{NEXT_HIT: "Hit@10"}, epochs="Epochs", seconds="Training, s"),
    )
    lists = results.of(LISTS.measure, "all-lists").items()
    yield "Lists a second", [_run(key) | _pick(row, rate="Ours", their_rate="implicit") for key, row in lists]

    yield "One list from Python", [_run(key) | _one_list(row) for key, row in results.of("list").items()]

    machine, steps = results.of("machine").get(Key("machine")), results.of("step").items()
    yield "The machine's limits", [_machine(machine)] if machine else []
    yield "Training steps", [_run(key) | _step(row, machine) for key, row in steps]
    yield "Kernels", [_run(key) | _kernels(row) for key, row in steps]


def _rest(key: Key, row: Figures) -> Row:
    latencies = {name: found["p99"] for name, found in row["signatures"].items()}
    rate = {"Pairs/s": row["signatures"][PAIRS]["rate"], "Feeds/s": row["signatures"][FEEDS]["rate"]}
    return _run(key) | rate | latencies | _pick(row, start_seconds="Start-up, s", gibibytes="GiB")


def _one_list(row: Figures) -> Row:
    times = {f"{case}, {name} ms": value for case in ("feed", FULL_FEED) for name, value in row[case].items()}
    return times | {"Share of the top 20": row["share"]}


def _machine(row: Figures) -> Row:
    gathers = {f"Random rows of {width} floats, GB/s": rate for width, rate in row["gathers"].items()}
    return _pick(row, cores="Cores", gflops="Matrix products, GFLOP/s", streaming="Streaming, GB/s") | gathers


def _step(row: Figures, machine: Figures | None) -> Row:
    cells = {"Batch": row["batch"], "ms": 1000 * row["step_seconds"]}
    if machine and "flops" in row:
        gflops, gigabytes = (row[name] / row["step_seconds"] / 1e9 for name in ("flops", "bytes"))
        cells |= {
            "GFLOP": row["flops"] / 1e9,
            "GB": row["bytes"] / 1e9,
            "% of matrix limit": round(100 * gflops / machine["gflops"], 1),
            "% of streaming": round(100 * gigabytes / machine["streaming"]),
            "% of narrow gathers": round(100 * gigabytes / min(machine["gathers"].values())),
        }
    return cells


def _kernels(row: Figures) -> Row:
    lacking = {f"Lacking on {device}": ", ".join(ops) or "none" for device, ops in row["lacking"].items()}
    return {"Kinds of op": row["ops"]} | lacking
