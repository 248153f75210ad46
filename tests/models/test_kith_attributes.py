import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from features.core.dataset import TEST, TRAIN
from models.data.view import View
from models.kith.rating.attributes import PRIOR_PAIRS, effect_sums, user_effects
from models.recommender import Encoding
from models.tracing import as_tensors
from pipeline.runs.record import Record
from pipeline.train import train
from serving.signatures.stored import Store
from tests import small

USERS, ITEMS, NEW_ITEMS, GENRES = 300, 1500, 100, 6


def planted():
    """Ratings in which an item's genre and price count, both for everyone and for each user. And the item table."""
    random = np.random.default_rng(0)
    genre, price = random.integers(GENRES, size=ITEMS), random.normal(size=ITEMS)
    user, item = np.divmod(random.choice(USERS * ITEMS, 12_000, replace=False), ITEMS)
    bias = np.linspace(-0.5, 0.5, GENRES)[genre] + 0.25 * price + random.normal(0, 0.2, ITEMS)
    taste = (
        random.normal(0, 0.45, (USERS, GENRES))[user, genre[item]] + random.normal(0, 0.3, USERS)[user] * price[item]
    )
    rating = np.rint(3 + bias[item] + taste + random.normal(0, 0.5, len(user))).clip(1, 5)
    split = np.where(
        item < NEW_ITEMS, "test", random.choice(["train", "validation", "test"], len(user), p=[0.8, 0.1, 0.1])
    )
    table = pd.DataFrame({"item": range(ITEMS), "genre": [f"genre {n}" for n in genre], "price": np.exp(price)})
    return pd.DataFrame({"user": user, "item": item, "rating": rating, "split": split}), table


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rows, table = planted()
    shuffled = table.assign(item=np.random.default_rng(1).permutation(ITEMS))
    tables = {"true": table, "random": shuffled, "none": None}
    return {name: small.prepare(tmp_path_factory.mktemp(name), rows, item_table=each) for name, each in tables.items()}


def errors(folder, output):
    """The test RMSE on items that have train ratings, and on those that have none."""
    train("kith", folder, output, settings={"epochs": 4, "steps": 60}, export=False)
    rows = Record.read(output).rows
    test, rated = rows[rows["split"] == TEST], rows.loc[rows["split"] == TRAIN, "item"]
    return np.sqrt(np.square(test["score"] - test["rating"]).groupby(~test["item"].isin(rated)).mean()).to_numpy()


def test_attributes_lower_the_error_and_random_ones_do_no_harm(data, tmp_path):
    found = {name: errors(folder, tmp_path / name) for name, folder in data.items()}
    assert (found["true"] < 0.9 * found["none"]).all()
    assert (found["random"] < 1.01 * found["none"]).all()


def test_the_group_needs_an_item_table_and_changes_no_other_signal(data):
    full, plain = (small.build("kith", "rating", data[name]) for name in ("true", "none"))
    added = {"own_numbers", "own_tags", "item_attribute_bias", "item_attribute_shift"}
    assert [name for name in full.signal_names if name not in added] == list(plain.signal_names)
    assert added < set(full.signal_names)
    without = small.build("kith", "rating", data["true"], variant="no_attributes")
    assert without.signal_names == plain.signal_names
    rows = full.problem.rows
    ours, theirs = (signals(model, 0, rows.user[::50], rows.item[::50]) for model in (full, without))
    pd.testing.assert_frame_equal(ours[theirs.columns], theirs)


def signals(model, view, users, items):
    """The tables are read as an export reads them."""
    tables = Store().read(as_tensors(model.tables(View(model.problem, view))))
    found = model.forward(Encoding(tables), *as_tensors((users, items[:, None]))).details
    return pd.DataFrame(np.concatenate(list(found.values()), 2)[:, 0], columns=model.signal_names)


def test_a_rating_does_not_reach_its_own_signals(data):
    model = small.build("kith", "rating", data["true"])
    rows, hidden = model.problem.rows, np.flatnonzero(model.problem.rows.fold == 0)
    before = [signals(model, view, rows.user[hidden], rows.item[hidden]) for view in (0, 1)]
    model.problem.labels[hidden] *= -1
    after = [signals(model, view, rows.user[hidden], rows.item[hidden]) for view in (0, 1)]
    pd.testing.assert_frame_equal(before[0], after[0])
    assert (before[1] != after[1]).filter(regex="own_tags|own_numbers|attribute").mean().min() > 0.9


def test_a_view_without_ratings_expects_nothing_of_attributes(data):
    model = small.build("kith", "rating", data["true"])
    view = View(model.problem, 0)
    view.rows = np.zeros_like(view.rows)
    tables = model.tables(view)
    assert not tables.item_signals[:, -2:].any()
    assert [each.effects.values.tolist() for each in tables.effects.values()] == [[0], [0]]


@pytest.mark.parametrize("kind", ["tags", "numbers"])
def test_a_users_effects_match_a_plain_version(kind):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(30, 4))
    matrix = (matrix > 0.3) * 1.0 if kind == "tags" else matrix
    rated = (random.random((8, 30)) < 0.6) * (np.arange(8) > 0)[:, None] * 1.0
    residuals = rated * (random.normal(size=(8, 4)) * [1, 1, 0.3, 0] @ matrix.T + random.normal(size=(8, 30)))
    others = 1 - np.eye(30)
    products = np.einsum("ui,uj,ia,ja,ij->a", residuals, residuals, matrix, matrix, others)
    pairs = np.einsum("ui,uj,ia,ja,ij->a", rated, rated, matrix**2, matrix**2, others)
    variance = (products + PRIOR_PAIRS * products.sum() / (pairs.sum() + PRIOR_PAIRS)).clip(0) / (pairs + PRIOR_PAIRS)
    slopes = variance * (residuals @ matrix) / (variance * (rated @ matrix**2) + np.mean(residuals[rated > 0] ** 2))

    effects = as_tensors(user_effects(*map(sp.csr_array, (matrix, rated, residuals))))
    found = effect_sums(effects, np.arange(8), np.tile(np.arange(30), (8, 1))).numpy()[..., 0]
    assert np.abs(found).max() > 0.3
    np.testing.assert_allclose(found, slopes @ matrix.T, atol=1e-4)
