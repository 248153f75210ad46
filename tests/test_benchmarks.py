import math
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

from benchmarks import feed, inputs, programs
from benchmarks.__main__ import MEASURES, main
from benchmarks.bench import Bench
from benchmarks.held_out import HeldOut
from benchmarks.measures import races, steps
from benchmarks.pairs import read_pairs
from benchmarks.plan import FEED, RACES, SASREC, SUITES, Key, real, select, training
from benchmarks.results import Results
from benchmarks.tables import markdown, tables
from benchmarks.targets import targets
from benchmarks.timing import timed
from features.core.errors import KithError


@pytest.fixture
def results(tmp_path):
    return Results(tmp_path / "results.json")


def verdicts(results):
    return {target.label: target.met for target in targets(results) if target.measured}


def test_every_measure_is_planned_and_every_planned_row_has_a_measure():
    assert {key.measure for key in select(SUITES, {})} == set(MEASURES)


def test_filters_keep_a_models_rows_and_those_that_all_models_share():
    keys = select(["large"], {"input": ["1M"], "model": ["hosr"], "task": ["rating"], "measure": []})
    assert list(map(str, keys)) == ["preprocess 1M", "epoch 1M hosr rating", "recommend 1M hosr rating"]


def test_a_real_run_is_trained_once_for_all_that_serves_from_it():
    runs = [key for key in SUITES["real"] if key.measure in ("train", "epoch")]
    assert len({key[1:] for key in runs}) == len(runs)
    assert {training(key) for key in SUITES["real"] if key.measure == "rest"} == set(runs)


def test_a_later_piece_skips_what_is_recorded_and_retries_what_failed(results):
    calls = []

    def measure(bench, key):
        calls.append(key.input)
        return {"seconds": 1 / (len(calls) - 1)}

    for redo in (False, False, False, True):
        bench = Bench(Results(results.path), {"any": measure})
        for name in "aba":
            bench.measure(Key("any", name), redo)
    assert calls == ["a", "b", "a", "a", "b"]


def test_data_that_has_gone_is_made_again_and_a_failure_stops_what_needs_it(results):
    def refuse(bench, key):
        raise KithError("no room")

    results.record(Key("preprocess", "dense"), {"seconds": 1.0})
    bench = Bench(results, MEASURES | {"preprocess": refuse})
    bench.measure(Key("epoch", "dense", "hosr", "rating"))
    errors = [row["error"] for row in results.rows.values()]
    assert errors == ["KithError: no room", "KithError: it needs preprocess dense, which failed"]


def test_nothing_measured_is_neither_met_nor_missed(results):
    assert targets(results)
    assert verdicts(results) == {}
    results.record(real("train", "epinions", "danser"), {"seconds": 1, "gibibytes": 1, "examples_per_second": 69_999})
    assert verdicts(results)["DANSER on epinions, examples/s"] is False
    assert "epinions from files to a DANSER export, s" not in verdicts(results)


def test_growth_is_judged_for_time_and_for_memory(results):
    results.record(Key("preprocess", "1M"), {"seconds": 10, "gibibytes": 1})
    results.record(Key("preprocess", "10M"), {"seconds": 121, "gibibytes": 8})
    assert verdicts(results) == {
        "preprocess 10M, s": True,
        "preprocess 10M, GiB": True,
        "preprocess 10M over 1M, s": False,
        "preprocess 10M over 1M, GiB": True,
    }


@pytest.mark.parametrize(("goal", "epochs", "met"), [(0.25, 3, [True, False]), (0.5, None, [False, False])])
def test_a_race_is_won_by_the_shortest_run_that_reaches_the_goal(results, monkeypatch, goal, epochs, met):
    def train(bench, key, *options):
        epochs = int(options[1].removeprefix("epochs="))
        stages = {"imports and the rest": 5, "steps": epochs, "evaluation": 2}
        return {"epochs": epochs, "seconds": 7 + epochs, "stages": stages, "validation": {"recall@20": epochs / 10}}

    monkeypatch.setattr(races, "train", train)
    race = RACES["lightgcn"]
    hopeful = [{"epoch": epoch, "recall@20": epoch / 7} for epoch in range(1, 5)]
    whole = {"seconds": 9, "headline": "recall@20", "epochs": 4, "history": hopeful, "validation": {"recall@20": 0.4}}
    results.record(race.of("train"), whole)
    results.record(real("lightgcn", "yelp"), {"value": goal, "seconds": 30, "process_seconds": 40})
    Bench(results, MEASURES).measure(race)
    assert results.rows[race].get("epochs") == epochs
    assert list(verdicts(results).values()) == met

    results.record(real("lightgcn", "yelp"), {"value": 0.3, "seconds": 30, "process_seconds": 40})
    assert verdicts(results) == {}


