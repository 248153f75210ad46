"""The page's files, and the three look-ups that no signature offers."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from features.core.limits import MAX_ID_BYTES, MAX_LIST
from serving.rest.protocol import read_json, reply
from serving.rest.versions import Servable, Stamp, Version

FILES = {"/": "index.html", "/page/page.css": "page.css", "/page/page.js": "page.js", "/page/draw.js": "draw.js"}
SUGGESTIONS = 20


def page_routes(name: str, model: Servable, explainer: Servable) -> list[Route]:
    async def file(request: Request) -> Response:
        return FileResponse(Path(__file__).with_name(FILES[request.scope["path"]]))

    async def about(request: Request) -> Response:
        served, explained = model.current, explainer.current
        assert served is not None
        # A shared base path can hold another run's model, whose scores this run's weights did not make.
        explains = explained is not None and _identity(explained) == _identity(served)
        return reply({**served.metadata, "name": name, "version": served.number, "explains": explains})

    def users(request: Request) -> Response:
        query = request.query_params.get("q", "")
        if len(query.encode()) > MAX_ID_BYTES:
            raise HTTPException(400, f"an id has at most {MAX_ID_BYTES:,} bytes")
        table = _table(model.current, "users.parquet")
        if table is None:
            return reply({"users": []})
        ids = table["user"].filter(pc.not_equal(table["user"], ""))
        matches = ids.filter(pc.match_substring(ids, query, ignore_case=True))
        # Shortest first puts an exact match on top, and numbers in order.
        ranked = pa.table({"length": pc.utf8_length(matches), "user": matches})
        best = ranked.sort_by([("length", "ascending"), ("user", "ascending")])[:SUGGESTIONS]
        return reply({"users": best["user"].to_pylist()})

    async def names(request: Request) -> Response:
        items = (await read_json(request)).get("items")
        if not isinstance(items, list) or len(items) > MAX_LIST or not all(isinstance(item, str) for item in items):
            raise HTTPException(400, f"'items' must be a list of at most {MAX_LIST:,} ids")
        return reply({"names": await run_in_threadpool(_names, explainer.current, items)})

    return [
        *(Route(path, file) for path in FILES),
        Route("/page/about", about),
        Route("/page/users", users),
        Route("/page/names", names, methods=["POST"]),
    ]


def _identity(version: Version) -> list[Any]:
    return [version.metadata.get(key) for key in ("model", "task", "fingerprint", "metrics")]


def _names(version: Version | None, items: list[str]) -> list[str | None]:
    table = _table(version, "catalogue.parquet")
    if table is None:
        return [None] * len(items)
    return table["name"].take(pc.index_in(pa.array(items, table["item"].type), table["item"])).to_pylist()


def _table(version: Version | None, name: str) -> pa.Table | None:
    return None if version is None else _read(version.path / "assets.extra" / name, version.stamp)


@lru_cache(maxsize=2)  # the users and the catalogue; the stamp tells a version from one that replaced it
def _read(path: Path, stamp: Stamp) -> pa.Table | None:
    return pq.read_table(path) if path.exists() else None
