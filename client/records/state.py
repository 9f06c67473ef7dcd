"""Saved state: one MessagePack file, checksummed, and replaced all at once."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgpack
from xxhash import xxh64_hexdigest

from gapweight.client.documents import Document
from gapweight.errors import InvalidValue
from gapweight.schemas import wire
from gapweight.schemas.errors import InvalidRequest

STATE_VERSION = 1


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on disk, or not at all."""
    target = Path(path).resolve()
    try:
        handle, draft = tempfile.mkstemp(".tmp", f".{target.name}.", target.parent)
    except OSError as error:
        error.filename = os.fspath(path)  # The caller never named the draft.
        raise
    try:
        with open(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)


def encode_state(state: Document) -> bytes:
    body = wire.dumps(state, wire.MSGPACK)
    envelope = {"gapweight_state": STATE_VERSION, "xxh64": xxh64_hexdigest(body), "body": body}
    return wire.dumps(envelope, wire.MSGPACK)


def read_state(path: str | os.PathLike[str]) -> Document:
    """What `encode_state` was given. Reading runs no code from the file."""
    name, envelope = repr(os.fspath(path)), None
    with suppress(InvalidRequest):
        envelope = wire.loads(Path(path).read_bytes(), wire.MSGPACK)
    if not isinstance(envelope, dict) or "gapweight_state" not in envelope:
        raise InvalidValue(f"{name} is not a saved learner, or is cut short")
    if envelope["gapweight_state"] != STATE_VERSION:
        raise InvalidValue(
            f"{name} is not in state format {STATE_VERSION}, the newest that this release reads; "
            "upgrade Gapweight"
        )
    body = envelope.get("body")
    if not isinstance(body, bytes) or xxh64_hexdigest(body) != envelope.get("xxh64"):
        raise InvalidValue(f"{name} is damaged: its checksum does not match")
    state: Document = msgpack.unpackb(body, object_hook=_array, strict_map_key=False)
    return state


def _array(value: Document) -> Any:
    return wire.read_buffer(value).copy() if value.keys() == {"dtype", "shape", "data"} else value
