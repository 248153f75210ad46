"""Deciding whether a model may displace the served one, and moving versions into place."""

import shutil
from pathlib import Path
from typing import Any

from filelock import FileLock

from features.core.atomic import LOCK, PARTIAL, remove_partials, staged
from features.core.errors import PublishRefused
from models.tasks.metrics import LOWER_IS_BETTER
from serving.loading import METADATA, read_metadata, versions

LEAST_SHARE_KEPT = 0.7  # of the served version's rows, and of its users
SIGNIFICANCE = 0.05
MUCH_WORSE = 0.05  # relative to the baseline; this refuses a model even when there are too few rows to test it


def exports(base: Path) -> list[int]:
    """The versions that we wrote. A shared base path may hold other numbered folders, which are left alone."""
    return [version for version in versions(base) if (base / str(version) / METADATA).exists()]


def check_counts(base: Path, counts: dict[str, int]) -> None:
    """A log that was only half loaded must not replace a whole one."""
    for served in exports(base)[-1:]:
        before = read_metadata(base / str(served))["counts"]
        for name in ("rows", "users"):
            if counts[name] < LEAST_SHARE_KEPT * before[name]:
                _refuse(base, f"the data has {counts[name]:,} {name} where version {served} had {before[name]:,}")


def check_quality(base: Path, figures: dict[str, Any]) -> None:
    """Judged on the validation rows: test rows decide nothing."""
    name, test = figures["headline"], figures["against_baseline"]["validation"]
    ours, theirs = figures["validation"][name], figures["baseline"]["validation"][name]
    deficit = test["difference"] if name in LOWER_IS_BETTER else -test["difference"]
    if exports(base) and deficit > 1e-4 and (test["p_value"] < SIGNIFICANCE or deficit > MUCH_WORSE * theirs):
        _refuse(
            base, f"its validation {name} of {ours:.4f} is worse than the {theirs:.4f} of {figures['baseline']['name']}"
        )


def _refuse(base: Path, reason: str) -> None:
    raise PublishRefused(f"the new model was not published: {reason}. {base} is as it was; --force publishes it anyway")


def next_version(*bases: Path) -> int:
    return 1 + max((version for base in bases for version in versions(base)), default=0)


def share(export: Path, base: Path, keep: int | None) -> None:
    """Copy an export to a base path that several runs publish to, as its next version."""
    base.mkdir(parents=True, exist_ok=True)
    with FileLock(base / LOCK):
        remove_partials(base)
        with staged(base / str(next_version(base))) as draft:
            shutil.copytree(export, draft)
        prune(base, keep)


def prune(base: Path, keep: int | None) -> None:
    """Remove all but the newest exports. Each is renamed first, so no server sees one half removed."""
    for version in exports(base)[:-keep] if keep else ():
        shutil.rmtree((base / str(version)).rename(base / f"{PARTIAL}old-{version}"))
