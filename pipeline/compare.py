"""Compare models, variants or the values of one setting on one dataset, and learn whether its social graph helps."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from features import storage
from features.core import command
from features.core.errors import KithError
from models.registry import MODELS, TASKS
from pipeline.configuration import parse_assignments, parse_value, read_config

if TYPE_CHECKING:
    import pandas as pd

DATA, OUTPUT = "artifacts/data", "artifacts/compare"
SEEDS, MAX_SEEDS = 3, 100
MARKER, TABLE, REPORT = "comparison.json", "results.csv", "report.html"


class Comparison(NamedTuple):
    table: "pd.DataFrame"  # the content of results.csv
    sentences: dict[str, str]  # for each model, whether the social graph helps it

    @property
    def winner(self) -> str:
        """Which model is best, with a paired test against the next."""
        return self.table.attrs["winner"]


def compare(
    data: str | Path = DATA,
    models: Sequence[str] = tuple(MODELS),
    output: str | Path = OUTPUT,
    *,
    task: str | None = None,
    seeds: int = SEEDS,
    variants: Sequence[str] = (),
    sweep: Mapping[str, Sequence[Any]] | None = None,
    graphs: Sequence[str] | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> Comparison:
    """Train what `output` does not hold yet, and write results.csv and report.html there.

    Args:
        data: The folder that `preprocess` wrote.
        models: The models to train.
        output: The comparison's folder. Its finished trials are used again.
        task: "rating" or "ranking"; by default the one that `train` would choose.
        seeds: How many times each configuration is trained, with seeds from 0.
        variants: Presets and variants to train beside the default, for the models that have them; or "all".
        sweep: One setting of the models or of the data, with its values: `{"width": [8, 16]}`.
        graphs: Which of "none" and "shuffled" to set against "real"; by default both, if the data has links.
        config: A TOML file of settings for every trial.
        settings: Settings, of the models or of the data, that replace those of `config`.
        device: Where the trials train, as in `train`.

    Raises:
        KithError: For a fault in the options or the data, or a trial that fails.
    """
    if task not in (None, *TASKS):
        raise KithError(f"unknown task {task!r}; choose from: {', '.join(TASKS)}")
    if not 1 <= seeds <= MAX_SEEDS:
        raise KithError(f"--seeds must be from 1 to {MAX_SEEDS}, not {seeds}")
    data, output = storage.local(data, "--data"), storage.local(output, "--output")
    chosen = read_config(config and storage.local(config, "--config")) | dict(settings or {})

    from features.core.atomic import claimed, write_json
    from features.prepared import load, read_manifest
    from models.tasks.default import default_task
    from pipeline.comparison import report, results, winner
    from pipeline.comparison.plan import plan
    from pipeline.comparison.trials import run_trials, trials_of
    from pipeline.reports.pages import write_csv
    from pipeline.training.devices import check_device_name

    check_device_name(device)
    manifest, task = read_manifest(data), task or default_task(load(data))
    arms = plan(manifest, task, models, variants, sweep or {}, graphs, chosen)
    with claimed(output, MARKER):
        trials = [trials_of(arm, task, seeds, data, manifest, output) for arm in arms]
        run_trials([trial for own in trials for trial in own], device)
        folders = [(arm, [trial.folder for trial in own]) for arm, own in zip(arms, trials, strict=True)]
        found = results.collect(folders)
        comparison = Comparison(results.table(found), results.graph_sentences(found))
        comparison.table["synthetic"] = manifest["source"]["synthetic"]
        verdicts = winner.verdicts(found)
        comparison.table.attrs["winner"] = "\n".join(map(str, verdicts))
        report.write_html(found, verdicts, comparison.sentences, manifest, chosen, output / REPORT)
        write_csv(comparison.table, output / TABLE)
        rows = [vars(arm) | {"runs": [str(run.relative_to(output)) for run in runs]} for arm, runs in folders]
        answers = {"winner": comparison.winner, "sentences": comparison.sentences}
        write_json(output / MARKER, {"data": manifest["fingerprint"], **answers, "rows": rows})
    return comparison


def parse_sweep(text: str) -> dict[str, list[Any]]:
    """`KEY=V1,V2`, where a value may be a list: `shares=[60,20,20],[80,10,10]`."""
    key, _, listed = text.partition("=")
    values = parse_value(f"[{listed}]")
    if isinstance(values, str):  # bare words are not TOML
        values = [parse_value(value) for value in listed.split(",")]
    if not values or "" in values:
        raise KithError(f"--sweep takes KEY=V1,V2,..., not {text!r}")
    return {key.strip(): values}


def main(arguments: list[str]) -> None:
    parser = command.parser("compare", __doc__)
    add = parser.add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--data", default=DATA, metavar="DIR", help="prepared data (default: %(default)s)")
    add("--models", choices=MODELS, help="default: all of them", **many)
    add("--output", default=OUTPUT, metavar="DIR", help="its finished trials are used again (default: %(default)s)")
    add("--task", choices=TASKS, help="default: the one that train would choose")
    add("--seeds", type=int, default=SEEDS, metavar="N", help="trainings of each configuration (default: %(default)s)")
    add("--variants", default=[], metavar="NAME", help="beside the default: paper, a variant's name, or all", **many)
    add("--sweep", action="append", default=[], metavar="KEY=V1,V2", help="one setting of the models or of the data")
    add("--graphs", choices=("real", "none", "shuffled"), help="default: all three, if the data has links", **many)
    add("--device", default="auto", metavar="auto|cpu|gpu", help="where the trials train, as in train")
    add("--config", metavar="FILE.toml", help="settings for every trial, as top-level keys")
    add("--set", default=[], metavar="KEY=VALUE", help="a setting for every trial", **many)
    options = vars(parser.parse_args(arguments))
    if len(options["sweep"]) > 1:
        raise KithError("give --sweep once: a comparison sweeps one setting")
    options["sweep"] = parse_sweep(options["sweep"][0]) if options["sweep"] else None
    options["settings"], options["models"] = parse_assignments(options.pop("set")), options["models"] or tuple(MODELS)

    with command.sigterm_as_exit():
        comparison = compare(**options)

    from pipeline.comparison.report import text_table

    print("\n\n".join([text_table(comparison.table), comparison.winner, *comparison.sentences.values()]), flush=True)
    if comparison.table["synthetic"].any():
        command.say("The data is synthetic, so these figures say nothing about real data.")
    command.say(f"Wrote {options['output']}/{TABLE} and {options['output']}/{REPORT}.")
    following = f"--model MODEL --data {shlex.quote(options['data'])}" + (
        f" --task {options['task']}" if options["task"] else ""
    )
    command.say(f"Next: open the report, then python -m pipeline.train {following}")


if __name__ == "__main__":
    command.run(main)
