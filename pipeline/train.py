"""Train a model on prepared data, measure it, and export it for serving."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from features.core import command
from features.core.errors import KithError
from models.registry import MODELS, TASKS
from pipeline.configuration import parse_assignments, read_config
from pipeline.training.stopwatch import Stopwatch

if TYPE_CHECKING:
    import pandas as pd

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
    refit: bool = True,
    export: bool = True,
    catalogue: "str | Path | pd.DataFrame | None" = None,
    resume: bool = False,
    warm_start: str | Path | None = None,
    export_to: str | Path | None = None,
    keep: int | None = None,
    force: bool = False,
    strategy: Any = None,
) -> dict[str, Any]:
    """Train `model` on the prepared `data`, write the run to `output`, and return the content of its `metrics.json`.

    Args:
        model: "danser", "gdsrec", "hosr" or "kith".
        data: The folder that `preprocess` wrote.
        output: The run's folder; `artifacts/<model>` by default.
        task: "rating" or "ranking"; by default "rating" if every row has a rating.
        seed: Decides the first weights and the batches.
        config: A TOML file of settings.
        settings: Settings that replace those of `config`, among them `preset` and `variant`.
        refit: Whether the served model also learns from the held-out rows.
        export: Whether to write a served model at all.
        catalogue: A file or frame of the items that may be listed: `item`, and perhaps `name`.
        resume: Go on from the checkpoint in `output`.
        warm_start: An earlier run whose weights to start from.
        export_to: A model base path, shared between runs, that also gets the export.
        keep: How many of the newest exports to keep; all by default.
        force: Publish even a model that is worse than the baseline, or whose data has shrunk.
        strategy: A `tf.distribute` strategy, in place of the one chosen from `TF_CONFIG` and the GPUs.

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
    chosen = read_config(config) | dict(settings or {})

    from features.prepared import load
    from models.data.problem import default_task

    watch = Stopwatch()
    with watch.stage("loading"):
        dataset = load(Path(data))
        listed = None if catalogue is None else _read_catalogue(catalogue, dataset.items.ids)

    from pipeline.runs.storing import Publication
    from pipeline.training.job import Job

    job = Job(model, task or default_task(dataset), dataset, chosen, seed, Path(output or f"artifacts/{model}"), watch)
    publication = Publication(refit, listed, Path(export_to) if export_to else None, keep, force) if export else None
    return job.run(resume, Path(warm_start) if warm_start else None, publication, strategy)


def _read_catalogue(source: "str | Path | pd.DataFrame", known: Any) -> "pd.DataFrame":
    from features.reading import CATALOGUE, read_frame

    catalogue = read_frame(source, CATALOGUE).drop_duplicates("item", keep="last")
    if not catalogue["item"].isin(known).any():
        name = source if isinstance(source, str | Path) else "the catalogue"
        raise KithError(f"{name}: no item matches the data's, which look like {known[1]!r}")
    return catalogue


def main(arguments: list[str]) -> None:
    parser = command.parser("train", __doc__)
    add = parser.add_argument
    add("--model", required=True, choices=MODELS)
    add("--data", default="artifacts/data", metavar="DIR", help="prepared data (default: %(default)s)")
    add("--output", metavar="DIR", help="the run's folder (default: artifacts/<model>)")
    add("--task", choices=TASKS, help="default: rating if every row has a rating, else ranking")
    add("--seed", type=int, default=0, metavar="N")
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
        "--no-refit",
        dest="refit",
        action="store_false",
        help="export the measured model, which knows the train rows only",
    )
    add("--no-export", dest="export", action="store_false", help="only measure")
    add("--catalogue", metavar="FILE", help="the items that may be listed: item, and perhaps name")
    add("--resume", action="store_true", help="go on from the last checkpoint")
    add("--warm-start", metavar="RUN", help="start from an earlier run's weights")
    add("--export-to", metavar="BASE", help="also publish to this model base path")
    add("--keep", type=int, metavar="N", help="keep only the newest N exports")
    add(
        "--force", action="store_true", help="publish a model that is worse than the baseline, or whose data has shrunk"
    )
    options = vars(parser.parse_args(arguments))
    options["settings"] = parse_assignments(options.pop("set"))
    found = train(**options)
    run = options["output"] or f"artifacts/{options['model']}"
    if found["synthetic"]:
        command.say("The data is synthetic, so these figures say nothing about real data.")
    written, following = (
        (f"{run}/export and {run}/explain", "serving") if options["export"] else ("no export", "pipeline.evaluate")
    )
    command.say(f"Wrote {run}/metrics.json, {written}.\nNext: python -m {following} --run {shlex.quote(run)}")


if __name__ == "__main__":
    command.run(main)
