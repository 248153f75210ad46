import numpy as np
import pytest

from features.core.errors import KithError, PublishRefused
from serving.loading import METADATA, Export, versions
from serving.warmup import WARMUP, PredictionLog, read_warmup, tf, write_warmup
from tests.serving.toy import publish


def test_versions_are_integer_folders_in_numeric_order(tmp_path):
    for name in ("10", "9", ".partial-1-11", "12.old", "1²"):
        (tmp_path / name).mkdir()
    (tmp_path / "13").touch()
    assert versions(tmp_path) == [9, 10]


def test_the_newest_export_answers_for_any_kind_of_text(tmp_path):
    publish(tmp_path / "9")
    publish(tmp_path / "10", offset=10.0)
    export = Export.newest(tmp_path)
    for items in (["a", "éé"], [b"a", "éé".encode()], np.array(["a", "éé"]), np.array(["a", "", "éé"], object)[::2]):
        assert export("serving_default", user=["ann", "x"], item=items)["score"].tolist() == [11, 14]
    assert export("recommend", user=["ann"], k=np.array([2]), exclude=[[]])["items"].tolist() == [[b"a", b"b"]]
    with pytest.raises(TypeError, match="takes"):
        export("serving_default", user=["ann"])


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (METADATA, "{", "damaged"),
        (METADATA, "[]", "damaged"),
        (METADATA, '{"format": 99}', "upgrade Kith"),
        ("saved_model.pb", "junk", "damaged"),
        ("saved_model.pb", "", "damaged"),
        ("variables/variables.data-00000-of-00001", "", "damaged"),
    ],
)
def test_a_damaged_export_is_one_clear_message(tmp_path, file, content, message):
    (publish(tmp_path / "1") / file).write_text(content)
    with pytest.raises(KithError, match=message):
        Export.newest(tmp_path)


def test_no_export_is_one_clear_message(tmp_path):
    with pytest.raises(KithError, match="holds no export"):
        Export.newest(tmp_path / "missing")


def test_warmup_requests_are_prediction_logs(tmp_path):
    inputs = {"user": np.array(["é"]), "k": np.array([3], np.int32), "exclude": np.empty((1, 0), object)}
    write_warmup(tmp_path, "danser", {"recommend": inputs})
    (record,) = tf.data.TFRecordDataset(str(tmp_path / WARMUP)).as_numpy_iterator()
    request = PredictionLog.FromString(record).predict_log.request
    assert (request.model_spec.name, request.model_spec.signature_name) == ("danser", "recommend")
    assert {key: value.dtype for key, value in request.inputs.items()} == {
        "user": tf.string,
        "k": tf.int32,
        "exclude": tf.string,
    }
    ((signature, read),) = read_warmup(tmp_path)
    assert signature == "recommend"
    assert {key: value.tolist() for key, value in read.items()} == {"user": ["é".encode()], "k": [3], "exclude": [[]]}


def test_warmup_requests_keep_float64_and_bool_inputs(tmp_path):
    inputs = {"times": np.array([[1.7e9 + 0.25]]), "none": np.empty((1, 0)), "repeats": np.array([True])}
    write_warmup(tmp_path, "danser", {"feed": inputs})
    ((_, read),) = read_warmup(tmp_path)
    for name, value in inputs.items():
        np.testing.assert_array_equal(read[name], value, strict=True)


def test_an_export_that_answers_nan_is_not_published(tmp_path, check_export):
    with pytest.raises(PublishRefused, match="not finite"):
        check_export(publish(tmp_path / "1", offset=float("nan")))
