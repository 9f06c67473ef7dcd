"""Bodies in and replies out, with a bound on their size, their time and the memory they hold."""

import asyncio
import io

from starlette.types import Message, Receive, Scope, Send

from gapweight.service.request.refusals import Refusal, client_left
from gapweight.service.settings import Settings
from gapweight.service.telemetry import metrics

Headers = list[tuple[bytes, bytes]]

UNCOUNTED = 65_536
"""A body this small is no larger than a connection's own buffer, and never waits for room."""
ARRIVED = "gapweight.arrived"
"""In a request's scope once `Connection` has its whole body: a quicker way to send the reply."""
SINK = "gapweight.sink"
"""In a request's scope while its body is wanted: a call that takes the next piece, or refuses."""
_PIECE = 262_144


class Room:
    """The bytes that a worker holds for uploads, queued requests and unread replies."""

    def __init__(self, limit: float) -> None:
        self.limit, self.used = limit, 0

    def require(self, size: int) -> None:
        if self.used + size > self.limit:
            message = f"the service holds its limit of {self.limit:,.0f} bytes; retry shortly"
            raise Refusal.of(503, "memory_full", message)

    def change(self, size: int) -> None:
        self.used += size
        metrics.HELD.set(self.used)


class Transfer:
    """One request's connection, and its share of the room. `hold(0)` gives that back."""

    __slots__ = ("_body", "_held", "_receive", "_room", "_scope", "_send", "_settings")

    def __init__(
        self, scope: Scope, receive: Receive, send: Send, room: Room, settings: Settings
    ) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._room, self._settings, self._held = room, settings, 0

    def hold(self, size: int) -> None:
        if size != self._held:
            self._room.change(size - self._held)
            self._held = size

    def reserve(self, size: int) -> None:
        """Hold `size` bytes in all, or refuse if there is no room for them."""
        self._room.require(size - self._held)
        self.hold(size)

    async def read(self, declared: int) -> bytes:
        """The body. Room is taken as bytes arrive, so a mere claim of a length holds none."""
        self._check_size(declared)
        if declared > UNCOUNTED:
            self._room.require(declared)
        elif declared and ARRIVED in self._scope:  # It is one piece, and needs no timer.
            return _piece(await self._receive())
        try:
            async with asyncio.timeout(self._settings.transfer_timeout):
                return await self._read_pieces()
        except TimeoutError:
            message = f"did not arrive within the limit of {self._settings.transfer_timeout:g} s"
            raise Refusal.of(408, "upload_timeout", message) from None

    async def closed(self) -> None:
        """Return once the client has gone away."""
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def write(self, status: int, headers: Headers, reply: bytes) -> None:
        """Send the reply. A large one goes as fast as the client reads, until the timeout."""
        headers.append((b"content-length", b"%d" % len(reply)))
        at_once = len(reply) <= _PIECE and self._scope.get(ARRIVED)
        if at_once and at_once(status, headers, reply):
            return
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        if len(reply) <= _PIECE:
            return await self._send({"type": "http.response.body", "body": reply})
        self.hold(len(reply))
        try:
            async with asyncio.timeout(self._settings.transfer_timeout):
                for start in range(0, len(reply), _PIECE):
                    piece, more = reply[start : start + _PIECE], start + _PIECE < len(reply)
                    await self._send(
                        {"type": "http.response.body", "body": piece, "more_body": more}
                    )
        except TimeoutError:  # The server closes a connection whose reply is left unfinished.
            metrics.REFUSALS.labels("download_timeout").inc()

    async def _read_pieces(self) -> bytes:
        self._body = io.BytesIO()  # It grows in place, and gives up its bytes without a copy.
        self._scope[SINK] = self._take
        try:
            while True:
                message = await self._receive()
                self._take(_piece(message))
                if not message.get("more_body"):
                    return self._body.getvalue()
        finally:
            del self._scope[SINK], self._body

    def _take(self, piece: bytes) -> None:
        size = self._body.tell() + len(piece)
        self._check_size(size)
        if size > UNCOUNTED:
            self.reserve(size)
        self._body.write(piece)

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_body:
            message = f"is over the body limit of {self._settings.max_body:,.0f} bytes"
            raise Refusal.of(413, "body_too_large", message)


def _piece(message: Message) -> bytes:
    if message["type"] == "http.disconnect":
        raise client_left()
    piece: bytes = message.get("body", b"")
    return piece
