"""Simulated nights of retraining: the publishing gate must pass the honest ones and refuse the broken ones.

Each honest night is prepared, trained, and judged against the last one that passed. Each breakage is applied to the
very last night. No export is written, since the gate reads only an export's metadata and summary.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from features.core import command
from features.prepared import load
from features.reading import INTERACTIONS, TRUST, read_frame
from models.registry import TASKS
from models.tasks.default import default_task
from pipeline.preprocess import preprocess
from pipeline.runs.gate.data import counts, data_faults
from pipeline.runs.gate.quality import quality_faults
from pipeline.runs.gate.served import ServedVersion
from pipeline.runs.gate.summary import summarise
from pipeline.train import train

Night = tuple[pd.DataFrame, pd.DataFrame]  # the rows and the links
SERIES = ("growth", "window", "noise")
FIRST, STEP = 0.4, 0.02  # the share of the log on the first night, and that which each night adds


def nights(series: str, rows: pd.DataFrame, links: pd.DataFrame, count: int) -> Iterator[Night]:
    """A first night and `count` more. Links grow at the pace of the rows, in a seeded order."""
    random = np.random.default_rng(0)
    for night in range(count + 1):
        start, end = night * STEP * (series == "window"), FIRST + night * STEP
        tonight = rows[int(start * len(rows)) : int(end * len(rows))].copy(), links[: int(end * len(links))]
        if series == "noise":  # each night loses another 5% of the rows and links, and 1% each are re-rated and unrated
            tonight = tonight[0].sample(frac=0.95, random_state=night), tonight[1].sample(frac=0.95, random_state=night)
            lots, ratings = random.random(len(tonight[0])), tonight[0]["rating"]
            tonight[0]["rating"] = ratings.mask(lots < 0.01, random.permutation(ratings)).mask(lots > 0.99)
        yield tonight


def _shuffled(values: pd.Series) -> np.ndarray:
    return np.random.default_rng(1).permutation(values)


def _permuted(ids: pd.Series) -> pd.Series:
    return ids.map(dict(zip(ids.unique(), _shuffled(ids.drop_duplicates()), strict=True)))


BREAKAGES: dict[str, Callable[[pd.DataFrame, pd.DataFrame], Night]] = {
    "user ids permuted": lambda rows, links: (rows.assign(user=_permuted(rows["user"])), links),
    "item ids permuted": lambda rows, links: (rows.assign(item=_permuted(rows["item"])), links),
    "item ids respelled": lambda rows, links: (rows.assign(item=rows["item"] + ".0"), links),
    "trust cut to 3 links": lambda rows, links: (rows, links[:3]),
    "trust ids permuted": lambda rows, links: (rows, links.assign(friend=_permuted(links["friend"]))),
    "every rating 0": lambda rows, links: (rows.assign(rating=0.0), links),
    "ratings doubled": lambda rows, links: (rows.assign(rating=2 * rows["rating"]), links),
    "ratings shuffled": lambda rows, links: (rows.assign(rating=_shuffled(rows["rating"])), links),
    "half the ratings empty": lambda rows, links: (rows.assign(rating=rows["rating"][::2]), links),
    "half the rows": lambda rows, links: (rows[::2], links),
}


def judge(night: Night, served: ServedVersion | None, task: str | None, folder: Path) -> ServedVersion | str:
    """The version that the night would publish, or the cause of its refusal."""
    preprocess(*night, output=folder / "data")
    dataset = load(folder / "data")
    task = task or default_task(dataset)
    if served and (cause := next(data_faults(served, dataset, task), None)):
        return cause
    figures = train("kith", folder / "data", folder / "run", task=task, export=False)
    if served and (cause := next(quality_faults(served, figures), None)):
        return cause
    metadata = {"task": task, "counts": counts(dataset), "metrics": figures}
    return ServedVersion("the served version", metadata, summarise(dataset))


def _report(title: str, verdict: ServedVersion | str) -> bool:
    """Print the verdict, and return whether the night passed."""
    if isinstance(verdict, str):
        print(f"{title}: refused: {verdict}", flush=True)
        return False
    figures = verdict.metadata["metrics"]
    name, lead = figures["headline"], figures["against_baseline"]["validation"]["difference"]
    print(f"{title}: passed, {name} {figures['validation'][name]:.4f} ({lead:+.4f} on the baseline)", flush=True)
    return True


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.gate", __doc__)
    parser.add_argument("folder", type=Path, help="holds interactions.csv, with ratings, and trust.csv")
    parser.add_argument("--task", choices=TASKS, help="default: each night's own default")
    parser.add_argument("--series", nargs="+", choices=SERIES, default=list(SERIES))
    parser.add_argument("--nights", type=int, default=7, help="in each series, after its first (default: %(default)s)")
    options = parser.parse_args(arguments)
    rows = read_frame(options.folder / "interactions.csv*", INTERACTIONS).filter(
        ["user", "item", "rating", "timestamp"]
    )
    rows = rows.dropna(axis=1, how="all").sample(frac=1, random_state=0)
    rows = rows.sort_values("timestamp", kind="stable") if "timestamp" in rows else rows
    links = read_frame(options.folder / "trust.csv*", TRUST)[["user", "friend"]].sample(frac=1, random_state=0)

    honest, broken = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder, served = Path(scratch), None
        for series in options.series:
            for number, night in enumerate(nights(series, rows, links, options.nights)):
                before = served if number else None
                verdict = judge(night, before, options.task, folder)
                passed = _report(f"{series}, night {number}", verdict)
                honest += [passed] if number else []
                served = served if isinstance(verdict, str) else verdict
        for name, breakage in BREAKAGES.items():
            broken.append(not _report(name, judge(breakage(*night), before, options.task, folder)))
    print(f"{sum(honest)} of {len(honest)} honest nights passed; {sum(broken)} of {len(broken)} breakages were refused")
    sys.exit(0 if all(honest + broken) else 1)


if __name__ == "__main__":
    command.run(main)
