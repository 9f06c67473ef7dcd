"""What a request's headers say: its key, its formats, and how long its caller will wait."""

import hmac
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from gapweight.schemas import wire
from gapweight.service.request.refusals import Refused

DEADLINE = wire.DEADLINE_HEADER.encode()


class Formats(NamedTuple):
    """The media types of a body and of its reply."""

    body: str
    reply: str


def check_key(authorization: bytes, key: bytes) -> None:
    """The time depends on the length of what was sent, and on nothing about `key`."""
    scheme, _, sent = authorization.partition(b" ")
    if not hmac.compare_digest(key, sent.strip()) or scheme.lower() != b"bearer":
        message = "must be `Bearer KEY`, with the service's API key"
        raise Refused.of(401, "unauthorized", message, "header", "authorization")


@lru_cache(maxsize=64)
def formats_of(content_type: bytes, accept: bytes) -> Formats:
    """The reply is in the format that `Accept` prefers, and in the body's if it names neither."""
    named = _media_range(content_type)[0]
    packed = named in wire.MSGPACK_NAMES
    weights = {named if packed else wire.JSON: 1e-4} | dict(map(_media_range, accept.split(b",")))
    reply = max((*wire.MSGPACK_NAMES, wire.JSON), key=lambda name: weights.get(name, 1e-5))
    return Formats(wire.MSGPACK if packed else wire.JSON, reply)


def check_encoding(content_encoding: bytes) -> None:
    if content_encoding.lower() not in (b"", b"identity"):
        message = "is not supported; send the body uncompressed, or as MessagePack to save bytes"
        raise Refused.of(415, "unsupported_encoding", message, "header", "content-encoding")


def seconds_of(deadline: bytes) -> float:
    with suppress(ValueError):
        if (seconds := float(deadline)) > 0:
            return seconds
    message = "must be a number of seconds, above 0"
    raise Refused.of(422, "value_error", message, "header", wire.DEADLINE_HEADER)


def _media_range(text: bytes) -> tuple[str, float]:
    """A media type and its weight: `application/json; q=0.5`."""
    name, _, parameters = text.decode("latin-1").lower().replace(" ", "").partition(";")
    try:
        return name, float(parameters.partition("q=")[2].partition(";")[0])
    except ValueError:
        return name, 1.0
