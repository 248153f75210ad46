"""Putting the server together and running it."""

import gc
import ipaddress
import re
import socket
import threading
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response

from features import storage
from features.core.command import say
from features.core.errors import KithError
from serving.hosting.host import Host
from serving.hosting.tokens import HOW_TO_MAKE, VARIABLE, Tokens
from serving.hosting.versions import Servable
from serving.page.routes import page_routes
from serving.rest.connections import TimedConnection
from serving.rest.guard import LOOPBACK_NAMES, Guard
from serving.rest.protocol import refusal
from serving.rest.routes import model_routes, operator_routes
from serving.rpc import RpcServer

REST_PORT, GRPC_PORT = 8501, 8500
POLL_SECONDS = 0.25
EXAMPLE = '{"instances": [{"user": "1", "item": "100"}]}'


def serve(
    run: str | Path | None = None,
    *,
    base: str | Path | None = None,
    name: str | None = None,
    host: str = "127.0.0.1",
    port: int = REST_PORT,
    explain: bool | None = None,
    allow_host: Sequence[str] = (),
    grpc_port: int | Literal[False] | None = None,
    token_file: str | Path | None = None,
    behind_gateway: bool = False,
    access_log: str | Path | None = None,
) -> None:
    """Serve the newest export over TF Serving's REST and gRPC until interrupted, picking up new versions.

    Args:
        run: The folder that `train` wrote.
        base: A model base path to watch instead of `run/export`.
        name: The name in the URL; by default the model's own.
        host: The address to listen on.
        port: The port; 0 picks a free one.
        explain: Whether to serve `<name>-explain` and the page. They show people's histories and friends,
            so by default they are on only when `host` is a loopback address.
        allow_host: Host headers to answer to, besides the loopback names. On another address than
            loopback, and with none named, any is accepted.
        grpc_port: The port for gRPC; 0 picks a free one, and False turns it off. By default it is 8500 if `port` is
            8501 and 8500 is free, and otherwise off.
        token_file: Bearer tokens, one a line; by default the one in `KITH_TOKEN`. Callers must send one, if any is set.
        behind_gateway: Start without a token on another address than loopback, because a gateway checks the callers.
        access_log: A file that gets a line of JSON for each request, or "-" for standard output.
    """
    run = None if run is None else storage.local(run, "--run")
    if base is None:
        if run is None:
            raise KithError("name what to serve with --run DIR or --base BASE")
        base = Path(run, "export")
    base = storage.local(base, "--base")
    if explain and run is None:
        raise KithError("--explain needs --run: explanations stay in the run's own folder")
    tokens = Tokens.read(storage.local(token_file, "--token-file") if token_file else None)
    if grpc_port and not 0 < grpc_port < 65_536:
        raise KithError(f"--grpc-port must be from 0 to 65535, not {grpc_port}")
    with _bind(host, port) as listener:
        address, port = listener.getsockname()[:2]
        loopback = ipaddress.ip_address(address).is_loopback
        if not (loopback or tokens or behind_gateway):
            raise KithError(
                f"whoever can reach {host} could read users' histories, so a token is needed: set {VARIABLE} or give "
                f"--token-file ({HOW_TO_MAKE}). If a gateway checks every caller, say so with --behind-gateway"
            )
        explain = loopback if explain is None else explain
        gc.freeze()  # else each full collection walks all of TensorFlow's modules while requests wait
        app = application(
            base,
            Path(run, "explain") if explain and run is not None else None,
            name,
            [*LOOPBACK_NAMES, host, *allow_host] if loopback or allow_host else None,
            tokens,
            access_log,
        )
        if grpc_port is None and port == REST_PORT and _is_free(address, GRPC_PORT):
            grpc_port = GRPC_PORT
        if grpc_port is not None and grpc_port is not False:
            app.state.rpc = RpcServer(app.state.host, address, grpc_port)
        listener.listen()
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        say(f"serving {url}/v1/models/{app.state.name}")
        say(f"gRPC is on port {app.state.rpc.port}" if app.state.rpc else "gRPC is off; --grpc-port N turns it on")
        if explain and run is not None:
            say(f"explanations are at {url}/")
        header = ' -H "Authorization: Bearer $KITH_TOKEN"' if tokens else ""
        say(f"try: curl{header} {url}/v1/models/{app.state.name}:predict -d '{EXAMPLE}'")
        web_server(app).run([listener])


def application(
    base: Path,
    explain_base: Path | None,
    name: str | None,
    hosts: Collection[str] | None,
    tokens: Tokens | None = None,
    access_log: str | Path | None = None,
) -> Starlette:
    """The ASGI application, with its first versions loaded. While it runs, it watches both base paths."""
    if name is not None and not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise KithError(f"--name {name!r} must be letters, digits, '_', '.' and '-'")
    model = Servable(base)
    model.refresh()
    if model.current is None:
        raise KithError(f"{base} holds no export that loads; `python -m pipeline.train` writes one")
    name = name or model.current.metadata["model"]
    servables = {name: model}
    host = Host(servables, tokens or Tokens(), access_log)
    routes = model_routes(host) + operator_routes(host, name)
    if explain_base is not None:
        explainer = servables[f"{name}-explain"] = Servable(explain_base)
        explainer.refresh()
        routes += page_routes(name, model, explainer)

    @asynccontextmanager
    async def watching(app: Starlette) -> AsyncIterator[None]:
        stop = threading.Event()
        watcher = threading.Thread(target=_watch, args=(servables.values(), stop), daemon=True)
        watcher.start()
        if app.state.rpc:
            app.state.rpc.start()
        try:
            yield
        finally:
            if app.state.rpc:
                await app.state.rpc.stop()
            stop.set()
            watcher.join()

    app = Starlette(
        routes=routes,
        middleware=[Middleware(Guard, host, hosts)],
        exception_handlers={HTTPException: _error, Exception: _error},
        lifespan=watching,
    )
    app.state.name, app.state.host, app.state.rpc = name, host, None
    return app


def web_server(app: Starlette) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            app,
            http=TimedConnection,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=10,
        )
    )


def _bind(host: str, port: int) -> socket.socket:
    """Take the port before the slow loading, but refuse connections until `listen`."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise KithError(f"cannot listen on {host} port {port}: {error}; choose another --host or --port") from None
    return listener


def _is_free(host: str, port: int) -> bool:
    try:
        _bind(host, port).close()
    except KithError:
        return False
    return True


def _watch(servables: Collection[Servable], stop: threading.Event) -> None:
    while not stop.wait(POLL_SECONDS):
        for servable in servables:
            try:
                servable.refresh()
            except OSError as error:  # a folder was removed or unmounted while we looked
                say(f"could not read {servable.base}: {error}")


async def _error(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        # Uvicorn logs the failure and then drops the connection, so the client must not reuse it.
        error = HTTPException(500, "the server failed; its log has the cause", {"Connection": "close"})
    return refusal(error)
