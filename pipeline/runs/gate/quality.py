"""The ways in which a new model can be too poor. It is judged on the validation rows: test rows decide nothing."""

from collections.abc import Iterator
from typing import Any

from models.tasks.metrics import LOWER_IS_BETTER
from pipeline.runs.gate.served import ServedVersion

SIGNIFICANCE = 0.05
MUCH_WORSE = 0.05  # relative to the baseline; this refuses a model even when there are too few rows to test it
LEAST_LEAD_KEPT = 0.5
LEAST_NOTABLE_LEAD = 0.005  # relative to the baseline


def quality_faults(served: ServedVersion, figures: dict[str, Any]) -> Iterator[str]:
    """`figures` are the new model's, as in metrics.json."""
    name, test, baseline = figures["headline"], figures["against_baseline"]["validation"], figures["baseline"]["name"]
    ours, theirs = figures["validation"][name], figures["baseline"]["validation"][name]
    better = -1 if name in LOWER_IS_BETTER else 1
    lead = better * test["difference"]
    if lead < -1e-4 and (test["p_value"] < SIGNIFICANCE or -lead > MUCH_WORSE * theirs):
        yield f"its validation {name} of {ours:.4f} is worse than the {theirs:.4f} of {baseline}"

    earlier = served.metadata["metrics"]
    if name not in earlier["validation"]:  # it was measured at another k
        return
    served_figure, served_baseline = earlier["validation"][name], earlier["baseline"]["validation"][name]
    served_lead = better * (served_figure - served_baseline)
    # Each night has other validation rows, so both leads get the benefit of their 95% intervals.
    served_margin = _margin(earlier.get("against_baseline", figures["against_baseline"])["validation"])
    shortfall = LEAST_LEAD_KEPT * (served_lead - served_margin) - (lead + _margin(test))
    # A lead also shrinks when the baseline improves, or when every system does worse on harder rows.
    worse = better * (ours - served_figure) < 0 and lead * served_baseline < LEAST_LEAD_KEPT * served_lead * theirs
    if shortfall > 0 and worse and served_lead > LEAST_NOTABLE_LEAD * served_baseline:
        yield f"its lead over {baseline} in validation {name} is {lead:.4f}, where {served.name} had {served_lead:.4f}"


def _margin(test: dict[str, float]) -> float:
    return (test["high"] - test["low"]) / 2
