"""A server of the benchmark's own on loopback, and TF Serving's stock gRPC client for it."""

import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import grpc

from features.core.errors import KithError
from models.backend import tf

# isort: split
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub


class Server(NamedTuple):
    pid: int
    url: str
    name: str
    grpc_port: int


@contextmanager
def running_server(options: Sequence[object], environment: Mapping[str, str] | None = None) -> Iterator[Server]:
    arguments = [sys.executable, "-m", "serving", *map(str, options), "--port", "0", "--grpc-port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=environment) as process:
        lines, line = process.stderr or (), ""
        draining = threading.Thread(target=list, args=(lines,))  # a full pipe would stop the server
        try:
            for line in lines:
                if line.startswith("serving "):
                    url, _, name = line.split()[1].partition("/v1/models/")
                elif line.startswith("gRPC is on port"):
                    break
            else:
                raise KithError(f"the server did not start: {line.strip()}")
            draining.start()
            yield Server(process.pid, url, name, int(line.split()[-1]))
        finally:
            process.terminate()
            if draining.is_alive():
                draining.join()


class GrpcClient:
    def __init__(self, server: Server, token: str | None = None) -> None:
        channel = grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}", [("grpc.enable_http_proxy", 0)])
        self._name = server.name
        self._predictions = PredictionServiceStub(channel)
        self._models = ModelServiceStub(channel)
        self._options = {
            "metadata": [("authorization", f"Bearer {token}")] if token else [],
            "timeout": 60,
            "wait_for_ready": True,
        }

    def request(self, signature: str, row: Mapping[str, Any], suffix: str = "") -> Any:
        inputs = {
            name: tf.make_tensor_proto([value or [""] if isinstance(value, list) else value])
            for name, value in row.items()
        }
        return PredictRequest(model_spec={"name": self._name + suffix, "signature_name": signature}, inputs=inputs)

    def send(self, request: Any) -> Any:
        return self._predictions.Predict(request, **self._options)

    def predict(self, signature: str, row: Mapping[str, Any]) -> Any:
        return self.send(self.request(signature, row))

    def states(self) -> dict[int, str]:
        found = self._models.GetModelStatus(GetModelStatusRequest(model_spec={"name": self._name}), **self._options)
        return {each.version: ModelVersionStatus.State.Name(each.state) for each in found.model_version_status}
