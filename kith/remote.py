"""Answers from a server that speaks TF Serving's REST protocol."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import urllib3

from kith.errors import BadRequest, KithError, ServerError
from kith.model import EXPLAINING, Row

EXPLAIN_SUFFIX = "-explain"
KEPT_CONNECTIONS = 16
SERVER_URL = re.compile(r"https?://[^\s/?#@]+(/[^\s?#]*)?", re.IGNORECASE)


class RemoteSource:
    """Every request has all of the signature's inputs, as TF Serving needs."""

    metadata: Mapping[str, Any] | None = None

    def __init__(self, url: str, name: str, token: str | None, timeout: float) -> None:
        # Neither message repeats the value, which may hold a secret.
        if not SERVER_URL.fullmatch(url):
            raise KithError("the server's URL must look like http://localhost:8501, with no password or query")
        if token is not None and not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise KithError("the token must be printable ASCII without spaces, and not empty")
        self._models, self._name = f"{url.rstrip('/')}/v1/models", name
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        # With `retries=False` no redirect is followed, so the token goes to this server alone.
        self._pool = urllib3.PoolManager(headers=headers, maxsize=KEPT_CONNECTIONS, timeout=timeout, retries=False)

    def answer(self, signature: str, inputs: Row) -> Row:
        name = self._name.removesuffix(EXPLAIN_SUFFIX) + EXPLAIN_SUFFIX if signature in EXPLAINING else self._name
        url = f"{self._models}/{quote(name, safe='')}:predict"
        body = json.dumps({"signature_name": signature, "instances": [inputs]})
        try:
            response = self._post(url, body)
        except urllib3.exceptions.HTTPError as error:
            raise ServerError(f"no answer from {url}: {error}") from error
        try:
            reply = response.json()
            if response.status == 200:
                return dict(reply["predictions"][0])
            cause = str(reply["error"])
        except ValueError, LookupError, TypeError:  # a proxy's page, or another kind of server
            raise ServerError(
                f"{url} answered {response.status} {response.reason}, and not in TF Serving's protocol", response.status
            ) from None
        if response.status == 400:
            raise BadRequest(cause.removeprefix("request 1: "))
        raise ServerError(f"{url} answered {response.status}: {cause}", response.status)

    def _post(self, url: str, body: str) -> urllib3.BaseHTTPResponse:
        try:
            return self._pool.request("POST", url, body=body)
        except urllib3.exceptions.ProtocolError:  # the server closed an idle connection just as we used it
            return self._pool.request("POST", url, body=body)
