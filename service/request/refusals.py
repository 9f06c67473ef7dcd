"""Every way in which a request ends without an answer, in one form."""

import traceback
from typing import Self

from gapweight import DeadlineExceeded
from gapweight.schemas.errors import Fault, InvalidRequest, MalformedBody
from gapweight.service.telemetry import logs

CLIENT_LEFT = 499
"""Only logs and metrics see this status. It is the one that nginx uses."""

_HEADERS = {
    401: [(b"www-authenticate", b"Bearer")],
    408: [(b"connection", b"close")],
    415: [(b"accept-encoding", b"identity")],
    503: [(b"retry-after", b"1")],
}


class Refused(Exception):
    """A status and its faults. The first fault's type is the reason in logs and metrics."""

    def __init__(self, status: int, detail: list[Fault]) -> None:
        self.status, self.detail = status, detail
        self.reason = detail[0]["type"]
        self.headers = _HEADERS.get(status, [])

    @classmethod
    def of(cls, status: int, reason: str, message: str, *loc: str) -> Self:
        return cls(status, [{"loc": list(loc or ["body"]), "msg": message, "type": reason}])


def client_left() -> Refused:
    return Refused.of(CLIENT_LEFT, "client_left", "the client closed the connection")


def refused_for(error: Exception, deadline: float) -> Refused:
    """What to tell the caller about `error`. One that nothing expected is also logged."""
    # Its frames hold the body and the model, in cycles that would wait for the collector.
    traceback.clear_frames(error.__traceback__)
    if isinstance(error, Refused):
        return Refused(error.status, error.detail)  # A copy, with no traceback.
    if isinstance(error, InvalidRequest):
        return Refused(400 if isinstance(error, MalformedBody) else 422, error.detail)
    if isinstance(error, DeadlineExceeded):
        message = f"the deadline of {deadline:g} s passed; send a smaller model"
        return Refused.of(504, "deadline_exceeded", message)
    logs.failure("request failed", error)
    if isinstance(error, MemoryError):
        return Refused.of(503, "out_of_memory", "the service ran out of memory; retry shortly")
    return Refused.of(500, "internal_error", "the service failed; its log says where")
