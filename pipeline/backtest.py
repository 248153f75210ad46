"""Walk forward through a log: train on the past, answer the next window's events, and set that beside the baselines."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from features import storage
from features.core import command
from features.core.errors import KithError
from models.registry import MODELS
from pipeline.configuration import parse_assignments, read_config

if TYPE_CHECKING:
    import pandas as pd

DATA, OUTPUT = "artifacts/data", "artifacts/backtest"
WINDOWS, MAX_WINDOWS = 4, 100
MARKER, TABLE, REPORT = "backtest.json", "results.csv", "report.html"


def backtest(
    data: str | Path = DATA,
    models: Sequence[str] = ("kith",),
    output: str | Path = OUTPUT,
    *,
    windows: int = WINDOWS,
    days: float | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> "pd.DataFrame":
    """Train what `output` does not hold yet, write results.csv and report.html there, and return the former's content.

    Its `attrs["sentences"]` has each model's result in words.

    Args:
        data: The folder that `preprocess` wrote, of events with times. Its own split is not used.
        models: The models to train, each once for every window, on the ranking task.
        output: The backtest's folder. Its finished trials are used again.
        windows: How many windows the end of the log is cut into.
        days: Each window's length. By default the windows share the last fifth of the events equally.
        config: A TOML file of settings for every trial.
        settings: Settings, of the models or of the data, that replace those of `config`.
        device: Where the trials train, as in `train`.

    Raises:
        KithError: For a fault in the options or the data, or a trial that fails.
    """
    if not 1 <= windows <= MAX_WINDOWS:
        raise KithError(f"--windows must be from 1 to {MAX_WINDOWS}, not {windows}")
    if days is not None and not 0 < days < 1e6:
        raise KithError(f"--days must be above 0, not {days}")
    data, output = storage.local(data, "--data"), storage.local(output, "--output")
    chosen = read_config(config and storage.local(config, "--config")) | dict(settings or {})

    from features.core.atomic import claimed, write_json
    from features.prepared import load
    from pipeline.backtesting import report, results
    from pipeline.backtesting.windows import cut_windows, window_trials
    from pipeline.comparison.plan import plan
    from pipeline.comparison.trials import run_trials
    from pipeline.reports.pages import write_csv
    from pipeline.training.devices import check_device_name

    check_device_name(device)
    dataset = load(data)
    manifest, cut = dataset.manifest, cut_windows(dataset.events.timestamp, windows, days, str(data))
    del dataset
    arms = plan(manifest, "ranking", models, (), {}, ["real"], chosen)
    with claimed(output, MARKER):
        trials = {arm.model: window_trials(arm, cut, data, manifest, output) for arm in arms}
        run_trials([trial for own in trials.values() for trial in own], device)
        answers = results.collect({model: [trial.folder for trial in own] for model, own in trials.items()}, cut)
        table, sentences = results.table(answers, cut), results.sentences(answers)
        table.attrs["sentences"], table["synthetic"] = sentences, manifest["source"]["synthetic"]
        report.write_html(table, answers, sentences, cut, manifest, output / REPORT)
        write_csv(table, output / TABLE)
        runs = {model: [str(trial.folder.relative_to(output)) for trial in own] for model, own in trials.items()}
        facts = {"data": manifest["fingerprint"], "sentences": sentences, "window_starts": cut.starts, "runs": runs}
        write_json(output / MARKER, facts)
    return table


def main(arguments: list[str]) -> None:
    parser = command.parser("backtest", __doc__)
    add = parser.add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--data", default=DATA, metavar="DIR", help="prepared data with times (default: %(default)s)")
    add("--models", choices=MODELS, help="default: kith", **many)
    add("--output", default=OUTPUT, metavar="DIR", help="its finished trials are used again (default: %(default)s)")
    add("--windows", type=int, default=WINDOWS, metavar="N", help="trainings of each model (default: %(default)s)")
    add("--days", type=float, metavar="X", help="a window's length (default: equal shares of the last 20%% of events)")
    add("--device", default="auto", metavar="auto|cpu|gpu", help="where the trials train, as in train")
    add("--config", metavar="FILE.toml", help="settings for every trial, as top-level keys")
    add("--set", default=[], metavar="KEY=VALUE", help="a setting for every trial", **many)
    options = vars(parser.parse_args(arguments))
    options["settings"], options["models"] = parse_assignments(options.pop("set")), options["models"] or ("kith",)
    with command.sigterm_as_exit():
        table = backtest(**options)

    from pipeline.backtesting.report import text_table

    print("\n\n".join([text_table(table), *table.attrs["sentences"].values()]), flush=True)
    if table["synthetic"].any():
        command.say("The data is synthetic, so these figures say nothing about real data.")
    command.say(f"Wrote {options['output']}/{TABLE} and {options['output']}/{REPORT}.")


if __name__ == "__main__":
    command.run(main)
