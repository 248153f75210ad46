"""From the finished trials to one frame of answers, the table, and each model's result in words."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from features.core.dataset import TEST
from features.core.dates import DAY
from features.core.errors import KithError
from models.tasks import metrics, next_event
from pipeline.backtesting.windows import Windows
from pipeline.comparison.statistics import p_text
from pipeline.runs.record import Record

NEW_HIT = f"next_new_hit@{next_event.K}"
GROUPS = ("all", "known", "new users", "new items")


def collect(runs: Mapping[str, Sequence[Path]], windows: Windows) -> pd.DataFrame:
    """A row for each event that each trial was asked about: `next_event.COLUMNS`, `model`, `window` and `age`.

    `age` is how many windows the model has been served without retraining. Every trial is asked the same events of a
    window, so ages and models can be compared event by event.
    """
    found = []
    for model, folders in runs.items():
        for trained, record in enumerate(map(Record.read, folders), 1):
            if record.next_events is None:
                raise KithError(f"the events before window {trained} have too few distinct times to backtest on")
            asked = record.next_events[record.next_events["split"] == TEST]
            window = np.searchsorted(windows.starts, asked["time"], "right")
            new_user = record.users["test_interactions"].to_numpy()[asked["user"]] == 0
            facts = {"model": model, "window": window, "age": window - trained, "catalogue": len(record.items) - 1}
            found.append(asked.assign(**facts, new_user=new_user))
    answers = pd.concat(found, ignore_index=True)
    if answers["repeats"].all():
        raise KithError("no window has a goal event on an item that is new to its user; raise --days")
    return answers


def groups(asked: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """A new user or item had no event before the model was trained. An event with both counts for both."""
    user, item = asked["new_user"], asked["new_item"]
    return (
        (name, own)
        for name, own in zip(GROUPS, (asked, asked[~user & ~item], asked[user], asked[item]), strict=True)
        if len(own)
    )


def figures(asked: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """For each metric, the model's `value`, each baseline's, and the share of all items that the lists cover."""
    baselines = {name: next_event.metrics(asked, name) for name in next_event.BASELINES}
    for metric, values in next_event.metrics(asked, "score").items():
        own = asked[asked["repeats"] == metric.startswith("next_any")]
        row = {"metric": metric, "events": len(values), "value": values.mean()}
        row |= {name: theirs[metric].mean() if metric in theirs else np.nan for name, theirs in baselines.items()}
        for name, lists in (("coverage", "listed"), ("trending_coverage", "trending_listed")):
            row[name] = np.count_nonzero(np.unique(np.stack(own[lists].tolist()))) / own["catalogue"].iloc[0]
        yield row


def table(answers: pd.DataFrame, windows: Windows) -> pd.DataFrame:
    """docs/backtest.md describes the columns."""
    edges, rows = [*windows.starts, windows.end], []
    for _, asked in answers.groupby(["model", "window", "age"], sort=False):
        row = asked.iloc[0][["model", "window", "age"]].to_dict()
        start, trained = edges[row["window"] - 1], edges[row["window"] - row["age"] - 1]
        row |= {"start": start, "end": edges[row["window"]], "age_days": (start - trained) / DAY}
        rows += [row | {"group": name} | each for name, own in groups(asked) for each in figures(own)]
    return pd.DataFrame(rows).sort_values(["model", "window", "age"], kind="stable", ignore_index=True)


def staleness(answers: pd.DataFrame) -> pd.DataFrame:
    """For each model and age, its hits on new items as a share of those of the fresh model on the same windows."""
    asked = answers[~answers["repeats"]]
    hits = (
        (asked["score"] > 0).groupby([asked["model"], asked["window"], asked["age"]]).sum().rename("hits").reset_index()
    )
    both = hits.merge(hits[hits["age"] == 0].drop(columns="age"), on=["model", "window"], suffixes=("", "_fresh"))
    totals = both.groupby(["model", "age"])[["hits", "hits_fresh"]].sum()
    return (totals["hits"] / totals["hits_fresh"].replace(0, np.nan)).dropna().rename("kept").reset_index()


def sentences(answers: pd.DataFrame) -> dict[str, str]:
    """Best model first."""
    found, stale = {}, staleness(answers)
    for model, asked in answers[answers["age"] == 0].groupby("model"):
        ours, theirs = (next_event.metrics(asked, system)[NEW_HIT] for system in ("score", "trending"))
        test = metrics.paired_test(ours, theirs)
        text = (
            f"Retrained before each window, {model} has the next new item in its top {next_event.K} for "
            f"{ours.mean():.1%} of events, and trending for {theirs.mean():.1%} (95% interval of the difference "
            f"{100 * test['low']:+.1f} to {100 * test['high']:+.1f} points, {p_text(test['p_value'])})."
        )
        for _, oldest in stale[(stale["model"] == model) & (stale["age"] > 0)].tail(1).iterrows():
            missed = f"{oldest['age']} retraining{'s' * (oldest['age'] > 1)}"
            text += f" After missing {missed} it has {oldest['kept']:.0%} of the fresh model's hits."
        found[ours.mean(), str(model)] = text
    return {model: text for (_, model), text in sorted(found.items(), reverse=True)}
