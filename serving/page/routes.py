"""The page's files, and the look-ups that no signature offers."""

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
from kith.versions import USER_IDS, training_of
from serving.catalogue_file import NAMES
from serving.hosting.versions import Servable, Stamp, Version
from serving.rest.protocol import read_json, reply

SCRIPTS = ("page", "address", "api", "elements", "list", "parts")
FILES = {"/": "index.html", "/page/page.css": "page.css"} | {f"/page/{name}.js": f"{name}.js" for name in SCRIPTS}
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
        found = _matching(_table(model.current, USER_IDS), "user", _query(request))
        return reply({"users": [row["user"] for row in found]})

    def items(request: Request) -> Response:
        return reply({"items": _matching(_table(explainer.current, NAMES), "name", _query(request))})

    def sizes(request: Request) -> Response:
        """How many friends and items a user has; nothing, if the user or the export has no such row."""
        table = _table(explainer.current, USER_IDS)
        found = [] if table is None else table.filter(pc.equal(table["user"], _query(request))).to_pylist()
        return reply(found[0] if found else {})

    async def names(request: Request) -> Response:
        items = (await read_json(request)).get("items")
        if not isinstance(items, list) or len(items) > MAX_LIST or not all(isinstance(item, str) for item in items):
            raise HTTPException(400, f"'items' must be a list of at most {MAX_LIST:,} ids")
        return reply({"names": await run_in_threadpool(_names, explainer.current, items)})

    return [
        *(Route(path, file) for path in FILES),
        Route("/page/about", about),
        Route("/page/users", users),
        Route("/page/items", items),
        Route("/page/sizes", sizes),
        Route("/page/names", names, methods=["POST"]),
    ]


def _query(request: Request) -> str:
    query = request.query_params.get("q", "")
    if len(query.encode()) > MAX_ID_BYTES:
        raise HTTPException(400, f"an id has at most {MAX_ID_BYTES:,} bytes")
    return query


def _matching(table: pa.Table | None, column: str, query: str) -> list[dict[str, Any]]:
    """The rows whose `column` holds the query. Shortest first puts an exact match on top, and numbers in order."""
    if table is None:
        return []
    found = table.filter(pc.match_substring(table[column], query, ignore_case=True))
    keys = pa.table({"length": pc.utf8_length(found[column]), "text": found[column]})
    return found.take(pc.sort_indices(keys, [("length", "ascending"), ("text", "ascending")])[:SUGGESTIONS]).to_pylist()


def _identity(version: Version) -> list[Any]:
    return [*training_of(version.metadata), version.metadata.get("refreshed")]


def _names(version: Version | None, items: list[str]) -> list[str | None]:
    table = _table(version, NAMES)
    if table is None:
        return [None] * len(items)
    return table["name"].take(pc.index_in(pa.array(items, table["item"].type), table["item"])).to_pylist()


def _table(version: Version | None, name: Path) -> pa.Table | None:
    return None if version is None else _read(version.path / name, version.stamp)


@lru_cache(maxsize=3)  # one for each file; the stamp tells a version from one that replaced it
def _read(path: Path, stamp: Stamp) -> pa.Table | None:
    return pq.read_table(path) if path.exists() else None
