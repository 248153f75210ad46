"""gRPC, through the stubs of `tensorflow-serving-api`."""

import socket

import grpc
import numpy as np
import pytest

from features.core.errors import KithError
from models.backend import tf
from serving.hosting.tokens import Tokens
from serving.rpc import RpcServer
from tests.serving.toy import make_run, publish, served

# isort: split
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

TOKEN = "a-token-that-is-long-enough"
CALL = {"metadata": [("authorization", f"Bearer {TOKEN}")], "timeout": 120, "wait_for_ready": True}
PAIR = {"user": ["ann"], "item": ["a"]}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    run = make_run(tmp_path_factory.mktemp("run"), feed=True)
    (publish(run / "export/2") / "saved_model.pb").write_bytes(b"broken")
    with served(run, grpc=True, tokens=Tokens([TOKEN])) as client:
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield client


@pytest.fixture(scope="module")
def channel(client):
    with grpc.insecure_channel(f"127.0.0.1:{client.grpc_port}", [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def predict(channel, inputs, output_filter=(), **spec):
    request = PredictRequest(model_spec={"name": "danser"} | spec, output_filter=output_filter)
    for name, value in inputs.items():
        request.inputs[name].CopyFrom(value if hasattr(value, "tensor_shape") else tf.make_tensor_proto(value))
    return PredictionServiceStub(channel).Predict(request, **CALL)


@pytest.mark.parametrize(
    ("signature", "inputs"),
    [
        ("", {"user": ["ann", "é"], "item": ["a", "bb"]}),
        ("recommend", {"user": ["ann", "7"], "k": [2, 3], "exclude": [["a"], [""]]}),
        ("feed", {"user": ["ann", ""], "history": [["a", ""], ["b", "a"]], "times": np.array([[5.0, -1], [6, 7]])}),
    ],
)
def test_predict_answers_as_rest_does(client, channel, signature, inputs):
    response = predict(channel, inputs, signature_name=signature, version={"value": 1})
    body = {"signature_name": signature, "inputs": {name: np.asarray(value).tolist() for name, value in inputs.items()}}
    expected = client.post("/v1/models/danser:predict", json=body).json()["outputs"]
    assert response.outputs.keys() == expected.keys()
    for name, tensor in response.outputs.items():
        found = tf.make_ndarray(tensor)
        np.testing.assert_array_equal(
            found, np.char.encode(expected[name]) if found.dtype == object else np.array(expected[name], found.dtype)
        )
    assert (response.model_spec.version.value, response.model_spec.signature_name) == (
        1,
        signature or "serving_default",
    )
    assert 'protocol="grpc"' in client.get("/metrics").text


def test_outputs_are_in_their_typed_fields_and_can_be_filtered(channel):
    outputs = predict(channel, PAIR, output_filter=["score"]).outputs
    assert (list(outputs), outputs["score"].float_val) == (["score"], [2])


def test_status_and_metadata(channel):
    states = ModelServiceStub(channel).GetModelStatus(GetModelStatusRequest(model_spec={"name": "danser"}), **CALL)
    found = [(each.version, each.state) for each in states.model_version_status]
    assert found == [(2, ModelVersionStatus.END), (1, ModelVersionStatus.AVAILABLE)]
    request = GetModelMetadataRequest(model_spec={"name": "danser"}, metadata_field=["signature_def"])
    signatures = SignatureDefMap()
    assert PredictionServiceStub(channel).GetModelMetadata(request, **CALL).metadata["signature_def"].Unpack(signatures)
    assert set(signatures.signature_def["recommend"].inputs) == {"user", "k", "exclude"}


def tensor(shape, dtype=tf.string, **values):
    return type(tf.make_tensor_proto(0))(
        dtype=dtype.as_datatype_enum, tensor_shape={"dim": [{"size": n} for n in shape]}, **values
    )


@pytest.mark.parametrize(
    ("inputs", "options", "code", "message"),
    [
        (PAIR, {"name": "other"}, "NOT_FOUND", "not found"),
        (PAIR, {"version": {"value": 2}}, "NOT_FOUND", "not loaded"),
        (PAIR, {"version_label": "stable"}, "INVALID_ARGUMENT", "label"),
        (PAIR, {"signature_name": "other"}, "INVALID_ARGUMENT", "not found"),
        (PAIR, {"output_filter": ["other"]}, "INVALID_ARGUMENT", "no output"),
        ({}, {}, "INVALID_ARGUMENT", "exactly the keys"),
        (PAIR | {"user": [7]}, {}, "INVALID_ARGUMENT", "must be strings"),
        (PAIR | {"user": "ann"}, {}, "INVALID_ARGUMENT", "one entry a row"),
        (PAIR | {"user": ["refused"]}, {}, "INVALID_ARGUMENT", "no such luck"),
        (PAIR | {"user": tensor([10**12], string_val=[b"a"])}, {}, "INVALID_ARGUMENT", "entries in all"),
        (PAIR | {"user": tensor([10**12, 0])}, {}, "INVALID_ARGUMENT", "entries in all"),
        (PAIR | {"user": tensor([1], string_val=[b"a", b"b"])}, {}, "INVALID_ARGUMENT", "not a valid tensor"),
        (PAIR | {"user": ["nan"]}, {}, "INTERNAL", "not a finite number"),
    ],
)
def test_refusals_have_tf_servings_codes(channel, inputs, options, code, message):
    with pytest.raises(grpc.RpcError) as refused:
        predict(channel, inputs, **options)
    assert refused.value.code().name == code
    assert message in refused.value.details()


def test_every_method_needs_the_token(channel):
    stub = PredictionServiceStub(channel)
    calls = (stub.Predict, PredictRequest), (stub.GetModelMetadata, GetModelMetadataRequest)
    for method, request in (*calls, (ModelServiceStub(channel).GetModelStatus, GetModelStatusRequest)):
        for metadata in ([], [("authorization", "Bearer wrong")]):
            with pytest.raises(grpc.RpcError) as refused:
                method(request(model_spec={"name": "danser"}), **CALL | {"metadata": metadata})
            assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_a_port_that_is_taken_is_refused():
    with (
        socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken,
        pytest.raises(KithError, match="--grpc-port"),
    ):
        RpcServer(None, "127.0.0.1", taken.getsockname()[1])
