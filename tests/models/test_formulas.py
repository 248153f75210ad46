import numpy as np
import pytest

from models.data.view import View
from models.registry import model_class
from tests import small
from tests.reference import models as reference

CAPS = {"neighbours": 4, "history": 5, "width": 6}


def pairs(data):
    users, items = list(data.users.ids), list(data.items.ids)
    odd = [(small.LONER, "1"), (small.LURKER, small.ONE_HIT), (small.GLUTTON, small.NEW_ITEM), ("", "2"), ("1", "")]
    random = np.random.default_rng(0)
    ordinary = zip(random.integers(1, len(users), 10), random.integers(1, len(items), 10), strict=True)
    return np.array([*((users.index(user), items.index(item)) for user, item in odd), *ordinary]).T


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(("name", "settings"), [("danser", CAPS), ("gdsrec", CAPS | {"hidden": 5}), ("hosr", {})])
@pytest.mark.parametrize("view", [1, 4])
def test_forward_pass_equals_the_formulas(small_data, name, settings, preset, view):
    model = small.build(name, "rating", small_data, preset=preset, **settings)
    view = View(model.problem, view)
    users, items = pairs(view.dataset)
    facts = reference.Facts(model, view)
    expected = [getattr(reference, name)(facts, user, item) for user, item in zip(users, items, strict=True)]
    np.testing.assert_allclose(small.scores(model, view, users, items), expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "task", "variant"),
    [
        (name, task, variant)
        for name, task in [
            ("danser", "rating"),
            ("gdsrec", "rating"),
            ("hosr", "rating"),
            ("kith", "rating"),
            ("kith", "ranking"),
        ]
        for variant in model_class(name, task).Settings.VARIANTS
        if variant != "no_recency"  # this data has no times
    ],
)
def test_every_variant_is_another_model_that_learns(small_data, name, task, variant):
    from models.tracing import as_tensors
    from pipeline.training.batches import Curriculum

    default, model = (small.build(name, task, small_data, variant=chosen) for chosen in ("default", variant))
    view = View(model.problem, 3)
    users, items = pairs(view.dataset)
    scores = small.scores(model, view, users, items)
    assert np.isfinite(scores).all()
    assert not np.allclose(scores, small.scores(default, view, users, items))

    if name != "kith":  # whose variants differ only in their signals
        tables, batches = next(Curriculum(model, {}).epoch(0, 0, 32, refit=False))
        _, gradients = model.gradients((tables, as_tensors(next(batches))))
        assert 0 < sum(np.abs(gradient).sum() for gradient in gradients) < np.inf
