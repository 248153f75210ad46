"""What will this user do next? The events that are asked about, the baselines, and the metrics. No TensorFlow."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from features.core.dataset import EVIDENCE, GOAL, NEGATIVE, TEST, TRAIN
from features.core.graph import Graph
from models.data.problem import ABSENT, Problem
from models.data.view import View
from models.tasks.baselines import trending_lists

K = 10
MOST_EVENTS, MOST_OF_A_USER = 4000, 4  # in one split: each event costs a list
HABIT_EVENTS = 100  # a user's latest goal events, in which their habits are counted
BASELINES = ["trending", "habits"]
# A run stores one row for each event that was asked about. `score` and the BASELINES are the item's rank in each
# system's list: 0 if it is not among the first `K`, and NaN if that system was not asked. Since Kith 0.4 the event's
# `time`, whether the item had no event yet, and two of the lists themselves follow.
COLUMNS = ["repeats", "user", "item", "score", *BASELINES, "time", "new_item", "listed", "trending_listed"]


class Questions(NamedTuple):
    """Each `[B]`."""

    events: np.ndarray  # the positions in `Events` of the goals to predict
    repeats: np.ndarray  # whether the list may hold items that the user already likes


def sample_questions(problem: Problem, split: int) -> Questions:
    """A seeded sample of a split's goals that are new to their users; then, if train goals recur, one of any goals."""
    events, goals = problem.dataset.events, problem.event_roles == GOAL
    kinds = [problem.events_of(problem.split(split))]
    if np.bincount(events.row[goals & (events.split == TRAIN)]).max(initial=0) > 1:
        kinds.append(np.flatnonzero(goals & (events.split == split) & ~problem.spent[events.row]))
    windows = problem.test_windows if split == TEST else ()
    parts = [np.searchsorted(windows, events.timestamp[kind], "right") for kind in kinds]
    samples, repeats = [kinds[0][:0]], [np.zeros(0, bool)]
    for window in np.unique(np.concatenate(parts)):  # a backtest's window has one sample, whichever model is asked
        random = np.random.default_rng(0)
        for number, (kind, part) in enumerate(zip(kinds, parts, strict=True)):
            shuffled = pd.Series(random.permutation(np.sort(kind[part == window])))
            few = shuffled.groupby(events.user[shuffled]).head(MOST_OF_A_USER)
            samples.append(np.sort(random.permutation(few)[: MOST_EVENTS // len(kinds)]))
            repeats.append(np.full(len(samples[-1]), number > 0))
    return Questions(np.concatenate(samples), np.concatenate(repeats))


def ranks(view: View, questions: Questions, lists: np.ndarray) -> pd.DataFrame:
    """The `COLUMNS`, given the model's `lists [B, K]`. The baselines know what the model knew at each moment."""
    events, size = view.dataset.events, len(questions.events)
    past = _past(view, questions.events)
    latest = past.drop_duplicates(["question", "item"])
    barred = latest[(latest["role"] == NEGATIVE) | ~questions.repeats[latest["question"]]]
    habits = _habits(view, past, latest[latest["role"] == GOAL])
    habit_lists = np.zeros((size, K), np.int32)
    habit_lists[habits["question"], habits.groupby("question").cumcount()] = habits["item"]
    rest = trending_lists(view, _graph(size, pd.concat([barred, habits]).drop_duplicates(["question", "item"])), K)
    habit_lists[habit_lists == 0] = rest[(habit_lists == 0)[:, ::-1]]

    item = events.item[questions.events]
    systems = {"score": lists, "trending": trending_lists(view, _graph(size, barred), K), "habits": habit_lists}
    found = {name: (listed == item[:, None]) @ np.arange(1.0, K + 1) for name, listed in systems.items()}
    found["habits"][~questions.repeats] = np.nan
    found |= {
        "time": events.timestamp[questions.events],
        "new_item": view.count("items", view.roles != ABSENT)[item] == 0,
    }
    found |= {"listed": list(lists), "trending_listed": list(systems["trending"])}
    return pd.DataFrame({"repeats": questions.repeats, "user": events.user[questions.events], "item": item} | found)


def metrics(asked: pd.DataFrame, system: str) -> dict[str, pd.Series]:
    """Each metric that a `system` has, with a value for each event of `asked` (the `COLUMNS`), indexed by user."""
    found: dict[str, pd.Series] = {}
    for repeats, rank in asked.set_index("user").dropna(subset=system).groupby("repeats")[system]:
        kind, hit = "next_any" if repeats else "next_new", (rank > 0).astype(float)
        found |= {f"{kind}_hit@{K}": hit, f"{kind}_ndcg@{K}": hit / np.log2(rank.clip(lower=1) + 1)}
    return found


def _past(view: View, targets: np.ndarray) -> pd.DataFrame:
    """For each question, the item and role of its user's goals and negatives so far, most recent first."""
    events, roles = view.dataset.events, view.problem.event_roles
    known = np.flatnonzero((roles != EVIDENCE) & np.isin(events.user, events.user[targets]))[::-1]
    log = pd.DataFrame({"user": events.user[known], "event": known, "item": events.item[known], "role": roles[known]})
    past = pd.DataFrame({"user": events.user[targets], "target": targets}).reset_index(names="question").merge(log)
    event, target = past["event"].to_numpy(), past["target"].to_numpy()
    past = past[view.events[event] | ((event < target) & (events.split[event] <= events.split[target]))]
    return past.sort_values(["question", "event"], ascending=[True, False])


def _habits(view: View, past: pd.DataFrame, liked: pd.DataFrame) -> pd.DataFrame:
    """Each question's `K` most frequent recent items that are still `liked`. The more recent wins a tie."""
    recent = past[past["role"] == GOAL].groupby("question").head(HABIT_EVENTS)
    counts = recent.groupby(["question", "item"], as_index=False).size().merge(liked[view.listed[liked["item"]]])
    return counts.sort_values(["question", "size", "event"], ascending=[True, False, False]).groupby("question").head(K)


def _graph(size: int, pairs: pd.DataFrame) -> Graph:
    pairs = pairs.sort_values("question")
    return Graph.of(size, pairs["question"].to_numpy(), pairs["item"].to_numpy())
