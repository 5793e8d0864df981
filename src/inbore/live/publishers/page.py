"""The web server behind the page.

The page asks for each state when it has drawn the last, so nothing old can queue up on the way.
"""

import json
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from threading import Thread
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from inbore.errors import InboreError
from inbore.live import limits
from inbore.live.access import Access
from inbore.live.board import Board
from inbore.live.mapper import Mapper
from inbore.live.publishers.state import encoded
from inbore.live.worker import Worker

_HEARTBEAT = 0.4
"""s."""
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_COMMANDS: dict[str, Callable[[dict[str, Any], Mapper], object]] = {
    "baseline": lambda _, mapper: mapper.new_baseline(),
    "acknowledge": lambda _, mapper: mapper.watch.acknowledge(),
    "add-point": lambda body, mapper: mapper.watch.add_point(body.get("voxel"), body.get("limit")),
    "set-limit": lambda body, mapper: mapper.watch.set_limit(body.get("name"), body.get("limit")),
    "remove-point": lambda body, mapper: mapper.watch.remove_point(body.get("name")),
}


@contextmanager
def serving_page(board: Board, worker: Worker, access: Access, port: int) -> Iterator[str]:
    """Gives the page's address."""
    config = uvicorn.Config(
        _guarded(_application(board, worker), access),
        log_config=None,
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        limit_concurrency=2 * limits.CONNECTIONS,
        timeout_graceful_shutdown=2,
    )
    config.load()
    server = uvicorn.Server(config)
    with access.listen(port, "--page-port") as listener:
        thread = Thread(target=server.run, args=[[listener]], name="inbore page", daemon=True)
        address = f"http://{access.where(listener.getsockname()[1])}/"
        thread.start()
        try:
            yield f"{address}{access.token}/" if access.token else address
        finally:
            server.should_exit = True
            thread.join()


def _application(board: Board, worker: Worker) -> Starlette:
    static = {each.name: each.read_bytes() for each in (files(__package__) / "static").iterdir()}

    async def file(request: Request) -> Response:
        if (name := request.path_params["name"] or "index.html") not in static:
            return _refusal(404, "There is no such file.")
        return Response(static[name], 200, _HEADERS, _TYPES[name.rpartition(".")[2]])

    def state(request: Request) -> Response:
        start, query = time.monotonic(), request.query_params
        try:
            version = int(query.get("after", -1))
            z = int(query["slice"]) if query.get("slice") else None
        except ValueError:
            return _refusal(400, "after and slice are whole numbers.")
        view = board.after(version, _HEARTBEAT)
        layer = "dose" if query.get("layer") == "dose" else "temperature"
        content = encoded(view, z, query.get("follow") == "true", layer, time.monotonic() - start)
        return Response(content, 200, _HEADERS, "application/octet-stream")

    async def command(request: Request) -> Response:
        if (action := _COMMANDS.get(request.path_params["name"])) is None:
            return _refusal(404, "There is no such command.")
        # Another site's form cannot send this type.
        if request.headers.get("content-type") != "application/json":
            return _refusal(415, "Send application/json.")
        content = b""
        async for chunk in request.stream():
            if len(content := content + chunk) > limits.REQUEST_BYTES:
                return _refusal(413, f"A request is at most {limits.REQUEST_BYTES} bytes.")
        try:
            body = dict(json.loads(content))
        except ValueError, TypeError:
            return _refusal(400, "Send a JSON object.")
        try:
            await run_in_threadpool(worker.call, partial(action, body))
        except InboreError as error:
            return _refusal(409, str(error))
        return Response(None, 204, _HEADERS)

    return Starlette(
        routes=[
            Route("/state", state),
            Route("/{name}", command, methods=["POST"]),
            Route("/{name:path}", file),
        ]
    )


def _guarded(application: ASGIApp, access: Access) -> ASGIApp:
    """The token, if there is one, is the first part of every path."""
    prefix = f"/{access.token}/" if access.token else "/"

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = Headers(scope=scope), scope["path"]
        host, answer = headers.get("host", ""), application
        if not access.is_own_name(_name_of(host)):
            answer = _refusal(403, "Open the page by the address that the monitor printed.")
        elif headers.get("origin", f"http://{host}") != f"http://{host}":
            answer = _refusal(403, "Another site may not use the monitor.")
        elif not secrets.compare_digest(path[: len(prefix)].encode(), prefix.encode()):
            answer = _refusal(403, "Open the whole address that the monitor printed.")
        await answer({**scope, "path": path[len(prefix) - 1 :]}, receive, send)

    return guard


def _name_of(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _refusal(status: int, why: str) -> Response:
    return PlainTextResponse(why, status, _HEADERS)
