import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pipeline.evaluate import evaluate
from pipeline.predict import predict
from pipeline.runs.record import Record
from tests import small

ODD_USERS = [small.LONER, small.LURKER, small.GLUTTON, small.NEWCOMER, "stranger", ""]
ODD_ITEMS = [small.ONE_HIT, small.NEW_ITEM, "1", "stranger", ""]

WITHOUT_KITH = """
import importlib.abc, json, sys

class Refuse(importlib.abc.MetaPathFinder):
    def find_spec(self, name, *_):
        if name in ("features", "kith", "models", "pipeline", "serving", "tensorflow_recommenders"):
            raise ImportError(name)

sys.meta_path.insert(0, Refuse())
import tensorflow as tf

with tf.compat.v1.Session(graph=tf.Graph()) as session:
    spec = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1]).signature_def["serving_default"]
    feeds = {spec.inputs["user"].name: ["1", "2"], spec.inputs["item"].name: ["5", "6"]}
    print(json.dumps(session.run(spec.outputs["score"].name, feeds).tolist()))
"""


def test_the_export_scores_as_the_measured_model_did(run):
    record = Record.read(run.folder)
    rows = record.rows[record.rows["target"]]
    pairs = pd.DataFrame(
        {"user": record.users["id"][rows["user"]].to_numpy(), "item": record.items["id"][rows["item"]].to_numpy()}
    )
    np.testing.assert_allclose(predict(run.folder, pairs)["score"], rows["score"], atol=1e-4)


def test_evaluate_repeats_the_metrics_of_train(run):
    found = evaluate(run.folder)
    assert found == {key: run.metrics[key] for key in found}
    assert run.metrics["examples_per_second"] > 0
    assert list((run.folder / "logs").rglob("events.out.tfevents.*"))


def test_empty_neighbourhoods_and_unknown_ids_get_finite_scores(run):
    users, items = np.repeat(ODD_USERS, len(ODD_ITEMS)), np.tile(ODD_ITEMS, len(ODD_USERS))
    answer = run("serving_default", user=users, item=items)
    assert np.isfinite(answer["score"]).all()
    assert run.task == "ranking" or ((answer["score"] >= 1) & (answer["score"] <= 5)).all()
    assert (answer["known_user"] == ~np.isin(users, ["stranger", ""])).all()
    assert (answer["known_item"] == ~np.isin(items, ["stranger", ""])).all()


def test_a_score_does_not_depend_on_its_batch(run, rows):
    pairs = rows.sample(20_000, replace=True, random_state=0)  # several chunks
    together = run("serving_default", user=pairs["user"], item=pairs["item"])["score"]
    alone = [run.scores(user, [item])[0] for user, item in zip(pairs["user"][-20:], pairs["item"][-20:], strict=True)]
    np.testing.assert_allclose(together[-20:], alone, atol=1e-4)
    assert run("serving_default", user=[], item=[])["score"].shape == (0,)


def test_the_export_holds_only_core_operations_and_needs_no_xla(run):
    from tensorflow.core.protobuf import saved_model_pb2

    for export in (run.export, run.explainer):
        graph = saved_model_pb2.SavedModel.FromString((export.path / "saved_model.pb").read_bytes()).meta_graphs[0]
        assert not [
            op.name for op in graph.meta_info_def.stripped_op_list.op if "PyFunc" in op.name or "Xla" in op.name
        ]
        assert not [function for function in graph.graph_def.library.function if function.attr["_XlaMustCompile"].b]
        assert (export.path / "assets.extra/tf_serving_warmup_requests").stat().st_size


def test_the_export_answers_in_a_process_without_our_code(run, tmp_path):
    done = subprocess.run(
        [sys.executable, "-I", "-c", WITHOUT_KITH, run.export.path], cwd=tmp_path, capture_output=True, check=True
    )
    assert json.loads(done.stdout) == pytest.approx(run("serving_default", user=["1", "2"], item=["5", "6"])["score"])


def test_an_explanation_adds_up_to_the_score_and_names_real_friends_and_items(run, rows):
    users = [*map(str, range(1, 31)), *ODD_USERS]
    items = [*map(str, range(1, 32)), *ODD_ITEMS]
    found, links = run("explain", user=users, item=items), small.frames()[1]
    np.testing.assert_allclose(found["score"], run("serving_default", user=users, item=items)["score"], atol=1e-4)
    np.testing.assert_allclose(sum(found[name] for name in found if name.endswith("_part")), found["score"], atol=1e-4)
    assert all(np.isfinite(value).all() for value in found.values() if value.dtype != object)
    for ids, weights in (("friends", "friend_weights"), ("items", "item_weights")):
        assert found[weights][:30].any() or run.name == "trustsvd"  # which leaves `explain` as it is
        assert not found[weights][:30][found[ids][:30] == ""].any()
    for user, friends, own in zip(users, found["friends"], found["items"], strict=True):
        circle = {*links.loc[links["user"] == user, "friend"], *links.loc[links["friend"] == user, "user"]}
        assert set(friends) <= circle | {user, ""}
        assert run.name == "danser" or set(own) <= {
            *rows.loc[(rows["user"] == user) & (rows["split"] == "train"), "item"],
            "",
        }


def test_a_models_own_weights_are_those_that_made_the_score(run):
    found = run("explain", user=["1", "2", "3"], item=["7", "8", "9"])
    if run.name == "danser":
        for name in (
            "policy_weights",
            "social_homophily",
            "social_influence",
            "item_homophily",
            "item_influence",
            "friend_weights",
        ):
            np.testing.assert_allclose(found[name].sum(1), 1, atol=1e-5)
    elif run.name == "gdsrec":
        np.testing.assert_allclose(
            (found["friend_weights"] * found["friend_terms"]).sum(1) / 2, found["social_part"], atol=1e-5
        )
        np.testing.assert_allclose(found["own_term"] / 2, found["own_part"], atol=1e-5)
    elif run.name == "hosr":
        np.testing.assert_allclose(found["friend_weights"].sum(1), found["social_part"], atol=1e-4)
        np.testing.assert_allclose(found["item_weights"].sum(1), found["history_part"], atol=1e-4)
    else:
        assert (np.diff(np.abs(found["item_weights"])) <= 0).all()
