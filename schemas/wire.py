"""Bytes to documents and back, as JSON or MessagePack.

In MessagePack an array is a map: {"dtype": "<f8", "shape": [2, 3], "data": the bytes, by rows}.
"""

import codecs
import math
from typing import Any

import msgpack
import numpy as np
import orjson
from numpy.typing import NDArray

from gapweight.errors import InvalidType
from gapweight.schemas.errors import InvalidRequest, MalformedBody

JSON = "application/json"
MSGPACK = "application/msgpack"
MSGPACK_NAMES = (MSGPACK, "application/vnd.msgpack", "application/x-msgpack")
"""The name that we use, the registered one, and an older one."""

DEADLINE_HEADER = "gapweight-deadline"
"""The seconds for which the caller will wait, where that is less than the service's deadline."""

_DTYPES = ("<f8", "<f4", "<i8", "<i4", "<i2", "|i1", "<u8", "<u4", "<u2", "|u1", "|b1")


def loads(body: bytes, media_type: str = JSON) -> Any:
    """The document in `body`. Raw buffers stay maps until their field reads them."""
    try:
        if media_type in MSGPACK_NAMES:
            return msgpack.unpackb(body)
        return orjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise _malformed_json(error) from None
    except ValueError:
        raise malformed_msgpack() from None


def _malformed_json(error: orjson.JSONDecodeError) -> MalformedBody:
    if "UTF-8" in error.msg:
        message = (
            "must be JSON in UTF-8, but is compressed, binary or in another encoding; "
            f"MessagePack needs the content type {MSGPACK}"
        )
    else:
        message = (
            f"must be JSON in UTF-8, with finite numbers: {error.msg} "
            f"at line {error.lineno}, column {error.colno}"
        )
    return MalformedBody.at((), message, "json_invalid")


def malformed_msgpack() -> MalformedBody:
    message = "must be one complete MessagePack map, with text keys, nested under 1,024 deep"
    return MalformedBody.at((), message, "msgpack_invalid")


def dumps(document: Any, media_type: str = JSON) -> bytes:
    """Encode dicts, lists, scalars and NumPy arrays."""
    if media_type in MSGPACK_NAMES:
        packed: bytes = msgpack.packb(document, default=_pack)
        return packed
    return orjson.dumps(document, default=_listed, option=orjson.OPT_SERIALIZE_NUMPY)


def packed_list(name: str, items: list[bytes]) -> bytes:
    """`{name: [...]}` in MessagePack, from items that are already encoded."""
    packer = msgpack.Packer()
    head = packer.pack_map_header(1), packer.pack(name), packer.pack_array_header(len(items))
    return b"".join([*head, *items])


def is_buffer(value: Any) -> bool:
    return type(value) is dict and "dtype" in value


def read_buffer(value: dict[str, Any]) -> NDArray[Any]:
    """A read-only view of a raw buffer."""
    dtype, shape, data = value["dtype"], value.get("shape"), value.get("data")
    if len(value) != 3 or type(data) is not bytes:
        message = "a raw array has `dtype`, `shape` and binary `data`, and needs MessagePack"
        raise InvalidRequest.at((), message, "array_type")
    if type(dtype) is not str or dtype not in _DTYPES:
        raise InvalidRequest.at(("dtype",), f"must be one of {', '.join(_DTYPES)}")
    if not (
        type(shape) is list
        and len(shape) <= 4
        and all(type(length) is int and 0 <= length <= max(len(data), 1) for length in shape)
    ):
        raise InvalidRequest.at(("shape",), "must list up to 4 lengths, which fit in `data`")
    expected = math.prod(shape) * np.dtype(dtype).itemsize
    if len(data) != expected:
        raise InvalidRequest.at(("data",), f"must be {expected} bytes long, not {len(data)}")
    return np.frombuffer(data, dtype).reshape(shape)


def _pack(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.str in _DTYPES and value.ndim and value.size:
        data = np.ascontiguousarray(value).data.cast("B")
        return {"dtype": value.dtype.str, "shape": value.shape, "data": data}
    return _listed(value)


def _listed(value: Any) -> Any:
    if not hasattr(value, "__array__"):
        raise InvalidType(f"cannot encode a {type(value).__name__}")
    return np.asarray(value).tolist()
