"""TF Serving's gRPC methods: `Predict`, `GetModelMetadata` and `GetModelStatus`."""

import asyncio
import logging
import math
import reprlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import numpy as np
from google.protobuf.json_format import ParseDict
from starlette.exceptions import HTTPException

from features.core.errors import KithError
from models.backend import tf
from serving.hosting import limits
from serving.hosting.host import Host
from serving.hosting.monitor import Exchange

# isort: split
from tensorflow_serving.apis import get_model_metadata_pb2 as metadata_pb2
from tensorflow_serving.apis import get_model_status_pb2 as status_pb2
from tensorflow_serving.apis import predict_pb2

THREADS = 32  # each waits for one call, so this many can share a batch
GRACE_SECONDS = 10
CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    404: grpc.StatusCode.NOT_FOUND,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
}
OUTPUT_FIELDS = {"O": (tf.string, "string_val"), "f": (tf.float32, "float_val"), "b": (tf.bool, "bool_val")}


class RpcServer:
    """It takes its port at once, and answers between `start` and `stop`."""

    def __init__(self, host: Host, address: str, port: int) -> None:
        self._host = host
        # By default a second server could take the same port, and get half of the calls.
        options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", limits.MAX_BODY_BYTES)]
        threads = ThreadPoolExecutor(THREADS)
        self._server = grpc.server(threads, options=options, maximum_concurrent_rpcs=limits.MAX_WAITING)
        services = {
            "PredictionService": {
                "Predict": self._method("predict", self._predict, predict_pb2.PredictRequest),
                "GetModelMetadata": self._method("metadata", self._metadata, metadata_pb2.GetModelMetadataRequest),
            },
            "ModelService": {"GetModelStatus": self._method("status", self._status, status_pb2.GetModelStatusRequest)},
        }
        self._server.add_generic_rpc_handlers(
            [
                grpc.method_handlers_generic_handler(f"tensorflow.serving.{name}", each)
                for name, each in services.items()
            ]
        )
        try:
            self.port = self._server.add_insecure_port(f"[{address}]:{port}" if ":" in address else f"{address}:{port}")
        except RuntimeError:
            raise KithError(f"cannot listen on {address} port {port}; choose another --grpc-port") from None

    def start(self) -> None:
        """Call it on the event loop that REST runs on, whose queues the calls join."""
        self._loop = asyncio.get_running_loop()
        self._server.start()

    async def stop(self) -> None:
        await asyncio.to_thread(self._server.stop(GRACE_SECONDS).wait)

    def _method(self, route: str, answer: Callable[[Exchange, Any], Any], request_type: Any) -> grpc.RpcMethodHandler:
        def handle(request: Any, context: grpc.ServicerContext) -> Any:
            exchange = Exchange("grpc", context.peer().partition(":")[2].rpartition(":")[0], route)
            try:
                self._host.tokens.check(dict(context.invocation_metadata()).get("authorization", ""))
                response, exchange.status = answer(exchange, request), 200
                return response
            except HTTPException as error:
                exchange.status, cause = error.status_code, error.detail
            except Exception:
                logging.getLogger(__name__).exception("a gRPC call failed")
                cause = "the server failed; its log has the cause"
            finally:
                self._host.monitor.finished(exchange)
            return context.abort(CODES[exchange.status], cause)

        return grpc.unary_unary_rpc_method_handler(handle, request_type.FromString, lambda out: out.SerializeToString())

    def _predict(self, exchange: Exchange, request: Any) -> Any:
        version = self._host.version(exchange, *_selected(request.model_spec))
        body = {"signature_name": request.model_spec.signature_name, "inputs": _columns(request.inputs)}
        call, outputs = asyncio.run_coroutine_threadsafe(
            self._host.predict(exchange, version, body), self._loop
        ).result()
        spec = {"name": exchange.model, "version": {"value": version.number}, "signature_name": call.signature.name}
        response = predict_pb2.PredictResponse(model_spec=spec)
        for name in dict.fromkeys(request.output_filter) or outputs:
            if name not in outputs:
                raise HTTPException(400, f"there is no output {reprlib.repr(name)}; there are {', '.join(outputs)}")
            _fill(response.outputs[name], outputs[name])
        return response

    def _metadata(self, exchange: Exchange, request: Any) -> Any:
        version = self._host.version(exchange, *_selected(request.model_spec))
        if set(request.metadata_field) != {"signature_def"}:
            raise HTTPException(400, "metadata_field must be signature_def")
        spec = {"name": exchange.model, "version": {"value": version.number}}
        response = metadata_pb2.GetModelMetadataResponse(model_spec=spec)
        definitions = {name: signature.definition for name, signature in version.signatures.items()}
        response.metadata["signature_def"].Pack(metadata_pb2.SignatureDefMap(signature_def=definitions))
        return response

    def _status(self, exchange: Exchange, request: Any) -> Any:
        return ParseDict(
            self._host.status(exchange, *_selected(request.model_spec)), status_pb2.GetModelStatusResponse()
        )


def _selected(spec: Any) -> tuple[str, str | None, bool]:
    return spec.name, str(spec.version.value) if spec.HasField("version") else None, spec.HasField("version_label")


def _columns(inputs: Any) -> dict[str, Any]:
    """A tensor may state a shape and repeat one value to fill it, so its size is checked before it is built."""
    shapes = [[max(abs(axis.size), 1) for axis in tensor.tensor_shape.dim] for tensor in inputs.values()]
    if any(len(shape) > 2 for shape in shapes) or sum(map(math.prod, shapes)) > limits.MAX_CELLS:
        raise HTTPException(400, f"the inputs may have two dimensions, and {limits.MAX_CELLS:,} entries in all")
    columns = {}
    for name, tensor in inputs.items():
        try:
            columns[name] = tf.make_ndarray(tensor).tolist()
        except (TypeError, ValueError, KeyError) as error:
            raise HTTPException(400, f"the input {reprlib.repr(name)} is not a valid tensor: {error}") from None
    return columns


def _fill(tensor: Any, values: np.ndarray) -> None:
    """As TF Serving does, and not in `tensor_content`: its clients read fields such as `float_val`."""
    dtype, field = OUTPUT_FIELDS[values.dtype.kind]
    tensor.dtype = dtype.as_datatype_enum
    for size in values.shape:
        tensor.tensor_shape.dim.add(size=size)
    getattr(tensor, field).extend(values.ravel().tolist())
