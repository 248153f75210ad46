import numpy as np
import pytest

from features.transforms import rebuild
from models.data.view import View
from models.kith.ranking.signals import SIGNALS
from models.registry import TASKS, model_class
from tests import small
from tests.reference import models as reference

CAPS = {"neighbours": 4, "history": 5, "width": 6}
SMALL = {"danser": CAPS, "gdsrec": CAPS | {"hidden": 5}, "hosr": {}}
NEED_MORE_DATA = {"no_attributes", *(f"no_{group.name}" for group in SIGNALS if group.reads_log)}  # see test_signals.py


def pairs(data):
    users, items = list(data.users.ids), list(data.items.ids)
    odd = [(small.LONER, "1"), (small.LURKER, small.ONE_HIT), (small.GLUTTON, small.NEW_ITEM), ("", "2"), ("1", "")]
    random = np.random.default_rng(0)
    ordinary = zip(random.integers(1, len(users), 10), random.integers(1, len(items), 10), strict=True)
    return np.array([*((users.index(user), items.index(item)) for user, item in odd), *ordinary]).T


def variants(*names):
    return [
        (name, task, variant)
        for name in names
        for task in TASKS
        for variant in model_class(name, task).Settings.VARIANTS
    ]


def assert_follows_the_formulas(name, model, view):
    view = View(model.problem, view)
    users, items = pairs(view.dataset)
    facts = reference.Facts(model, view)
    expected = [getattr(reference, name)(facts, user, item) for user, item in zip(users, items, strict=True)]
    np.testing.assert_allclose(small.scores(model, view, users, items), expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize(("preset", "view"), [("default", 1), ("default", 4), ("paper", 3)])
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", SMALL)
def test_forward_pass_equals_the_formulas(small_data, name, task, preset, view):
    assert_follows_the_formulas(name, small.build(name, task, small_data, preset=preset, **SMALL[name]), view)


@pytest.mark.parametrize(("name", "task", "variant"), variants(*SMALL))
def test_every_variant_equals_its_formulas_and_learns(small_data, name, task, variant):
    changed = model_class(name, task).Settings.VARIANTS[variant]
    settings = SMALL[name] | changed | {"batch_size": 32, "learning_rate": 0.003}
    assert changed.items() - model_class(name, task).Settings.resolve(task, {}).model_dump().items()
    model = small.build(name, task, small_data, **settings)
    assert_follows_the_formulas(name, model, 3)

    model.compile()
    batch = small.first_batch(model)
    before = model.compute_loss(batch)
    model.train_step(batch)
    assert model.compute_loss(batch) < before


@pytest.mark.parametrize(
    ("name", "task", "variant"), [each for each in variants("kith") if each[2] not in NEED_MORE_DATA]
)
def test_every_variant_of_kith_scores_otherwise(small_data, name, task, variant):
    default, model = (small.build(name, task, small_data, variant=chosen) for chosen in ("default", variant))
    view = View(model.problem, 3)
    users, items = pairs(view.dataset)
    scores = small.scores(model, view, users, items)
    assert np.isfinite(scores).all()
    assert not np.allclose(scores, small.scores(default, View(default.problem, 3), users, items))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("name", "variant"), [("danser", "item_gat"), ("danser", "dual_emb"), ("gdsrec", "no_social")])
def test_a_variant_without_the_social_graph_does_not_read_it(small_data, unlinked_data, name, task, variant):
    models = [small.build(name, task, folder, variant=variant, batch_size=32) for folder in (small_data, unlinked_data)]
    np.testing.assert_allclose(*(model.compute_loss(small.first_batch(model)) for model in models), rtol=1e-6)


@pytest.fixture(scope="module")
def unlinked_data(small_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlinked")
    rebuild(small_data, folder, "none", 0)
    return folder
