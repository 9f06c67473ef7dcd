"""A caller's arguments as a request's body. It is MessagePack: JSON would turn NaN into null."""

import os
from collections.abc import Mapping
from typing import Any

from gapweight.client.documents import plain, unlabelled
from gapweight.schemas import wire
from gapweight.schemas.errors import InvalidRequest
from gapweight.schemas.limits import DEFAULT_LIMITS
from gapweight.schemas.parse import parse
from gapweight.schemas.request import DecideRequest

_UNENCODABLE = (TypeError, ValueError, OverflowError)


def keyed(request: Any) -> Any:
    """The key is chosen here, not by the service, so that every attempt gives the same draw."""
    if isinstance(request, Mapping) and request.get("key") is None:
        return {**request, "key": os.urandom(16).hex()}
    return request


def encode(request: Any, schema: type[Any]) -> bytes:
    """The body of one request. One that cannot be sent is refused as the library would."""
    try:
        document = unlabelled(request) if isinstance(request, Mapping) else plain(request)
        return wire.dumps(document, wire.MSGPACK)
    except _UNENCODABLE:  # The library either names the field at fault, or can read it: a date.
        read = parse(schema, request, DEFAULT_LIMITS).query
    try:
        return wire.dumps(plain(read), wire.MSGPACK)
    except _UNENCODABLE:
        message = "must hold only text, arrays, and numbers that fit in 64 bits"
        raise InvalidRequest.at((), message) from None


def encode_batch(requests: list[Any]) -> bytes:
    rows = []
    for position, request in enumerate(requests):
        try:
            rows.append(encode(request, DecideRequest))
        except InvalidRequest as error:
            raise error.under("requests", position) from None
    return wire.packed_list("requests", rows)
