"""TF Serving's JSON: a predict body into arrays, and arrays into the reply."""

import asyncio
import base64
import gzip
import io
import reprlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson
from google.protobuf.json_format import MessageToDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from features.core.limits import MAX_LIST
from kith import requests
from kith.feed import Arrays
from kith.requests import FEED_SIGNATURES, FeedChecker, FeedRequest, checked_id, checked_k
from serving.rest import limits


class Signature:
    """One signature's layout, read out of its proto once. Inputs are the feed's, or ids, lists of ids and `k`."""

    def __init__(self, name: str, spec: Any) -> None:
        self.name = name
        self.definition = MessageToDict(
            spec, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
        )
        self.takes_list = {key: len(tensor.tensor_shape.dim) > 1 for key, tensor in sorted(spec.inputs.items())}
        self.gives_lists = any(len(tensor.tensor_shape.dim) != 1 for tensor in spec.outputs.values())
        self.max_rows = limits.MAX_LIST_ROWS if self.gives_lists else limits.MAX_PAIRS


@dataclass(slots=True)
class Call:
    """A checked predict request. One for `feed` or `reasons` has `requests`, not yet padded, in place of `inputs`."""

    signature: Signature
    rows: int
    widths: tuple[int, ...]  # of each padded list, and the largest k: all that decides the shape of the answer
    by_row: bool
    inputs: Arrays = field(default_factory=dict)
    requests: list[FeedRequest] = field(default_factory=list)


def reply(value: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY), status, media_type="application/json")


