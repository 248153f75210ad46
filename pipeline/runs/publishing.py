"""Deciding whether a model may displace the served one, and moving versions into place."""

import shutil
from pathlib import Path
from typing import Any

from features.core.atomic import PARTIAL, staged
from features.core.errors import PublishRefused
from models.tasks.metrics import LOWER_IS_BETTER
from serving.loading import read_metadata, versions

LEAST_SHARE_KEPT = 0.7  # of the served version's rows, and of its users
SIGNIFICANCE = 0.05
MUCH_WORSE = 0.05  # relative to the baseline; this refuses a model even when there are too few rows to test it


def check_counts(base: Path, counts: dict[str, int]) -> None:
    """A log that was only half loaded must not replace a whole one."""
    for served in versions(base)[-1:]:
        before = read_metadata(base / str(served))["counts"]
        for name in ("rows", "users"):
            if counts[name] < LEAST_SHARE_KEPT * before[name]:
                _refuse(base, f"the data has {counts[name]:,} {name} where version {served} had {before[name]:,}")


def check_quality(base: Path, figures: dict[str, Any]) -> None:
    """Judged on the validation rows: test rows decide nothing."""
    name, test = figures["headline"], figures["against_baseline"]["validation"]
    ours, theirs = figures["validation"][name], figures["baseline"]["validation"][name]
    deficit = test["difference"] if name in LOWER_IS_BETTER else -test["difference"]
    if versions(base) and deficit > 1e-4 and (test["p_value"] < SIGNIFICANCE or deficit > MUCH_WORSE * theirs):
        _refuse(
            base, f"its validation {name} of {ours:.4f} is worse than the {theirs:.4f} of {figures['baseline']['name']}"
        )


def _refuse(base: Path, reason: str) -> None:
    raise PublishRefused(f"the new model was not published: {reason}. {base} is as it was; --force publishes it anyway")


def next_version(*bases: Path) -> int:
    return 1 + max((version for base in bases for version in versions(base)), default=0)


def copy_version(source: Path, target: Path) -> None:
    with staged(target) as draft:
        shutil.copytree(source, draft)


def prune(base: Path, keep: int) -> None:
    """Remove all but the newest versions. Each is renamed first, so no server sees one half removed."""
    for version in versions(base)[:-keep]:
        shutil.rmtree((base / str(version)).rename(base / f"{PARTIAL}old-{version}"))
