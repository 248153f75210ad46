"""Train a model on prepared data, measure it, and export it for serving."""

import argparse
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from features import storage
from features.core import command
from features.core.errors import KithError
from models.registry import MODELS, TASKS
from pipeline.configuration import parse_assignments, read_config
from pipeline.training.stopwatch import Stopwatch

if TYPE_CHECKING:
    import pandas as pd

    from models.data.neighbours import Workers

MAX_SEED = 2**32 - 1


def train(
    model: str,
    data: str | Path = "artifacts/data",
    output: str | Path | None = None,
    *,
    task: str | None = None,
    seed: int = 0,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    refit: bool | None = None,
    export: bool = True,
    catalogue: "str | Path | pd.DataFrame | Literal[False] | None" = None,
    resume: bool = False,
    warm_start: str | Path | None = None,
    export_to: str | Path | None = None,
    keep: int | None = None,
    force: bool = False,
    device: str = "auto",
    strategy: Any = None,
    callbacks: Sequence[Any] = (),
    beam_options: Sequence[str] = (),
) -> dict[str, Any]:
    """Train `model` on the prepared `data`, write the run to `output`, and return the content of its `metrics.json`.

    Args:
        model: "danser", "gdsrec", "hosr" or "kith".
        data: The folder or address that `preprocess` wrote.
        output: The run's folder; `artifacts/<model>` by default.
        task: "rating" or "ranking"; by default "rating" if 80% of the rows are rated, and not all alike.
        seed: Decides the first weights and the batches.
        config: A TOML file of settings.
        settings: Settings that replace those of `config`, among them `preset` and `variant`.
        refit: Whether the served model also learns from the held-out rows, as it does by default.
        export: Whether to write a served model at all.
        catalogue: A file or frame of the items that may be listed: `item`, and perhaps `name`. False lists all.
        resume: Go on from the checkpoint in `output`. The run keeps its `task`, `refit` and `catalogue`, unless given.
        warm_start: An earlier run whose weights to start from.
        export_to: A model base path, shared between runs, that also gets the export. It may be an address.
        keep: How many of the newest exports to keep; all by default.
        force: Publish without comparing the data and the model with the served version.
        device: "gpu", "cpu", or "auto" for the GPUs if the machine has any.
        strategy: A `tf.distribute` strategy, in place of the one chosen from `TF_CONFIG` and the GPUs.
        callbacks: Keras callbacks, for the epochs of the measured model. Their logs hold `loss` and each `val_` metric.
        beam_options: The options of Beam's file systems, for an address: `["--s3_endpoint_url=..."]`. With a
            `--runner`, its workers build `kith`'s lists of neighbours and transitions.

    Raises:
        KithError: For a fault in the options or the data.
        PublishRefused: If the model may not displace the served one.
    """
    if task not in (None, *TASKS):
        raise KithError(f"unknown task {task!r}; choose from: {', '.join(TASKS)}")
    if not 0 <= seed <= MAX_SEED:
        raise KithError(f"--seed must be from 0 to {MAX_SEED}, not {seed}")
    if keep is not None and keep < 1:
        raise KithError(f"--keep must be at least 1, not {keep}")
    if not export and (export_to or keep or catalogue is not None):
        raise KithError("--export-to, --keep and --catalogue concern the export, which --no-export turns off")
    output = storage.local(output or f"artifacts/{model}", "--output")
    warm_start = storage.local(warm_start, "--warm-start") if warm_start else None
    chosen = read_config(config and storage.local(config, "--config")) | dict(settings or {})
    workers = _set_up_beam(beam_options)
    if export_to and storage.is_address(export_to):
        storage.check_writable(export_to)
    elif export_to:
        export_to = storage.local(export_to, "--export-to")

    from features.prepared import load
    from models.tasks.default import default_task

    watch = Stopwatch()
    with watch.stage("loading"):
        dataset = load(str(data))
        listed = None if catalogue is None or catalogue is False else _read_catalogue(catalogue, dataset.items.ids)

    from pipeline.runs.resuming import Choices
    from pipeline.runs.storing import Publication
    from pipeline.training.devices import choose_device
    from pipeline.training.job import TrainingJob

    command.say(f"Training on the {choose_device(device)}")
    earlier = Choices.read(output) if resume else Choices()
    if catalogue is None:
        listed = earlier.catalogue_frame()
    if export and earlier.shared and not export_to:
        command.say(f"Only {output}/export gets the new version. To publish it as before, give --export-to again.")
    job = TrainingJob(
        model, task or earlier.task or default_task(dataset), dataset, chosen, seed, output, watch, workers
    )
    del dataset  # the job keeps what its model reads
    publication = Publication(earlier.refit if refit is None else refit, listed, export_to, keep, force)
    return job.run(resume, warm_start, publication if export else None, strategy, callbacks)


