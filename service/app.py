"""The ASGI application."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.types import Lifespan, Receive, Scope, Send

from gapweight.schemas import wire
from gapweight.service import openapi, pages
from gapweight.service.health import Health
from gapweight.service.request.handler import Handler
from gapweight.service.request.refusals import Refused
from gapweight.service.request.routes import API_ROUTES, ROUTES
from gapweight.service.settings import Settings
from gapweight.service.telemetry import metrics


class Service(FastAPI):
    """FastAPI, with the solving routes ahead of its middleware, which costs more than a solve."""

    def __init__(self, settings: Settings, lifespan: Lifespan[Any]) -> None:
        super().__init__(
            docs_url=None,
            redoc_url=None,
            openapi_url=None,
            redirect_slashes=False,
            lifespan=lifespan,
        )
        self.settings, self.health, self._called = settings, Health(settings.warm), False
        self._handler = Handler(settings, self.health.warm_kinds)
        for path in ROUTES:  # For a wrong method, and for a service mounted under a prefix.
            self.router.add_route(path, _Endpoint(self._handler, path), ["POST"])  # type: ignore[arg-type]
        for path, page in _PAGES.items():
            self.router.add_route(path, page, ["GET"])
        self.include_router(pages.router)
        self.add_exception_handler(HTTPException, _no_such_route)

    def openapi(self) -> dict[str, Any]:
        return openapi.document()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._called:
            self._called = True
            if scope["type"] != "lifespan":  # There will be none, as in a mounted application.
                threading.Thread(target=self.health.become_ready, name="warm-up").start()
        if scope.get("method") == "POST" and scope["path"] in ROUTES:
            await self._handler.serve(scope["path"], scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


def create_app(settings: Settings | None = None) -> Service:
    """The service, for any ASGI server or to mount in another application.

    It warms up in its lifespan or, where none is run, from its first request on.

    Args:
        settings: By default, those of the GAPWEIGHT_* variables.
    """
    return Service(settings or Settings(), _warm_first)


@asynccontextmanager
async def _warm_first(app: Service) -> AsyncIterator[None]:
    await asyncio.to_thread(app.health.become_ready)
    yield


class _Endpoint:
    def __init__(self, handler: Handler, path: str) -> None:
        self._handler, self._path = handler, path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._handler.serve(self._path, scope, receive, send)


async def _alive(request: Request) -> Response:
    return Response(wire.dumps({"status": "alive"}), media_type=wire.JSON)


async def _ready(request: Request) -> Response:
    status = request.app.health.status
    return Response(
        wire.dumps({"status": status}), 200 if status == "ready" else 503, None, wire.JSON
    )


def _metrics(request: Request) -> Response:
    """Not async, so that Starlette reads the workers' files on a thread."""
    return Response(metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _openapi(request: Request) -> Response:
    return Response(wire.dumps(request.app.openapi()), media_type=wire.JSON)


_PAGES: dict[str, Callable[[Request], Any]] = {
    "/healthz": _alive,
    "/readyz": _ready,
    "/metrics": _metrics,
    "/openapi.json": _openapi,
}


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    root = request.scope.get("root_path", "")
    path = request.scope["path"].removeprefix(root)
    if path.endswith("/") and path[:-1] in (*ROUTES, *_PAGES, "/docs"):
        # Relative, since only the client knows the scheme, port and prefix that it used.
        return Response(status_code=307, headers={"location": f"../{path.split('/')[-2]}"})
    allowed = (error.headers or {}).get("Allow")
    message = f"takes only {allowed}" if allowed else f"not found; POST to {', '.join(API_ROUTES)}"
    reason = "wrong_method" if allowed else "not_found"
    detail = Refused.of(error.status_code, reason, message, "path").detail
    return Response(wire.dumps({"detail": detail}), error.status_code, error.headers, wire.JSON)
