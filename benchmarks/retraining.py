"""How many epochs a warm start needs to match a fresh run, when the newest rows have come and the oldest have gone."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measures.races import reaches
from benchmarks.targets import Target
from features.core import command
from features.core.dataset import TEST
from features.reading import INTERACTIONS, TRUST, read_frame
from models.registry import MODELS
from pipeline.preprocess import preprocess
from pipeline.train import train

SHIFT = 0.05  # the share of the rows that comes, and that goes, between the two runs


def main(arguments: list[str]) -> None:
    parser = command.parser("benchmarks.retraining", __doc__)
    parser.add_argument("folder", type=Path, help="holds interactions.csv, with timestamps, and trust.csv")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args(arguments)
    rows = read_frame(options.folder / "interactions.csv*", INTERACTIONS).sort_values("timestamp", kind="stable")
    rows = rows[rows["split"] != TEST] if "split" in rows else rows
    rows = rows.filter(["user", "item", "rating", "timestamp"])
    links, shift = read_frame(options.folder / "trust.csv*", TRUST)[["user", "friend"]], int(SHIFT * len(rows))

    targets = []
    with tempfile.TemporaryDirectory() as scratch:
        before, after = Path(scratch, "before"), Path(scratch, "after")
        for part, data in ((rows[:-shift], before), (rows[shift:], after)):
            preprocess(part, links, output=data, shares=(90, 10, 0))
        for model in options.models:
            runs = {name: Path(scratch, model, name) for name in ("earlier", "fresh", "warm")}
            train(model, before, runs["earlier"], export=False)
            fresh = train(model, after, runs["fresh"], export=False)
            metric, epochs = fresh["headline"], fresh["best_epoch"]
            half = {"epochs": max(epochs // 2, 1)}
            warm = train(model, after, runs["warm"], export=False, warm_start=runs["earlier"], settings=half)
            goal = fresh["history"][epochs - 1][metric]
            matched = [entry["epoch"] for entry in warm["history"] if reaches(metric, entry[metric], goal)]
            needed = min(matched, default=float("inf"))
            print(f"{model}: fresh {metric} {goal:.4f} at epoch {epochs}; warm {warm['validation'][metric]:.4f}")
            targets.append(Target(f"{model}: warm epochs to match it", needed, most=epochs / 2))
            print(targets[-1], flush=True)
    sys.exit(0 if all(target.met for target in targets) else 1)


if __name__ == "__main__":
    command.run(main)
