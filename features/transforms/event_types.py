"""Which event types are goals, which are negatives, and which are only evidence."""

import shlex
from collections.abc import Mapping, Sequence

from features.core.dataset import EVIDENCE, GOAL, NEGATIVE
from features.core.errors import KithError

# These only fill in the command that a refusal suggests.
LIKELY_GOALS = ("purchase", "buy", "order", "transaction", "checkout", "like")
LIKELY_NEGATIVES = ("dislike", "hide", "not_interested", "thumbs_down", "downvote", "block", "report")


class GoalNeeded(KithError):
    """Several event types and no goal. The message ends with `options`, which would settle it."""

    def __init__(self, cause: str, options: Sequence[str]) -> None:
        super().__init__(f"{cause}\n  {shlex.join(options)}")
        self.cause, self.options = cause, options


def assign_roles(
    counts: Mapping[str, int], goals: Sequence[str], negatives: Sequence[str], where: str
) -> dict[str, int]:
    """Each type's role: the goals in the order given, then the other types by name. All names are in lower case."""
    listed = ", ".join(
        f"{name!r} ({counts[name]:,})" for name in sorted(counts, key=lambda name: (-counts[name], name))
    )
    for option, names in (("--goal", goals), ("--negative", negatives)):
        if unknown := [name for name in names if name not in counts]:
            found = "has no event column" if set(counts) == {""} else f"has only the event types {listed}"
            raise KithError(f"{option} names {unknown[0]!r}, but {where} {found}")
    if both := [name for name in goals if name in negatives]:
        raise KithError(f"--goal and --negative both name {both[0]!r}")
    if set(counts) == {"like", "dislike"} and not negatives and "dislike" not in goals:
        negatives = ["dislike"]
    if not goals:
        goals = [name for name in counts if name not in negatives]
        if not goals:
            raise KithError(f"--negative names every event type of {where}, which leaves no goal")
        if len(goals) > 1:
            raise GoalNeeded(
                f"{where} has several event types: {listed}. Name those that lists should bring about with --goal, "
                "and any that speak against an item with --negative; the others count as evidence. For example:",
                _suggested({name: counts[name] for name in goals}),
            )
    others = sorted(counts.keys() - set(goals))
    return dict.fromkeys(goals, GOAL) | {name: NEGATIVE if name in negatives else EVIDENCE for name in others}


def _suggested(counts: Mapping[str, int]) -> list[str]:
    """Where no name tells, the goal is the rarest type: the end of a funnel."""
    rarest_first = sorted(counts, key=lambda name: (name in LIKELY_NEGATIVES, not name, counts[name], name))
    goal = next((name for name in LIKELY_GOALS if name in counts), rarest_first[0])
    options = [f"--goal={goal}"] if goal.startswith("-") else ["--goal", goal]
    negatives = [name for name in LIKELY_NEGATIVES if name in counts and name != goal]
    return [*options, "--negative", *negatives] if negatives else options
