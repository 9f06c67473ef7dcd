"""The ASGI application."""

import asyncio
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
from gapweight.service.request.handler import Solving
from gapweight.service.request.refusals import Refusal
from gapweight.service.request.work import PLANNERS
from gapweight.service.settings import Settings
from gapweight.service.telemetry import metrics


class Service(FastAPI):
    """FastAPI, with the solving routes ahead of its middleware, which costs more than a solve."""

    def __init__(self, settings: Settings, lifespan: Lifespan[Any]) -> None:
        super().__init__(docs_url=None, redoc_url=None, openapi_url=None, lifespan=lifespan)
        self.settings, self.health = settings, Health()
        self.solving = Solving(settings, self.health.warm_kinds)
        for route in PLANNERS:  # For a wrong method, and for a service mounted under a prefix.
            self.router.add_route(route, _Endpoint(self.solving, route), ["POST"])  # type: ignore[arg-type]
        for path, handler in _PAGES.items():
            self.router.add_route(path, handler, ["GET"])
        self.include_router(pages.router)
        self.add_exception_handler(HTTPException, _no_such_route)

    def openapi(self) -> dict[str, Any]:
        return openapi.document()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and scope["path"] in PLANNERS:
            await self.solving.serve(scope["path"], scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


def create_app(settings: Settings | None = None) -> Service:
    """The service, for any ASGI server. It warms up before that server starts to listen."""
    return Service(settings or Settings(), _warm_first)


@asynccontextmanager
async def _warm_first(app: Service) -> AsyncIterator[None]:
    await asyncio.to_thread(app.health.warm_up, app.settings.warm)
    app.health.warmed = True
    yield


class _Endpoint:
    def __init__(self, solving: Solving, route: str) -> None:
        self._solving, self._route = solving, route

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._solving.serve(self._route, scope, receive, send)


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
    allowed = (error.headers or {}).get("Allow")
    message = f"takes only {allowed}" if allowed else f"not found; POST to {', '.join(PLANNERS)}"
    refusal = Refusal.of(
        error.status_code, "wrong_method" if allowed else "not_found", message, "path"
    )
    return Response(
        wire.dumps({"detail": refusal.detail}), refusal.status, error.headers, wire.JSON
    )