@pytest.mark.parametrize(("seconds", "code", "mark"), [(0.4, 0, " |"), (0.6, 1, ": **missed** |")])
def test_the_report_marks_a_miss_and_exits_1(results, capsys, seconds, code, mark):
    results.record(Key("help"), {"seconds": seconds, "commands": {"train": seconds}})
    with pytest.raises(SystemExit) as stop:
        main(["--work", str(results.path.parent), "--report"])
    assert stop.value.code == code
    assert f"| {seconds} | at most 0.5{mark}" in capsys.readouterr().out


def test_a_table_has_the_columns_of_all_its_rows():
    table = markdown([{"Model": "a", "s": 1234.5}, {"Model": "b", "share": math.pi}])
    assert table == "| Model | s | share |\n| --- | --: | --: |\n| a | 1,234 |  |\n| b |  | 3.14 |"


IS_ITS_SHAPE = {
    "dense": lambda rows, links: len(rows) >= rows["user"].nunique() * rows["item"].nunique() / 4,
    "sparse": lambda rows, links: len(rows) < 2 * min(rows["user"].nunique(), rows["item"].nunique()),
    "no-graph": lambda rows, links: links is None,
    "long-ids": lambda rows, links: rows["item"].str.len().min() >= 500 and links["friend"].isin(rows["user"]).any(),
    "giant-user": lambda rows, links: rows["user"].value_counts().max() == len(rows) / 3,
}


@pytest.mark.parametrize("shape", inputs.SHAPES)
def test_each_shape_is_what_its_name_says(shape):
    rows, links = inputs.SHAPES[shape]()
    assert len(rows.drop_duplicates(["user", "item"])) == inputs.SHAPE_ROWS
    assert IS_ITS_SHAPE[shape](rows, links)


