"""What a comparison would train, and what it refuses. Nothing is trained."""

import pytest

from features.core.errors import KithError
from features.transforms import DataSettings
from models.hosr.settings import HOSRSettings
from pipeline.compare import main, parse_sweep
from pipeline.comparison.plan import plan


def planned(models=("hosr",), variants=(), sweep=None, graphs=None, chosen=None, links=9, late=0):
    manifest = {"settings": DataSettings().model_dump(mode="json"), "counts": {"links": links, "late_links": late}}
    return plan(manifest, "rating", models, variants, sweep or {}, graphs, chosen or {})


def test_the_graph_question_is_asked_when_training_has_links():
    assert [arm.graph for arm in planned()] == ["real", "none", "shuffled"]
    assert [arm.graph for arm in planned(graphs=["shuffled"])] == ["real", "shuffled"]
    for arms in (planned(graphs=["real"]), planned(links=0), planned(late=9)):
        assert [arm.graph for arm in arms] == ["real"]


def test_a_variant_goes_to_the_models_that_have_it():
    arms = planned(["danser", "hosr", "hosr"], ["dual_gcn", "paper"], graphs=["real"], chosen={"width": 7})
    assert [f"{arm.model} {arm.label}" for arm in arms] == [
        *("danser default", "danser paper", "danser dual_gcn", "hosr default", "hosr paper")
    ]
    assert arms[2].settings["attention"] is False
    assert arms[4].settings == HOSRSettings.resolve("rating", {"preset": "paper", "width": 7}).model_dump()
    everything = {arm.variant for arm in planned(variants=["all"])}
    assert everything == {"default", *HOSRSettings.PRESETS, *HOSRSettings.VARIANTS}


def test_a_sweep_reaches_the_model_or_the_data():
    assert [arm.settings["width"] for arm in planned(sweep={"width": [4, 8, 4]}, graphs=["real"])] == [4, 8]
    arms = planned(sweep={"shares": [[60, 20, 20], [80, 10, 10]]}, graphs=["real"])
    assert [arm.data_settings for arm in arms] == [{"shares": [60, 20, 20]}, {}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["hosr", "svd"]}, "unknown model 'svd'"),
        ({"variants": ["dual_gcn"]}, "unknown variant 'dual_gcn' for hosr"),
        ({"sweep": {"layers": [2, 0]}}, "hosr: setting layers = 0"),
        ({"sweep": {"layers": [2]}, "models": ["hosr", "danser"]}, "danser: unknown setting 'layers'"),
        ({"sweep": {"delta": [1, -1]}}, "setting delta = -1"),
        ({"sweep": {"width": []}}, "needs a list"),
        ({"sweep": {"width": [2], "layers": [2]}}, "one setting"),
        ({"variants": ["layers_1"], "chosen": {"layers": 2}}, "would undo the variant layers_1"),
        ({"graphs": ["random"]}, "unknown graph"),
        ({"graphs": ["none"], "links": 0}, "needs links"),
    ],
)
def test_faults_are_refused(options, message):
    with pytest.raises(KithError, match=message):
        planned(**options)


def test_sweep_values_are_numbers_words_or_lists():
    assert parse_sweep("dropout=0,0.5") == {"dropout": [0, 0.5]}
    assert parse_sweep("fusion=max,mean") == {"fusion": ["max", "mean"]}
    assert parse_sweep("shares=[60,20,20],[80,10,10]") == {"shares": [[60, 20, 20], [80, 10, 10]]}


@pytest.mark.parametrize("options", ["--sweep width", "--sweep width=1,,2", "--sweep a=1 --sweep b=2", "--seeds 0"])
def test_bad_options_are_refused(options):
    with pytest.raises(KithError, match=options.split()[0]):
        main(options.split())
