"""Cutting the end of a log into windows, and the trial that is trained before each."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from features.core.dates import DAY
from features.core.errors import KithError
from features.prepared.manifest import Manifest
from pipeline.comparison.plan import Arm
from pipeline.comparison.trials import Trial, rebuilt, trial_of

TESTED_SHARE, MOST_TESTED_SHARE = 0.2, 0.8  # of the events, in all windows together
VALIDATION_SHARE = 0.05  # of the events before a window, the latest, which decide when its training stops


class Windows(NamedTuple):
    """Times in seconds. A window runs from its start to the next one's, and the last to the `end` of the log."""

    starts: list[float]
    end: float
    validation_starts: list[float]


def cut_windows(timestamps: np.ndarray, count: int, days: float | None, name: str) -> Windows:
    """Events with one time stay together."""
    times = np.sort(timestamps[~np.isnan(timestamps)])
    if 2 * len(times) < len(timestamps):
        raise KithError(
            f"a backtest needs events with times, and {name} has them on {len(times):,} of {len(timestamps):,}"
        )
    if days is None:
        starts = times[
            (len(times) * (1 - TESTED_SHARE * np.arange(count, 0, -1) / count)).astype(int).clip(max=len(times) - 1)
        ]
    else:
        starts = times[-1] + 1 - days * DAY * np.arange(count, 0, -1)
    before = np.searchsorted(times, starts)
    if before[0] < (1 - MOST_TESTED_SHARE) * len(times):
        cause = f"{count} windows leave only {before[0]:,} of its {len(times):,} timed events to learn from"
        raise KithError(f"{name} spans {(times[-1] - times[0]) / DAY:,.1f} days: {cause}; lower --windows or --days")
    if (empty := np.diff(np.r_[before, len(times)]) == 0).any():
        cause = f"window {empty.argmax() + 1} of {count} would hold no event of {name}"
        raise KithError(f"{cause}, as its times are too few or too far apart; lower --windows, or raise --days")
    return Windows(starts.tolist(), float(times[-1]), times[(before * (1 - VALIDATION_SHARE)).astype(int)].tolist())


def window_trials(arm: Arm, windows: Windows, data: Path, manifest: Manifest, output: Path) -> list[Trial]:
    """The test events of each are those of its own window and of all later ones, which show how it goes stale."""
    trials = []
    for number, validation in enumerate(windows.validation_starts):
        title, cuts = f"window {number + 1} of {len(windows.starts)}", [validation, *windows.starts[number:]]
        folder, fingerprint = rebuilt(title, data, manifest, output, "real", 0, arm.data_settings, cuts)
        trials.append(trial_of(f"{arm.model}, {title}", arm, "ranking", 0, folder, fingerprint, output, cuts))
    return trials
