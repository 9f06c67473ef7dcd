"""Requests from files, and refusals as messages."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer


def read_request(path: Path) -> Any:
    """The document in a file: MessagePack if it is named `.msgpack`, else JSON. `-` is stdin."""
    from gapweight.schemas import wire

    body = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    return wire.loads(body, wire.MSGPACK if path.suffix == ".msgpack" else wire.JSON)


@contextmanager
def refusals() -> Iterator[None]:
    """End with one line and status 2 on bad input, or on a file that cannot be used."""
    from gapweight.schemas.errors import InvalidRequest

    try:
        yield
    except (InvalidRequest, OSError) as error:
        typer.echo(f"gapweight: {error}", err=True)
        raise typer.Exit(2) from None
