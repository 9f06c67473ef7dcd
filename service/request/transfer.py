"""Bodies in and replies out, with a bound on their size, their time and the memory they hold."""

import asyncio
import io

from starlette.types import Message, Receive, Send

from gapweight.service.request.refusals import Refused, client_left
from gapweight.service.request.timeouts import SharedTimeout
from gapweight.service.settings import Settings
from gapweight.service.telemetry import metrics

UNCOUNTED = 65_536
"""A body this small is no larger than a connection's own buffer, and does not count as held."""
_PIECE = 262_144


class TransferLimits:
    """A worker's limits, and the bytes it holds for uploads, queued requests and unread replies."""

    def __init__(self, settings: Settings) -> None:
        self.max_body, self.max_held, self._held = settings.max_body, settings.max_held, 0
        self.timeout = SharedTimeout(settings.transfer_timeout)

    def require(self, size: int) -> None:
        """Refuse unless `size` more bytes could be held."""
        if self._held + size > self.max_held:
            message = f"the service holds its limit of {self.max_held:,.0f} bytes; retry shortly"
            raise Refused.of(503, "memory_full", message)

    def add_held(self, size: int) -> None:
        self._held += size
        metrics.HELD.set(self._held)

    def body_too_large(self) -> Refused:
        message = f"is over the body limit of {self.max_body:,.0f} bytes"
        return Refused.of(413, "body_too_large", message)


class Transfer:
    """One request's connection, and its share of the bytes held. `hold(0)` gives that back."""

    __slots__ = ("_held", "_limits", "_receive", "_send")

    def __init__(self, receive: Receive, send: Send, limits: TransferLimits) -> None:
        self._receive, self._send, self._limits, self._held = receive, send, limits, 0

    def hold(self, size: int) -> None:
        if size != self._held:
            self._limits.add_held(size - self._held)
            self._held = size

    def reserve(self, size: int) -> None:
        """Hold `size` bytes in all, or refuse if that would pass the limit."""
        self._limits.require(size - self._held)
        self.hold(size)

    async def read(self, declared: int) -> bytes:
        """The body. Bytes are held as they arrive, so a mere claim of a length holds none."""
        limits = self._limits
        if declared > limits.max_body:
            raise limits.body_too_large()
        if declared > UNCOUNTED:
            limits.require(declared)
        task = limits.timeout.start()
        try:
            try:
                first = await self._receive()
                piece = self._piece(first, 0)
                return await self._rest(piece) if first.get("more_body") else piece
            finally:
                limits.timeout.stop(task)
        except TimeoutError:
            message = f"did not arrive within the limit of {limits.timeout.seconds:g} s"
            raise Refused.of(408, "upload_timeout", message) from None

    async def closed(self) -> None:
        """Return once the client has gone away."""
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def write(self, status: int, headers: list[tuple[bytes, bytes]], reply: bytes) -> None:
        """Send the reply. A large one goes as fast as the client reads, until the timeout."""
        headers.append((b"content-length", b"%d" % len(reply)))
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        if len(reply) <= _PIECE:
            return await self._send({"type": "http.response.body", "body": reply})
        self.hold(len(reply))
        try:
            async with asyncio.timeout(self._limits.timeout.seconds):
                for start in range(0, len(reply), _PIECE):
                    piece, more = reply[start : start + _PIECE], start + _PIECE < len(reply)
                    await self._send(
                        {"type": "http.response.body", "body": piece, "more_body": more}
                    )
        except TimeoutError:  # The server closes a connection whose reply is left unfinished.
            metrics.REFUSALS.labels("download_timeout").inc()

    async def _rest(self, first: bytes) -> bytes:
        body = io.BytesIO()  # It grows in place, and gives up its bytes without a copy.
        body.write(first)
        while True:
            message = await self._receive()
            body.write(self._piece(message, body.tell()))
            if not message.get("more_body"):
                return body.getvalue()

    def _piece(self, message: Message, before: int) -> bytes:
        """The bytes of `message`, if the limits allow them after the `before` that have come."""
        if message["type"] == "http.disconnect":
            raise client_left()
        piece: bytes = message.get("body", b"")
        size = before + len(piece)
        if size > self._limits.max_body:
            raise self._limits.body_too_large()
        if size > UNCOUNTED:
            self.reserve(size)
        return piece
