"""The batch jobs, against a tiny export whose answers can be worked out by eye."""

import csv
import gzip

import pandas as pd
import pytest

import pipeline.predict
import pipeline.recommend
from features import storage
from features.core.errors import KithError
from features.core.limits import MAX_K
from models.backend import tf
from pipeline.predict import predict
from pipeline.recommend import recommend
from tests import small
from tests.stores import store  # noqa: F401

USERS = ["ann", "bo", "007"]
ITEMS = ["=cmd", "-5", "tea"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A pair scores the user's length plus a quarter of the item's. A user is offered an item for each character."""

    def known(ids, among):
        return tf.reduce_any(ids[:, None] == tf.constant(among), 1)

    ids = tf.TensorSpec([None], tf.string)

    @tf.function(input_signature=[ids, ids])
    def score(user, item):
        value = tf.cast(tf.strings.length(user), tf.float32) + tf.cast(tf.strings.length(item), tf.float32) / 4
        return {"score": value, "known_user": known(user, USERS), "known_item": known(item, ITEMS)}

    @tf.function(input_signature=[ids, tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, None], tf.string)])
    def lists(user, k, exclude):
        place = tf.range(tf.reduce_max(k))
        length = tf.strings.length(user)
        real = place < tf.where(length > len(ITEMS), 0, length)[:, None]
        items = tf.where(real, tf.gather(ITEMS, place % len(ITEMS)), "")
        return {
            "items": items,
            "scores": tf.where(real, 9 - tf.cast(place, tf.float32), 0),
            "known_user": known(user, USERS),
        }

    run = tmp_path_factory.mktemp("run")
    version = run / "export" / "10"
    tf.saved_model.save(tf.Module(), str(version), signatures={"serving_default": score, "recommend": lists})
    (run / "export" / "9").mkdir()
    (version / "assets.extra").mkdir()
    (version / "assets.extra/kith.json").write_text('{"format": 1}')
    pd.DataFrame({"user": USERS}).to_parquet(version / "assets.extra/users.parquet")
    return run


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    monkeypatch.setattr(pipeline.predict, "BLOCK_PAIRS", 2)
    monkeypatch.setattr(pipeline.recommend, "BLOCK_USERS", 1)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.csv").write_text("item,user\ntea,bo\n-5,007\nx,7\ntea,bo\ntea,NA\n")


SCORED = "user,item,score\nbo,tea,2.75\n007,-5,3.5\n7,x,1.25\nbo,tea,2.75\nNA,tea,2.75\n"


@pytest.mark.parametrize("beam", [[], ["--runner=DirectRunner", "--temp_location=work"]])
def test_predict_keeps_order_and_repeats_and_counts_unknown_ids(run, tmp_path, capsys, beam):
    pipeline.predict.main(["--run", str(run), "--pairs", "pairs.csv", "--output", "out/scores.csv", *beam])
    assert (tmp_path / "out/scores.csv").read_text() == SCORED
    said = capsys.readouterr().err
    assert "scored 5 pairs: 2 with an unknown user, 1 with an unknown item\nwrote 5 rows" in said
    assert ("3 block(s) on Beam" in said) == bool(beam)
    assert not list(tmp_path.glob("work/*"))


def test_other_formats_hold_the_same_rows(run, tmp_path):
    frame = predict(run, pd.read_csv("pairs.csv", dtype=str, keep_default_na=False))
    assert frame.to_csv(index=False, lineterminator="\n") == SCORED
    predict(run, "pairs.csv", "scores.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("scores.parquet"), frame)
    predict(run, "pairs.csv", "scores.tsv.gz")
    assert gzip.decompress((tmp_path / "scores.tsv.gz").read_bytes()).decode() == SCORED.replace(",", "\t")


def test_csv_guards_formulas_and_nothing_else(run, tmp_path):
    ordinary = ["-5", "-1.5", "+49", "007", "1e3", "a=b", 'say "hi", twice\nplease', "a;=1", "zoë", "'quoted"]
    formulas = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "-A1", '=HYPERLINK("a","b")', "'=1+1"]
    pairs = pd.DataFrame({"user": ordinary + formulas, "item": ordinary + formulas})
    predict(run, pairs, "scores.csv")
    with open("scores.csv", newline="", encoding="utf-8") as file:
        written = [row[:2] for row in csv.reader(file)][1:]
    assert written == [[id, id] for id in ordinary] + [[f"'{id}"] * 2 for id in formulas]
    assert '"a;=1"' in (tmp_path / "scores.csv").read_text(encoding="utf-8")
    predict(run, pairs, "scores.parquet")
    assert pd.read_parquet("scores.parquet")["user"].tolist() == ordinary + formulas


@pytest.mark.parametrize("beam", [[], ["--direct_num_workers=2", "--direct_running_mode=multi_threading"]])
def test_recommend_drops_padding_and_keeps_order(run, tmp_path, beam):
    (tmp_path / "users.txt").write_text("user\nhas everything\nbo\n7\n")
    pipeline.recommend.main(["--run", str(run), "--users", "users.txt", "--k", "4", "--output", "top.csv", *beam])
    assert (tmp_path / "top.csv").read_text() == "user,rank,item,score\nbo,1,'=cmd,9\nbo,2,-5,8\n7,1,'=cmd,9\n"


def test_recommend_defaults_to_every_user(run):
    assert recommend(run, k=1).to_numpy().tolist() == [[user, 1, "=cmd", 9] for user in USERS]


def test_a_late_fault_leaves_the_earlier_output(run, tmp_path):
    (tmp_path / "scores.csv").write_text("earlier")
    (tmp_path / "pairs2.csv").write_text("user,item\nann,\n")
    with pytest.raises(KithError, match=r"pairs2\.csv, line 2: the item is empty"):
        predict(run, "pairs*.csv", "scores.csv")
    assert (tmp_path / "scores.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pairs.csv", "pairs2.csv", "scores.csv"]


@pytest.mark.usefixtures("store")
@pytest.mark.parametrize("folder", ["bucket://b/out", "cluster://b/out"])
def test_output_goes_to_an_address_whole_or_not_at_all(run, tmp_path, folder):
    output = f"{folder}/scores.csv.gz"
    predict(run, "pairs.csv", output)
    (tmp_path / "pairs2.csv").write_text("user,item\nann,\n")
    with pytest.raises(KithError, match="the item is empty"):
        predict(run, "pairs*.csv", output)
    with pytest.raises(KithError, match="is also an input"):
        predict(run, output, output)
    with pytest.raises(KithError, match="is not a file"):
        predict(run, "pairs.csv", f"{folder}/")
    assert storage.names(folder) == ["scores.csv.gz"]
    assert gzip.decompress(storage.read_bytes(output)).decode() == SCORED
    assert not list(tmp_path.glob("*:"))


def test_refusals(run, tmp_path):
    (tmp_path / "link.csv").symlink_to("pairs.csv")
    for output in ("pairs.csv", "link.csv"):
        with pytest.raises(KithError, match="is also an input"):
            predict(run, "pair*.csv", output)
    with pytest.raises(KithError, match="is not a file"):
        predict(run, "pairs.csv", tmp_path)
    with pytest.raises(KithError, match="holds no export"):
        predict(tmp_path, "pairs.csv")
    with pytest.raises(KithError, match="--run must be a local path"):
        recommend("gs://bucket/run")
    with pytest.raises(KithError, match="an address must start with"):
        predict(run, "pairs.csv", "nowhere://bucket/scores.csv")
    with pytest.raises(KithError, match="--usres"):
        pipeline.recommend.main(["--run", str(run), "--output", "top.csv", "--usres", "pairs.csv"])
    for k in (0, MAX_K + 1):
        with pytest.raises(KithError, match=f"--k is {k}"):
            recommend(run, k=k)


def test_requests_take_conditions_and_a_refused_one_is_named(shop_run):
    shelf, table = {"user": "1", "where": ["category=b", "in_stock=true"], "k": 5}, small.item_table().set_index("item")
    lists = recommend(shop_run, requests=[{"where": ["category=unheard of"]}, shelf])
    assert lists["request"].tolist() == [2] * 5
    assert table.loc[lists["item"]].eval("category == 'b' and in_stock").all()
    with pytest.raises(KithError, match=r"2: .*unknown column 'colour'"):
        recommend(shop_run, requests=[shelf, {"where": ["colour=red"]}])
