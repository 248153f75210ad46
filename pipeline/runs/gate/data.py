"""The ways in which new data can be broken, each as a function that yields its causes in words."""

from collections.abc import Iterator

import numpy as np

from features.core.dataset import Dataset
from features.core.dates import day
from models.tasks.registry import TASKS
from pipeline.runs.gate.served import ServedVersion
from pipeline.runs.gate.shrinking import LEAST_SHARE_KEPT, shrunk
from pipeline.runs.gate.sketch import Sketch
from pipeline.runs.gate.summary import HashedRows, Period, described_items, event_types, hashed_links, rating_scale

MOST_SCALE_SHIFT = 0.25  # of the served range: a first 0.5 on a scale of 1 to 5 passes, and a 0 does not
FEW_RATINGS = 100  # the range of fewer says little about their scale


def counts(dataset: Dataset) -> dict[str, int]:
    """The `counts` of an export's kith.json."""
    active = np.count_nonzero(np.bincount(dataset.rows.user))
    return {"rows": len(dataset.rows.user), "users": int(active), "items": len(dataset.items.ids) - 1}


def data_faults(served: ServedVersion, dataset: Dataset, task: str) -> Iterator[str]:
    """The plainest causes come first, since one fault trips several checks."""
    yield from _task_faults(served, dataset, task)
    yield from _scale_faults(served, dataset, task)
    yield from _count_faults(served, dataset)
    rows = HashedRows.of(dataset)
    *older, recent = served.data.periods
    yield from _time_faults(served, rows)
    yield from _row_faults(served, recent, rows.between(recent.start, None), dataset)
    for period in older:
        # A sliding window drops old rows. Those that it keeps must be the same ones.
        remaining = rows.between(period.start, period.end)
        if (share := len(remaining.user) / period.rows.size) >= LEAST_SHARE_KEPT:
            yield from _row_faults(served, period, remaining, dataset, min(share, 1))
    if served.data.links and (share_left := _too_little(served.data.links, hashed_links(dataset))):
        yield f"only {share_left} of the links of {served.name} are still there; have the trust file's ids changed?"
    yield from _event_faults(served, dataset)
    yield from _item_table_faults(served, dataset)


def _task_faults(served: ServedVersion, dataset: Dataset, task: str) -> Iterator[str]:
    if task != served.metadata["task"]:
        yield f"it is for {task}, and {served.name} is for {served.metadata['task']} ({_ratings(dataset)})"


def _scale_faults(served: ServedVersion, dataset: Dataset, task: str) -> Iterator[str]:
    before, now = served.data.scale, rating_scale(dataset)
    rated = sum(period.ratings.size for period in served.data.periods if period.ratings)
    if not before or (not TASKS[task].predicts_ratings and rated < FEW_RATINGS):
        return
    if not now or np.abs(np.subtract(now, before)).max() >= MOST_SCALE_SHIFT * (before[1] - before[0]):
        found = f"the ratings run from {now[0]:g} to {now[1]:g}" if now else _ratings(dataset)
        yield f"{found}, where the scale of {served.name} was {before[0]:g} to {before[1]:g}"


def _count_faults(served: ServedVersion, dataset: Dataset) -> Iterator[str]:
    before, now = served.metadata["counts"], counts(dataset)
    for name in ("rows", "users"):
        if now[name] < LEAST_SHARE_KEPT * before[name]:
            yield f"the data has {now[name]:,} {name} where {served.name} had {before[name]:,}"
    if served.data.links and shrunk(len(dataset.links.user), served.data.links.size):
        yield f"the data has {len(dataset.links.user):,} links where {served.name} had {served.data.links.size:,}"


def _time_faults(served: ServedVersion, rows: HashedRows) -> Iterator[str]:
    *older, recent = served.data.periods
    if recent.start is None:
        return
    since, size, start = len(rows.between(recent.start, None).user), recent.rows.size, day(recent.start)
    if shrunk(since, size):
        cause = "Is it an old file, or have its timestamps been lost?"
        yield f"the data has {since:,} rows from {start} or later, where {served.name} had {size:,}. {cause}"
    elif older and since == len(rows.user):
        yield f"no row is from before {start}, unlike most rows of {served.name}; have the timestamps been overwritten?"


def _row_faults(
    served: ServedVersion, period: Period, rows: HashedRows, dataset: Dataset, expected: float = 1.0
) -> Iterator[str]:
    """`expected` is the share of the period that a sliding window has left."""
    whose = f"the rows of {served.name}{_when(period)}"
    if left := _too_little(period.rows, rows.pairs(), expected):
        yield f"only {left} of {whose} are still there{_changed_ids(period, rows, dataset)}"
    mean = served.data.mean_rating
    if period.ratings and mean is not None and (left := _too_little(period.ratings, rows.opinions(mean), expected)):
        yield f"only {left} of the ratings in {whose} are as they were; have they been emptied, shuffled or reversed?"


def _changed_ids(period: Period, rows: HashedRows, dataset: Dataset) -> str:
    """The likeliest reason why a period's rows are gone."""
    sides = ("user", period.users, rows.user, dataset.users), ("item", period.items, rows.item, dataset.items)
    for side, sketch, hashes, nodes in sides:
        if (left := sketch.found_in(np.unique(hashes)).estimate) < LEAST_SHARE_KEPT:
            ids = f"{side} ids, which now look like {nodes.ids[len(nodes.ids) // 2]!r}"
            return f", and about {left:.0%} of their {ids}; have they been respelled, shuffled or renumbered?"
    return "; have the user or item ids been shuffled or renumbered?"


def _event_faults(served: ServedVersion, dataset: Dataset) -> Iterator[str]:
    recent = served.data.periods[-1]
    types = event_types(dataset, recent.start)
    for name, before in served.data.event_types.items():
        now, events = types.get(name), f"{name!r} events" if name else "events without a type"
        if now and now.role != before.role:
            yield f"the role of {events} is {now.role}, and in {served.name} it was {before.role}"
        count = now.recent if now else 0
        if shrunk(count, before.recent) or (before.role == "goal" and before.recent and not count):
            yield f"the data has {count:,} {events}{_when(recent)} where {served.name} had {before.recent:,}"


def _item_table_faults(served: ServedVersion, dataset: Dataset) -> Iterator[str]:
    recent, before = served.data.periods[-1], served.data.described_items
    if shrunk(now := described_items(dataset, recent.start), before):
        items = f"{now:,} of the items with rows{_when(recent)}"
        yield f"the item table has {items}, where {served.name} had {before:,}; is it cut, or are its ids changed?"
    for column in served.data.item_columns:
        if column not in dataset.item_table.columns:
            yield f"the item table has no column {column!r}, which requests to {served.name} may name"


def _too_little(sketch: Sketch, members: np.ndarray, expected: float = 1.0) -> str | None:
    """The share of the sketched set that is among `members`, in words, if it is beyond doubt too small."""
    found = sketch.found_in(members)
    return f"about {found.estimate:.0%}" if found.at_most < LEAST_SHARE_KEPT * expected else None


def _ratings(dataset: Dataset) -> str:
    ratings = dataset.rows.rating[~np.isnan(dataset.rows.rating)]
    if len(ratings) and not rating_scale(dataset):
        return f"every rating is {ratings[0]:g}"
    return f"{len(ratings):,} of the {len(dataset.rows.rating):,} rows have a rating"


def _when(period: Period) -> str:
    if period.start is None:
        return ""
    return f" since {day(period.start)}" if period.end is None else f" from {day(period.start)} to {day(period.end)}"