def _names_runner(beam_options: Sequence[str]) -> bool:
    return any(option.partition("=")[0] == "--runner" for option in beam_options)


def _set_up_beam(beam_options: Sequence[str]) -> "Workers":
    """Give the file systems their options, which a runner does itself, and return what builds the tables."""
    if _names_runner(beam_options):
        from pipeline.training.beam_workers import BeamWorkers

        return BeamWorkers(beam_options)
    from models.data.neighbours import THREADS

    storage.configure(beam_options)
    return THREADS


def _read_catalogue(source: "str | Path | pd.DataFrame", known: Any) -> "pd.DataFrame":
    from features.reading import CATALOGUE, read_frame

    catalogue = read_frame(source, CATALOGUE).drop_duplicates("item", keep="last")
    if not catalogue["item"].isin(known).any():
        name = source if isinstance(source, str | Path) else "the catalogue"
        raise KithError(f"{name}: no item matches the data's, which look like {known[1]!r}")
    return catalogue


def main(arguments: list[str]) -> None:
    parser = command.parser("train", __doc__)
    parser.epilog = (
        "For an address, the options of Beam's file systems, such as --s3_endpoint_url, pass through. "
        "With --runner and its options, Beam's workers build kith's lists of neighbours."
    )
    add = parser.add_argument
    add("--model", required=True, choices=MODELS)
    add("--data", default="artifacts/data", metavar="DIR", help="prepared data (default: %(default)s)")
    add("--output", metavar="DIR", help="the run's folder (default: artifacts/<model>)")
    add("--task", choices=TASKS, help="default: rating if 80%% of the rows are rated, not all alike, else ranking")
    add("--seed", type=int, default=0, metavar="N")
    add("--device", default="auto", metavar="auto|cpu|gpu", help="auto takes the GPUs, if the machine has any")
    add("--config", metavar="FILE.toml", help="settings, as top-level keys")
    add(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="a setting, or preset=paper, or variant=NAME",
    )
    add(
        "--refit",
        action=argparse.BooleanOptionalAction,
        help="--no-refit exports the measured model, which knows the train rows only",
    )
    add("--no-export", dest="export", action="store_false", help="only measure")
    add("--catalogue", metavar="FILE", help="the items that may be listed: item, and perhaps name")
    add("--no-catalogue", dest="catalogue", action="store_const", const=False, help="drop a resumed run's catalogue")
    add("--resume", action="store_true", help="go on from the last checkpoint")
    add("--warm-start", metavar="RUN", help="start from an earlier run's weights")
    add("--export-to", metavar="BASE", help="also publish to this model base path: a folder, gs://, s3:// or hdfs://")
    add("--keep", type=int, metavar="N", help="keep only the newest N exports")
    add("--force", action="store_true", help="publish without comparing the data and the model with the served version")
    known, beam_options = parser.parse_known_args(arguments)
    options = vars(known)
    if beam_options and not _names_runner(beam_options) and not any(map(storage.is_address, options.values())):
        parser.error(f"unrecognized arguments: {' '.join(beam_options)}")
    options["settings"] = parse_assignments(options.pop("set"))
    found = train(**options, beam_options=beam_options)
    run = options["output"] or f"artifacts/{options['model']}"
    if found["synthetic"]:
        command.say("The data is synthetic, so these figures say nothing about real data.")
    written, following = (
        (f"{run}/export and {run}/explain", "serving") if options["export"] else ("no export", "pipeline.evaluate")
    )
    command.say(f"Wrote {run}/metrics.json, {written}.\nNext: python -m {following} --run {shlex.quote(run)}")


if __name__ == "__main__":
    command.run(main)
