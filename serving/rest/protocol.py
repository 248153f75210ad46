"""TF Serving's JSON: reading a body, and writing arrays into the reply."""

import asyncio
import base64
import gzip
import io
import reprlib
import zlib
from typing import Any

import orjson
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from kith.feed import Arrays
from serving.hosting import limits
from serving.hosting.calls import Call


def reply(value: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY), status, media_type="application/json")


def refusal(error: HTTPException) -> Response:
    response = reply({"error": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response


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
    except TimeoutError, ClientDisconnect:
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


def encode(call: Call, outputs: Arrays) -> Response:
    columns = {key: _texts(value.tolist()) if value.dtype == object else value for key, value in outputs.items()}
    if not call.by_row:
        return reply({"outputs": columns})
    return reply({"predictions": [{key: column[row] for key, column in columns.items()} for row in range(call.rows)]})


def _texts(value: list[Any] | bytes) -> Any:
    if isinstance(value, list):
        return [_texts(entry) for entry in value]
    try:
        return value.decode()
    except UnicodeDecodeError:  # `rank` returns the caller's own ids, which may have come as bytes
        return {"b64": base64.b64encode(value).decode()}
