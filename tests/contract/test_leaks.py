import numpy as np
import pytest

from features.prepared import load
from models.data.folds import prepared_folds
from models.data.view import View
from pipeline.train import train
from pipeline.training.checkpoint import read_arrays
from tests import small


@pytest.fixture(scope="session")
def other_test_ratings(tmp_path_factory):
    rows, links = small.frames()
    rows.loc[rows["split"] == "test", "rating"] = 6.5 - rows["rating"]  # which also widens the scale
    return small.prepare(tmp_path_factory.mktemp("flipped"), rows, links)


def test_the_same_seed_gives_the_same_weights_whatever_the_test_ratings(run, other_test_ratings, tmp_path):
    train(run.name, other_test_ratings, tmp_path, task=run.task, settings=small.settings(run.name), export=False)
    ours, theirs = (read_arrays(folder / "measured/1/weights.npz") for folder in (run.folder, tmp_path))
    np.testing.assert_equal(ours, theirs)


@pytest.fixture(scope="session")
def altered(small_data, tmp_path_factory):
    """Some train rows of one fold, and the data with those rows changed, and with them deleted."""
    data, (rows, links) = load(small_data), small.frames()
    common = data.items.count[data.rows.item, 0] > 3
    chosen = np.flatnonzero((data.rows.fold == 0) & common & (data.rows.rating >= 4))[::12]
    pairs = set(zip(data.users.ids[data.rows.user[chosen]], data.items.ids[data.rows.item[chosen]], strict=True))
    hit = np.array([pair in pairs for pair in zip(rows["user"], rows["item"], strict=True)])
    versions = rows.assign(rating=rows["rating"].mask(hit, 1.0)), rows[~hit]
    return chosen, [small.prepare(tmp_path_factory.mktemp("altered"), version, links) for version in versions]


def test_a_train_row_does_not_reach_the_score_that_training_gives_it(run, small_data, altered):
    chosen, folders = altered
    original = small.build(run.name, run.task, small_data)
    users, items = original.problem.rows.user[chosen], original.problem.rows.item[chosen]
    fold = prepared_folds(original.problem)[0]
    assert fold.number == 0
    assert np.isin(chosen, fold.rows).all()
    for folder in folders:
        model = small.build(run.name, run.task, folder)
        model.set_weights(original.get_weights())
        model.problem.ridges = original.problem.ridges  # tuned on validation, like the weights
        for index, same in ((0, True), (3, False)):  # the train view does hold the rows
            before, after = (small.scores(each, View(each.problem, index), users, items) for each in (original, model))
            assert np.allclose(before, after, atol=1e-5) == same
