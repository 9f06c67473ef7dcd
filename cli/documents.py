"""Requests from files, and refusals as messages."""

import csv
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

_REQUESTS = (".json", ".msgpack")
_TABLES = (".csv", ".tsv", ".parquet", ".pq", ".gz")


def read_request(path: Path) -> Any:
    """The document in a file: MessagePack if it is named `.msgpack`, else JSON. `-` is stdin."""
    from gapweight.schemas import wire

    body = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    return wire.loads(body, wire.MSGPACK if path.suffix.lower() == ".msgpack" else wire.JSON)


def read_request_or_table(path: Path, **options: Any) -> dict[str, Any]:
    """A request's document, or one whose `model` is a table, read with `from_table`'s options."""
    from gapweight.schemas.errors import InvalidRequest

    with _on_disk(path) as file:
        if _is_table(file):
            from gapweight.schemas.kinds.experiment import Experiment

            return {"model": Experiment.from_table(file, **options)}
        document = read_request(file)
    for name in given(**options):
        raise typer.BadParameter("applies only to a table", param_hint=f"--{name}")
    if not isinstance(document, dict):
        raise InvalidRequest.at((), "must be an object with a `model`", "model_type")
    return document


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def listed(texts: list[str] | None) -> list[str] | None:
    """The items of an option that may be repeated, or hold several, as a row of CSV does."""
    rows = csv.reader((text.replace("\n", " ") for text in texts or ()), skipinitialspace=True)
    return [item for row in rows for item in row] or None


def as_ids(texts: list[str] | None, model: Any) -> list[Any] | None:
    """What was typed, as a model's ids: a command line cannot tell 1 from "1"."""
    if texts is None:
        return None
    fields = model if isinstance(model, dict) else vars(model or object)
    known = fields.get("ids") or fields.get("arm")
    if not isinstance(known, list):
        return [int(text) if text.isdecimal() else text for text in texts]
    by_text = {str(each): each for each in known}
    return [by_text.get(text, text) for text in texts]


@contextmanager
def refusals() -> Iterator[None]:
    """End with one line and status 2 on bad input, or on a file that cannot be used."""
    from gapweight.schemas.errors import InvalidRequest

    try:
        yield
    except (InvalidRequest, OSError) as error:
        message = re.sub(r"the option `(\w+)`", r"--\1", str(error))
        typer.echo(f"gapweight: {message}", err=True)
        raise typer.Exit(2) from None


@contextmanager
def _on_disk(path: Path) -> Iterator[Path]:
    """A pipe can be read only once, so it is copied."""
    if str(path) != "-" and (path.is_file() or path.suffix):
        yield path
        return
    import shutil
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        with Path(folder, "piped").open("wb") as copy:
            if str(path) == "-":
                shutil.copyfileobj(sys.stdin.buffer, copy)
            else:
                copy.write(path.read_bytes())
        yield Path(copy.name)


def _is_table(path: Path) -> bool:
    """By its name or, where that does not say, by whether it starts as JSON does."""
    if (suffix := path.suffix.lower()) in _REQUESTS + _TABLES:
        return suffix in _TABLES
    with path.open("rb") as file:
        return file.read(4096).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] not in (b"{", b"[", b"")
