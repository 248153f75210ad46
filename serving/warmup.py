"""The requests that a server runs on a new version before it takes traffic, as TF Serving reads them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from models.backend import tf

# isort: split
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

WARMUP = Path("assets.extra", "tf_serving_warmup_requests")


def write_warmup(path: Path, name: str, requests: dict[str, dict[str, np.ndarray]]) -> None:
    """Write one request a signature into the SavedModel folder `path`. Arrays have the signature's own dtypes."""
    (path / WARMUP).parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path / WARMUP)) as writer:
        for signature, inputs in requests.items():
            log = PredictionLog()
            request = log.predict_log.request
            request.model_spec.name = name
            request.model_spec.signature_name = signature
            for key, value in inputs.items():
                request.inputs[key].CopyFrom(tf.make_tensor_proto(value))
            writer.write(log.SerializeToString(deterministic=True))


def read_warmup(path: Path) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    """The signature and inputs of each request in the SavedModel folder `path`."""
    if not (path / WARMUP).exists():
        return
    for record in tf.compat.v1.io.tf_record_iterator(str(path / WARMUP)):
        request = PredictionLog.FromString(record).predict_log.request
        yield request.model_spec.signature_name, {key: tf.make_ndarray(value) for key, value in request.inputs.items()}