async def read_json(request: Request) -> dict[str, Any]:
    too_large = f"the body is larger than the limit of {limits.MAX_BODY_BYTES:,} bytes"
    if int(request.headers.get("content-length", 0)) > limits.MAX_BODY_BYTES:
        raise HTTPException(413, too_large)
    body = bytearray()
    try:
        async with asyncio.timeout(limits.MAX_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limits.MAX_BODY_BYTES:
                    raise HTTPException(413, too_large)
        value = orjson.loads(_inflated(body, request.headers.get("content-encoding", "")))
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"the body did not arrive within {limits.MAX_BODY_SECONDS} seconds") from None
    except orjson.JSONDecodeError as error:
        raise HTTPException(400, f"the body is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise HTTPException(400, "the body must be a JSON object")
    return value


def _inflated(body: bytearray, encoding: str) -> bytes | bytearray:
    encoding = encoding.lower()
    if encoding in ("", "identity"):
        return body
    if encoding not in ("gzip", "x-gzip"):
        raise HTTPException(415, f"Content-Encoding {reprlib.repr(encoding)} is not supported; use gzip or none")
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limits.MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise HTTPException(400, f"the body is not valid gzip: {error}") from None
    if len(inflated) > limits.MAX_BODY_BYTES:
        raise HTTPException(413, f"the body inflates to more than the limit of {limits.MAX_BODY_BYTES:,} bytes")
    return inflated


def decode(body: dict[str, Any], signatures: dict[str, Signature], metadata: Mapping[str, Any]) -> Call:
    """Raises `HTTPException` or `BadRequest` for a body that is refused."""
    name = body.get("signature_name", "")
    checker = FeedChecker(metadata, numbers=False) if name in FEED_SIGNATURES else None
    signature = signatures.get(name or "serving_default") if isinstance(name, str) else None
    if signature is None:
        raise HTTPException(400, f"signature {reprlib.repr(name)} not found; there are {', '.join(sorted(signatures))}")
    by_row = "instances" in body
    if by_row == ("inputs" in body):
        raise HTTPException(400, "the body must have exactly one of 'instances' and 'inputs'")
    return _decode_feed(body, signature, by_row, checker) if checker else _decode_padded(body, signature, by_row)


def _decode_feed(body: dict[str, Any], signature: Signature, by_row: bool, checker: FeedChecker) -> Call:
    if by_row:
        rows = _rows("'instances'", body["instances"], signature)
    else:
        columns = body["inputs"]
        if isinstance(columns, dict):  # too many rows are refused before any is built
            for key in sorted(columns.keys() & signature.takes_list.keys()):
                _rows(f"input '{key}'", columns[key], signature)
        rows = requests.by_row(columns)
    checked = checker.rows(rows)
    largest_k = max(request.k for request in checked)
    _check_work(len(checked) * largest_k + sum(request.size for request in checked), "rows × k + the lists' entries")
    return Call(signature, len(checked), (largest_k,), by_row, requests=checked)


def _decode_padded(body: dict[str, Any], signature: Signature, by_row: bool) -> Call:
    if by_row:
        instances = _rows("'instances'", body["instances"], signature)
        for instance in instances:
            _check_keys("each instance", instance, signature)
        columns = {key: [instance[key] for instance in instances] for key in signature.takes_list}
    else:
        _check_keys("'inputs'", body["inputs"], signature)
        columns = {key: _rows(f"input '{key}'", body["inputs"][key], signature) for key in signature.takes_list}
    rows, *other_lengths = {len(column) for column in columns.values()}
    if other_lengths:
        raise HTTPException(400, "every input must have the same number of rows")

    widths = [_list_width(key, column) for key, column in columns.items() if signature.takes_list[key]]
    if "k" in columns:
        widths.append(max(map(checked_k, columns["k"])))
    _check_work(rows * sum(widths), "rows × (k + list widths)")

    call = Call(signature, rows, tuple(widths), by_row)
    for key, column in columns.items():
        if key == "k":
            call.inputs[key] = np.array(column, np.int32)
        elif signature.takes_list[key]:
            call.inputs[key] = np.array([[checked_id(key, value) for value in row] for row in column], object)
        else:
            call.inputs[key] = np.array([checked_id(key, value) for value in column], object)
    return call


def encode(call: Call, outputs: Arrays) -> Response:
    columns = {key: _texts(value.tolist()) if value.dtype == object else value for key, value in outputs.items()}
    if not call.by_row:
        return reply({"outputs": columns})
    return reply({"predictions": [{key: column[row] for key, column in columns.items()} for row in range(call.rows)]})


def _rows(what: str, value: Any, signature: Signature) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise HTTPException(400, f"{what} must be a list with one entry a row, and at least one row")
    if len(value) > signature.max_rows:
        raise HTTPException(
            400, f"{len(value):,} rows is over the limit of {signature.max_rows:,} for {signature.name}"
        )
    return value


def _check_keys(what: str, value: Any, signature: Signature) -> None:
    if not isinstance(value, dict) or value.keys() != signature.takes_list.keys():
        expected = ", ".join(signature.takes_list)
        raise HTTPException(
            400, f"{what} must be an object with exactly the keys {expected}; got {reprlib.repr(value)}"
        )


def _list_width(key: str, column: list[Any]) -> int:
    if not all(isinstance(row, list) for row in column):
        raise HTTPException(400, f"'{key}' must be a list of ids in each row")
    width, *others = {len(row) for row in column}
    if others:
        raise HTTPException(400, f"""'{key}' must be equally long in every row; pad the shorter lists with \"\"""")
    if width > MAX_LIST:
        raise HTTPException(400, f"'{key}' has {width:,} ids, over the limit of {MAX_LIST:,}")
    return width


def _check_work(work: int, formula: str) -> None:
    if work > limits.MAX_WORK:
        raise HTTPException(400, f"{formula} is {work:,}, over the limit of {limits.MAX_WORK:,}")


def _texts(value: list[Any] | bytes) -> Any:
    if isinstance(value, list):
        return [_texts(entry) for entry in value]
    try:
        return value.decode()
    except UnicodeDecodeError:  # `rank` returns the caller's own ids, which may have come as bytes
        return {"b64": base64.b64encode(value).decode()}