def test_test_rows_are_kept_from_preprocessing(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/interactions.csv").write_text("user,item,split\n007,NA,train\n7,b,test\n")
    pd.DataFrame({"user": ["007"], "friend": ["7"]}).to_csv(tmp_path / "own/trust.csv.gz", index=False)
    inputs.write_files("own", tmp_path, tmp_path / "files")
    assert (tmp_path / "files/interactions.csv").read_text() == "user,item,split\n007,NA,train\n"
    assert (tmp_path / "files/test.csv").read_text() == "user,item,split\n7,b,test\n"


def test_sasrec_is_judged_on_accuracy_and_on_time(results):
    results.record(FEED, {"next_new_hit@10": 0.17, "seconds": 50})
    assert verdicts(results) == {}
    results.record(SASREC, {"next_new_hit@10": 0.126, "seconds": 840, "epochs": 30})
    assert list(verdicts(results).values()) == [True, False]
    assert "| sasrec | douban-music |  | ranking | 0.1260 |" in tables(results)


def test_a_repeated_pair_is_read_once_with_its_latest_rating_or_earliest_split(tmp_path):
    events = [("x", "test", None, 9), ("x", "train", None, 1), ("y", "test", 2, 8), ("y", "train", 5, 2)]
    frame = pd.DataFrame([*events, ("y", "test", None, 9)], columns=["item", "split", "rating", "timestamp"])
    frame.assign(user="a").to_parquet(tmp_path / "splits.parquet")
    assert read_pairs(tmp_path / "splits.parquet")[["item", "timestamp"]].to_numpy().tolist() == [["x", 1], ["y", 8]]


@pytest.fixture
def held(tmp_path):
    """Ann's test events are a repeat of x, then v, z and z again, listed out of order. She had only viewed v."""
    events = """ann,x,buy,1,train ann,x,buy,2,train ann,v,view,3,validation bo,z,buy,3,train
        ann,z,buy,7,test ann,x,buy,4,test ann,v,buy,5,test ann,z,buy,6,test bo,x,view,6,test bo,v,buy,8,test"""
    (tmp_path / "interactions.csv").write_text("\n".join(["user,item,event,timestamp,split", *events.split()]))
    return HeldOut(tmp_path)


def test_a_request_holds_only_its_users_earlier_test_events(held):
    new, every = held.next_events()
    asked = sorted((*request.values(), item) for request, item in zip(new.requests, new.items, strict=True))
    assert asked == [
        ("ann", ["x"], [4], 5, False, "v"),
        ("ann", ["x", "v"], [4, 5], 6, False, "z"),
        ("bo", [], [], 8, False, "v"),
    ]
    assert (every.name, sorted(every.items)) == ("next_any", list("vvxzz"))
    assert all(request["repeats"] for request in every.requests)


def test_a_request_or_user_with_no_list_is_a_miss(held):
    new = held.next_events()[0]
    lists = pd.DataFrame({"request": [1, 2, 2], "rank": [1, 1, 3], "item": [new.items[0], "other", new.items[1]]})
    assert new.figures(lists) == pytest.approx({"next_new_hit@10": 2 / 3, "next_new_ndcg@10": 1.5 / 3})
    lists = pd.DataFrame({"user": "ann", "rank": [1, 2], "item": ["z", "x"]})
    assert held.list_figures(lists) == pytest.approx({"recall@20": 0.25, "ndcg@20": 0.5 / (1 + 1 / math.log2(3))})


def test_the_feed_command_keeps_test_events_from_training(held, tmp_path, monkeypatch):
    def stop_at_preprocess(command, option, path, *options):
        assert (command, options[0]) == ("preprocess", "--goal=buy")
        raise KithError(f"times {pd.read_parquet(path)['timestamp'].astype(int).tolist()}")

    monkeypatch.setattr(feed, "kith", stop_at_preprocess)
    with pytest.raises(KithError, match=r"times \[1, 2, 3, 3\]"):
        feed.main([str(tmp_path)])
    with pytest.raises(KithError, match="no test row of the type 'order'"):
        feed.main([str(tmp_path), "--goal", "order"])


def test_peak_memory_adds_up_child_processes():
    hold = "import subprocess, sys, time; held = b'x' * 2**27; "
    cost, _ = timed(sys.executable, "-c", f"{hold}subprocess.run([sys.executable, '-c', {hold + 'time.sleep(1)'!r}])")
    assert cost["gibibytes"] > 0.25


def test_the_kernel_check_finds_an_op_or_a_type_that_a_gpu_lacks():
    from models.backend import tf

    square = tf.function(lambda matrix: matrix @ matrix, jit_compile=True, autograph=False)
    square(tf.eye(2))
    step = tf.function(lambda: tf.strings.as_string(square(tf.eye(2))) + "!", autograph=False)
    lacking = steps.kernels(step.get_concrete_function().graph.as_graph_def())["lacking"]
    for device in steps.DEVICES:
        assert {"AsString", "Add"} <= set(lacking[device])
        assert "MatMul" not in lacking[device]


def test_a_saved_step_has_its_programs_arguments_and_says_which_it_updates():
    from models.backend import tf

    weight, unchanged = tf.Variable([3.0, 4.0]), tf.Variable(0.5)

    def train_step(batch):
        loss = tf.reduce_sum(weight * batch["full"]) + tf.reduce_sum(batch["empty"])
        weight.assign(weight * unchanged)
        return {"loss": loss}

    saved = programs.program(SimpleNamespace(train_step=train_step), {"empty": tf.zeros(0), "full": tf.ones(2)})
    assert [value.tolist() for name, value in saved.items() if "argument" in name] == [[1, 1], [3, 4], 0.5]
    assert (b"%arg2: tensor<f32>" in saved["stablehlo"], b"%arg3" in saved["stablehlo"]) == (True, False)
    assert saved["updates"].tolist() == [[1, 1]]
    assert saved["losses"][:3] == [7, 3.5, 1.75]
