"""What every HTTP request passes first: the check of its Host header and of its token."""

import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serving.hosting.host import Host
from serving.hosting.monitor import Exchange
from serving.page.routes import FILES
from serving.rest.protocol import refusal
from serving.rest.routes import PROBES

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Guard:
    """Adds `HEADERS`, and reports each request to the monitor.

    The probes need no token and no Host header, and the page's own files, which hold no data, need no token.

    Args:
        names: The Host headers to answer to; None allows any. Without that check, a site could point its own name at
            127.0.0.1 and read our answers through a visitor's browser.
    """

    def __init__(self, app: ASGIApp, host: Host, names: Collection[str] | None) -> None:
        self._app, self._host = app, host
        self._names = None if names is None else {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        app, exchange = self._app, Exchange("rest", (scope.get("client") or [""])[0])

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                exchange.status, message["headers"] = message["status"], [*message["headers"], *HEADERS]
            await send(message)

        try:
            self._check(scope["path"], Headers(scope=scope))
        except HTTPException as error:
            app = refusal(error)
        try:
            scope["exchange"] = exchange
            return await app(scope, receive, send_with_headers)
        finally:
            routed = scope["endpoint"].__name__ if "endpoint" in scope else ""
            exchange.route = "predict" if scope["path"].endswith(":predict") else routed
            self._host.monitor.finished(exchange)

    def _check(self, path: str, headers: Headers) -> None:
        """Starlette's own Host check answers in plain text, where clients of this protocol expect JSON."""
        if path in PROBES:
            return
        if (
            self._names is not None
            and re.sub(r":\d+$", "", headers.get("host", "")).strip("[]").lower() not in self._names
        ):
            raise HTTPException(403, "this server does not answer to that Host header; see --allow-host")
        if path not in FILES:
            self._host.tokens.check(headers.get("authorization", ""))
