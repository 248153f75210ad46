"""The served models by name, and the one path from a request to an answer. Refusals are `HTTPException`s."""

import reprlib
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from kith.errors import BadRequest
from kith.feed import Arrays
from serving.hosting.calls import Call, checked_call
from serving.hosting.monitor import Exchange, Monitor
from serving.hosting.tokens import Tokens
from serving.hosting.versions import Servable, Version


class Host:
    def __init__(self, servables: dict[str, Servable], tokens: Tokens, access_log: str | Path | None) -> None:
        self.servables, self.tokens, self.monitor = servables, tokens, Monitor(servables, access_log)

    def version(self, exchange: Exchange, name: str, number: str | None, labelled: bool) -> Version:
        version = self._servable(exchange, name, labelled).current
        if version is None:
            raise HTTPException(404, f"no version of {name} is loaded")
        if number not in (None, str(version.number)):
            raise HTTPException(404, f"that version is not loaded; version {version.number} is")
        exchange.version = version.number
        return version

    def status(self, exchange: Exchange, name: str, number: str | None, labelled: bool) -> dict[str, Any]:
        """A `GetModelStatusResponse`, as JSON has it."""
        states = self._servable(exchange, name, labelled).status()
        if not (found := [entry for entry in states if number in (None, entry["version"])]):
            raise HTTPException(404, f"found no such version of {name}")
        return {"model_version_status": found}

    async def predict(self, exchange: Exchange, version: Version, body: dict[str, Any]) -> tuple[Call, Arrays]:
        """`body` is that of a REST request."""
        name = body.get("signature_name") or "serving_default"
        exchange.signature = name if isinstance(name, str) and name in version.signatures else ""
        try:
            call = checked_call(body, version.signatures, version.metadata)
            exchange.rows = call.rows
            version.asked.add(call.signature.name)
            outputs = await version.batchers[call.signature.name].submit(call)
        except BadRequest as error:
            raise HTTPException(400, str(error)) from None
        self.monitor.answered(exchange.model, version, call, outputs)
        return call, outputs

    def _servable(self, exchange: Exchange, name: str, labelled: bool) -> Servable:
        if name not in self.servables:
            known = ", ".join(self.servables)
            raise HTTPException(404, f"model {reprlib.repr(name)} not found; this server has {known}")
        exchange.model = name
        if labelled:
            raise HTTPException(400, "unrecognized version label: this server has no labels; name a version or neither")
        return self.servables[name]
