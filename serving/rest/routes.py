"""TF Serving's paths: status, metadata and predict. Beside them, those of health and metrics."""

from typing import Any

from google.protobuf.json_format import MessageToDict
from prometheus_client.exposition import choose_encoder
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from serving.hosting import limits
from serving.hosting.host import Host
from serving.rest.protocol import encode, read_json, reply

PROBES = ("/healthz", "/readyz")


def model_routes(host: Host) -> list[Route]:
    def selected(request: Request) -> tuple[Any, ...]:
        given = request.path_params
        return request.scope["exchange"], given["name"], given.get("version"), "label" in given

    async def predict(request: Request) -> Response:
        body = await read_json(request)
        return encode(*await host.predict(request.scope["exchange"], host.version(*selected(request)), body))

    async def metadata(request: Request) -> Response:
        version = host.version(*selected(request))
        definitions = {
            name: MessageToDict(
                each.definition, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
            )
            for name, each in version.signatures.items()
        }
        spec = {"name": request.path_params["name"], "signature_name": "", "version": str(version.number)}
        return reply({"model_spec": spec, "metadata": {"signature_def": {"signature_def": definitions}}})

    async def status(request: Request) -> Response:
        return reply(host.status(*selected(request)))

    return [
        Route(f"/v1/models/{{name}}{selector}{action}", endpoint, methods=[method])
        for action, endpoint, method in [
            (":predict", predict, "POST"),
            ("/metadata", metadata, "GET"),
            ("", status, "GET"),
        ]
        for selector in ("", "/versions/{version}", "/labels/{label}")
    ]


def operator_routes(host: Host, name: str) -> list[Route]:
    async def health(request: Request) -> Response:
        return reply({"status": "ok"})

    async def readiness(request: Request) -> Response:
        version = host.version(request.scope["exchange"], name, None, False)
        if any(batcher.depth >= limits.MAX_WAITING for batcher in version.batchers.values()):
            raise HTTPException(503, "a queue is full")
        return reply({"status": "ready"})

    async def metrics(request: Request) -> Response:
        encoder, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encoder(host.monitor.registry), media_type=media_type)

    return [*map(Route, PROBES, (health, readiness), strict=True), Route("/metrics", metrics)]
