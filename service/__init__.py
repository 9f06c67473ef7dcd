"""The HTTP service. `create_app()` builds the ASGI application that `gapweight serve` runs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gapweight.service.app import create_app as create_app


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that the process which only supervises workers stays small."""
    if name != "create_app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gapweight.service.app import create_app

    return create_app
