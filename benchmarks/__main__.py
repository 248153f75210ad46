"""Time Kith's features through each interface, beside its peers and against its targets. Exits 1 on a miss."""

import sys
from pathlib import Path

from benchmarks.bench import SASREC_EPOCHS, Bench, Measure
from benchmarks.measures import commands, feeds, functions, lists, machine, races, refreshing, rest, steps
from benchmarks.plan import RELATED, SUITES, Key, select
from benchmarks.results import Results
from benchmarks.tables import tables
from benchmarks.targets import targets
from features.core import command
from features.core.atomic import claimed
from pipeline.configuration import parse_assignments

RESULTS = "results.json"
MEASURES: dict[str, Measure] = {
    "help": commands.help_times,
    "preprocess": commands.preprocess,
    "train": commands.train,
    "epoch": commands.epoch,
    "short": commands.short,
    "wide": commands.wide,
    "evaluate": commands.evaluate,
    "predict": commands.predict,
    "recommend": commands.recommend,
    **dict.fromkeys(RELATED, commands.related),
    "refresh": refreshing.refresh,
    "answers": commands.answers,
    "compare": commands.compare,
    "py-preprocess": functions.prepare,
    "py-epoch": functions.epoch,
    "py-serve": functions.serve,
    "py-report": functions.report,
    "rest": rest.rest,
    "kept": lists.kept,
    "list": lists.cost_and_share,
    "all-lists": lists.for_all_users,
    "implicit": lists.beside_implicit,
    "linear": races.linear,
    "svdpp": races.rival,
    "lightgcn": races.rival,
    "race": races.race,
    "sasrec": feeds.sasrec,
    "feed": feeds.feed,
    "machine": machine.machine,
    "step": steps.step,
}


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks", __doc__)
    parser.prog = "python -m benchmarks"
    parser.epilog = "A row that needs prepared data or a run makes it first, whatever the filters."
    add = parser.add_argument
    add("--suite", nargs="+", choices=SUITES, default=list(SUITES), help="default: all, which takes hours")
    for field in Key._fields:
        known = dict.fromkeys(filter(None, (getattr(key, field) for key in select(SUITES, {}))))
        add(f"--{field}", nargs="+", choices=known, default=[], metavar="NAME", help=f"only these: {', '.join(known)}")
    add("--redo", action="store_true", help="measure the chosen rows again, even if the results hold them")
    add("--list", action="store_true", help="only list the chosen rows")
    add("--report", action="store_true", help="only print the results so far, as Markdown")
    add("--work", type=Path, default=Path("artifacts/benchmarks"), help=f"gets {RESULTS} (default: %(default)s)")
    add("--datasets", type=Path, metavar="DIR", help="holds NAME/interactions.csv* and NAME/trust.csv*")
    add("--peers", metavar="PYTHON", help="a Python with benchmarks/peers/requirements.txt installed")
    add("--lightgcn", nargs="+", default=[], metavar="KEY=VALUE", help="RecBole's settings, or limit=SECONDS (600)")
    add("--sasrec", metavar="PYTHON", help="a Python with benchmarks/peers/sasrec.txt installed")
    add("--sasrec-epochs", type=int, default=SASREC_EPOCHS, metavar="N", help="at most (default: %(default)s)")
    options = parser.parse_args(arguments)
    keys = select(options.suite, {field: getattr(options, field) for field in Key._fields})
    if not keys:
        parser.error("no row passes these filters")

    results = Results(options.work / RESULTS)
    if options.list:
        print("\n".join(f"{key}{'  (recorded)' * results.holds(key)}" for key in keys))
        return
    if options.report:
        print(tables(results))
    else:
        lightgcn = parse_assignments(options.lightgcn)
        peers = options.peers, lightgcn, options.sasrec, options.sasrec_epochs
        bench = Bench(results, MEASURES, options.datasets, *peers)
        with claimed(options.work, RESULTS):
            for key in keys:
                bench.measure(key, options.redo)
        print(*(target for target in targets(results) if target.measured), sep="\n", flush=True)
    sys.exit(0 if _summarise(results) else 1)


def _summarise(results: Results) -> bool:
    """Whether all that the file holds, from this piece or an earlier one, is well."""
    every, failed = targets(results), [key for key in results.rows if not results.holds(key)]
    met, measured = sum(target.met for target in every), sum(target.measured for target in every)
    for key in failed:
        command.say(f"FAILED {key}: {results.rows[key]['error'].splitlines()[-1]}")
    command.say(
        f"Targets: {met} met, {measured - met} missed, {len(every) - measured} not measured. See {results.path}."
    )
    return met == measured and not failed


if __name__ == "__main__":
    command.run(main)
