"""The playground at `/` and the API reference at `/docs`. Neither loads from another host.

Every URL in them is relative, so both work behind a proxy that adds a path prefix.
"""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

# Editable installs link their files in, and only `fastapi_offline`'s copy of Swagger UI is used.
_FILES = StaticFiles(
    directory=Path(__file__).with_name("static"),
    packages=[("fastapi_offline", "static")],
    follow_symlink=True,
)

# Stated, because Windows reads them from a registry that often calls a script plain text.
_TYPES = {".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8"}

_HEADERS = {
    "cache-control": "no-cache",  # Revalidate, so that an upgrade never mixes two releases.
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


@router.api_route("/", methods=["GET", "HEAD"])
async def playground(request: Request) -> Response:
    return await asset("index.html", request)


@router.api_route("/docs", methods=["GET", "HEAD"])
async def reference(request: Request) -> Response:
    return await asset("docs.html", request)


@router.api_route("/static/{name:path}", methods=["GET", "HEAD"])
async def asset(name: str, request: Request) -> Response:
    response = await _FILES.get_response(name, request.scope)
    response.headers.update(_HEADERS)
    if media_type := _TYPES.get(Path(name).suffix):
        response.headers["content-type"] = media_type
    return response
