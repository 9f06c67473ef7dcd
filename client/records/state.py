"""Saved state: one MessagePack file, checksummed, and replaced all at once."""

import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import msgpack
import numpy as np
from xxhash import xxh64_hexdigest

from gapweight.client.documents import Document
from gapweight.errors import InvalidType, InvalidValue
from gapweight.schemas import wire
from gapweight.schemas.errors import InvalidRequest

STATE_VERSION = 2


def pack(data: Any) -> bytes:
    """Dicts, lists, scalars and NumPy arrays, which keep their type and shape even if empty."""
    packed: bytes = msgpack.packb(data, default=_packed_array)
    return packed


def unpack(packed: bytes) -> Any:
    """What `pack` was given, with lists for tuples. It runs no code from `packed`."""
    return msgpack.unpackb(packed, object_hook=_array, strict_map_key=False)


def write_state(path: str | os.PathLike[str], body: bytes) -> None:
    envelope = {"gapweight_state": STATE_VERSION, "xxh64": xxh64_hexdigest(body), "body": body}
    with replacing(path) as file:
        file.write(pack(envelope))


def read_state(path: str | os.PathLike[str]) -> tuple[int, Document]:
    """The file's format, and its body, unpacked."""
    name, envelope = repr(os.fspath(path)), None
    with suppress(InvalidRequest):
        envelope = wire.loads(Path(path).read_bytes(), wire.MSGPACK)
    if not isinstance(envelope, dict) or "gapweight_state" not in envelope:
        raise InvalidValue(f"{name} is not a saved learner, or is cut short")
    if envelope["gapweight_state"] not in (1, STATE_VERSION):
        raise InvalidValue(
            f"{name} is in a state format after {STATE_VERSION}, the newest that this release "
            "reads; upgrade Gapweight"
        )
    body = envelope.get("body")
    if not isinstance(body, bytes) or xxh64_hexdigest(body) != envelope.get("xxh64"):
        raise InvalidValue(f"{name} is damaged: its checksum does not match")
    return envelope["gapweight_state"], unpack(body)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on disk, or not at all."""
    target = Path(path).resolve()
    with _drafting(target):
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


@contextmanager
def _drafting(target: Path) -> Iterator[None]:
    """Clear the drafts of writers that were killed. A live one shares a lock on the folder."""
    with ExitStack() as stack:
        if sys.platform == "win32":  # Where a file that is open cannot be deleted.
            _clear_drafts(target)
        else:
            import fcntl

            with suppress(OSError):
                folder = os.open(target.parent, os.O_RDONLY)
                stack.callback(os.close, folder)
                with suppress(BlockingIOError):
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _clear_drafts(target)
                fcntl.flock(folder, fcntl.LOCK_SH)
        yield


def _clear_drafts(target: Path) -> None:
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[a-z0-9_]' * 8}.tmp"):
        with suppress(OSError):
            draft.unlink()


def _packed_array(value: Any) -> Any:
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return {"dtype": value.dtype.str, "shape": value.shape, "data": value.tobytes()}
    if not hasattr(value, "__array__"):
        raise InvalidType(f"cannot save a {type(value).__name__}; use dicts, lists and arrays")
    return np.asarray(value).tolist()


def _array(value: Document) -> Any:
    if type(value.get("data")) is bytes and value.keys() == {"dtype", "shape", "data"}:
        return np.frombuffer(value["data"], value["dtype"]).reshape(value["shape"]).copy()
    return value
