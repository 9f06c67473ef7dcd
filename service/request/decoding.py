"""Decoding within the memory limit. A byte of a body can become a hundred of Python objects."""

import io
from typing import Any

import msgpack
import numpy as np

from gapweight.schemas import wire
from gapweight.service.request.refusals import Refused

_MOST_PER_BYTE = 100  # Maps within maps come closest to this.
_PER_MARK = {",": 56, "[": 90, "{": 200, '"': 60}  # The memory behind each such byte of JSON.
_BLOCK = 1 << 18

_SMALL_MAP, _SMALL_LIST, _LONG_LIST = range(0x80, 0x90), range(0x90, 0xA0), 0xDC
_BINARY_WIDTH = {0xC5: 2, 0xC6: 4}  # By tag, the bytes that state a binary value's length.


def decode(body: bytes, media_type: str, memory: float) -> Any:
    """The document in `body`, unless building it could take more than `memory` bytes."""
    if media_type == wire.MSGPACK:
        raw = _raw_bytes(body)
        needed = 2 * raw + _MOST_PER_BYTE * (len(body) - raw)
    else:
        needed = _json_memory(body) if _MOST_PER_BYTE * len(body) > memory else 0
    if needed > memory:
        message = (
            f"may need {needed:.3g} bytes of memory to decode, over the memory limit of "
            f"{memory:.3g}; send a smaller model, or its arrays as raw buffers in MessagePack"
        )
        raise Refused.of(413, "body_too_large", message)
    return wire.loads(body, media_type)


def _json_memory(body: bytes) -> int:
    text = np.frombuffer(body, np.uint8)
    return 2 * len(body) + sum(
        size * int(np.count_nonzero(text[start : start + _BLOCK] == ord(mark)))
        for start in range(0, len(text), _BLOCK)
        for mark, size in _PER_MARK.items()
    )


def _raw_bytes(body: bytes) -> int:
    """How much of a MessagePack body is raw buffers, found without building or copying them.

    This also proves that each list is as long as it claims, since the decoder allocates on trust.
    """
    try:
        return _skim(body)
    except (ValueError, IndexError, msgpack.OutOfData):
        raise wire.malformed_msgpack() from None


def _skim(body: bytes) -> int:
    """Step into objects and lists of objects, over buffers, and let the reader skip the rest."""
    stream, steps = io.BytesIO(body), len(body) // 256  # More steps would cost more than decoding.
    reader, origin, pending, raw = _reader(stream, 0), 0, 1, 0
    while pending:
        pending, steps, at = pending - 1, steps - 1, origin + reader.tell()
        if width := _BINARY_WIDTH.get(body[at]):
            length = int.from_bytes(body[at + 1 : at + 1 + width])
            origin, raw = at + 1 + width + length, raw + length
            reader = _reader(stream, origin)
        elif steps > 0 and body[at] in _SMALL_MAP:
            pending += 2 * reader.read_map_header()
        elif steps > 0 and _starts_list_of_objects(body[at : at + 4]):
            pending += reader.read_array_header()
        else:
            reader.skip()
    if origin > len(body):
        raise msgpack.OutOfData
    return raw


def _starts_list_of_objects(head: bytes) -> bool:
    first = 1 if head[0] in _SMALL_LIST[1:] else 3 if head[0] == _LONG_LIST else None
    return first is not None and head[first] in _SMALL_MAP


def _reader(stream: io.BytesIO, position: int) -> Any:
    stream.seek(position)
    return msgpack.Unpacker(stream, read_size=4096, max_buffer_size=2**31 - 1)
