"""TF Serving's paths: status, metadata and predict."""

import reprlib

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from serving.rest.protocol import decode, encode, read_json, reply
from serving.rest.versions import Servable, Version


def model_routes(servables: dict[str, Servable]) -> list[Route]:
    def find_model(request: Request) -> Servable:
        name = request.path_params["name"]
        if name not in servables:
            raise HTTPException(404, f"model {reprlib.repr(name)} not found; this server has {', '.join(servables)}")
        if "label" in request.path_params:
            raise HTTPException(
                400, "unrecognized version label: this server has no labels; use /versions/N or neither"
            )
        return servables[name]

    def find_version(request: Request) -> Version:
        version = find_model(request).current
        if version is None:
            raise HTTPException(404, f"no version of {request.path_params['name']} is loaded")
        if request.path_params.get("version") not in (None, str(version.number)):
            raise HTTPException(404, f"that version is not loaded; version {version.number} is")
        return version

    async def predict(request: Request) -> Response:
        body = await read_json(request)
        version = find_version(request)
        call = decode(body, version.signatures, version.metadata)
        return encode(call, await version.batchers[call.signature.name].submit(call))

    async def metadata(request: Request) -> Response:
        version = find_version(request)
        definitions = {name: signature.definition for name, signature in version.signatures.items()}
        spec = {"name": request.path_params["name"], "signature_name": "", "version": str(version.number)}
        return reply({"model_spec": spec, "metadata": {"signature_def": {"signature_def": definitions}}})

    async def status(request: Request) -> Response:
        wanted = request.path_params.get("version")
        found = [entry for entry in find_model(request).status() if wanted in (None, entry["version"])]
        if not found:
            raise HTTPException(404, f"found no such version of {request.path_params['name']}")
        return reply({"model_version_status": found})

    return [
        Route(f"/v1/models/{{name}}{selector}{action}", endpoint, methods=[method])
        for action, endpoint, method in [
            (":predict", predict, "POST"),
            ("/metadata", metadata, "GET"),
            ("", status, "GET"),
        ]
        for selector in ("", "/versions/{version}", "/labels/{label}")
    ]
