"""The winner and the page, on made-up results."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from pipeline.comparison import report
from pipeline.comparison.plan import Arm
from pipeline.comparison.results import Measured, Result
from pipeline.comparison.statistics import Scores, paired
from pipeline.comparison.winner import verdicts
from pipeline.reports import figures

MANIFEST = {
    "source": {"name": "a_long_name_" * 5, "synthetic": False},
    "counts": {"rows": 900, "users": 50, "items": 40, "links": 0},
    "fingerprint": "f" * 64,
}


def result(model, *gains, metric="recall@20", graph="real", width=None, users=50):
    """`gains` is how far each seed lies above the baseline. `width` is a swept value."""

    def measured(shifts):
        scores = Scores.of([pd.Series(np.linspace(0.2, 0.6, users) + shift, name=metric) for shift in shifts])
        groups = {"interactions": {"1–5\n30 users": 0.3, "6–9\n20 users": 0.5}, "friends": {"0\n50 users": 0.4}}
        return Measured(scores, {}, np.nan, groups)

    run = {
        "task": "ranking",
        "baseline": {"name": "popularity", "validation": {metric: 0.4}},
        "history": [{"epoch": n, metric: n / 10, "seconds": 1, "validation_seconds": 1} for n in (1, 2, 3)],
        "best_epoch": 2,
        "examples_per_second": 100,
        "learned": {"layer_weights": [0.75, 0.25]} if model == "hosr" else {},
    }
    arm = Arm(model, "default", "width" if width else "", str(width or ""), graph, {"width": width or 8}, {})
    ours, baseline = measured(gains), measured([0])
    return Result(
        arm, "test", metric, ours, baseline, paired(ours.scores, baseline.scores), None, 0, [run] * len(gains)
    )


@pytest.mark.parametrize(
    ("results", "answers"),
    [
        ([result("hosr", 0.1, 0.1), result("kith", 0.2, 0.2)], ["kith is best"]),
        ([result("hosr", -0.1, -0.1, metric="rmse"), result("kith", 0.2, 0.2, metric="rmse")], ["hosr is best"]),
        ([result("hosr", 0.1, 0.1), result("kith", 0.3, 0)], ["kith leads, but is not clearly better than hosr"]),
        ([result("hosr", 0.1), result("kith", 0.2)], ["kith leads, on one seed"]),
        ([result("hosr", -0.1, -0.1), result("kith", 0, 0)], ["No model beats the popularity baseline"]),
        ([result("hosr", 0.1, 0.1), result("hosr", 0.3, 0.3, graph="shuffled")], ["hosr is best"]),
        ([result("hosr", 0.1, 0.1), result("hosr", 0.1, 0.1, width=8)], ["hosr is best"]),
        ([result("hosr", 0.1, 0.1, width=4), result("hosr", 0.2, 0.2, width=8)], ["hosr (width=8) is best"]),
        (
            [result("hosr", 0.1, 0.1, width=4), result("hosr", -0.1, -0.1, width=8, users=60)],
            ["With width=4, hosr (width=4) is best", "With width=8, no model beats the popularity baseline"],
        ),
    ],
)
def test_the_winner_follows_the_test(results, answers):
    assert [verdict.answer for verdict in verdicts(results)] == answers


def test_the_winner_is_tested_against_the_next_model_at_its_best():
    gains = {("kith", 4): 0.3, ("kith", 8): 0.29, ("hosr", 4): 0.1, ("hosr", 8): 0.2}
    (verdict,) = verdicts([result(model, gain, gain, width=width) for (model, width), gain in gains.items()])
    assert "0.7000 for kith (width=4) and 0.6000 for the next, hosr (width=8)" in verdict.evidence
    assert "difference is +0.1000" in verdict.evidence


def test_models_are_tested_against_each_other_when_the_baseline_lies_between():
    (verdict,) = verdicts([result("hosr", -0.1, -0.1), result("kith", 0.2, 0.2)])
    assert "0.4000 for the next, the popularity baseline" in verdict.evidence
    assert "kith minus hosr is +0.3000" in verdict.evidence


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    results = [result("hosr", 0.1, 0.11, width=4), result("hosr", 0.12, 0.1, width=8)]
    results += [result("kith", 0.2, 0.21, width=4), result("kith", 0.1, 0.1, width=8)]
    path = tmp_path_factory.mktemp("report") / "report.html"
    report.write_html(results, verdicts(results), {}, MANIFEST, {}, path)
    return path.read_text(encoding="utf-8")


def test_what_is_empty_is_left_out(page):
    for part in ("Learning curves", "weight of each layer", "By number of interactions", "Recall@20 by width"):
        assert part in page
    for part in ("Minus the default", "Users with", "social graph", "Hollow", "shuffled", "friends", "links"):
        assert part not in page


def test_a_models_plots_have_its_colour_alone(page):
    for model, section in zip(("hosr", "kith"), page.split("<section>")[-2:], strict=True):
        assert set(re.findall(r"#[0-9a-f]{6}\b", section)) & set(figures.COLOURS) == {figures.colour(model)}


def test_every_plot_has_its_figures_as_text(page):
    assert len(re.findall(r'role="img" aria-label="[^"]*\d\.\d{4}[^"]*"><svg', page)) == page.count("<svg") > 0
    assert "layer 1 0.7500; layer 2 0.2500." in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_phone_shows_the_winner_first_and_never_scrolls_sideways(page):
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.set_viewport_size({"width": 320, "height": 568})
        tab.set_content(page)
        box = tab.locator("#winner").bounding_box()
        assert box["y"] + box["height"] < 568
        assert tab.evaluate("Math.max(...[...document.all].map(e => e.getBoundingClientRect().right))") <= 320
