"""uvicorn's HTTP/1.1 connection, with the bounds that it lacks and fewer system calls.

This leans on the internals of `HttpToolsProtocol`, so pyproject.toml caps uvicorn's version.
"""

import asyncio
from contextlib import suppress
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from gapweight.service.request.refusals import Refusal
from gapweight.service.request.transfer import ARRIVED, SINK, Headers

HEAD_BYTES = 65_536
"""A request whose line and headers are still arriving after this many bytes is refused."""
_PIPELINED = 128  # Requests sent ahead of their replies, which would otherwise pile up unbounded.
_GATHERED = 16_384
_LINGER = 5  # Seconds.


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._outlet = _Outlet(transport, self.loop)
        self.transport = cast(asyncio.Transport, self._outlet)
        self._head_bytes = 0
        self._watch(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._outlet.is_closing():
            return
        scope, self._outlet.mid_request = self.scope, True
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            return self.send_400_response("Invalid HTTP request.")
        except httptools.HttpParserUpgrade as upgrade:
            return self._decline_upgrade(data[upgrade.args[0] :])
        self._outlet.mid_request = ARRIVED not in (self.scope or ())
        if len(self.pipeline) > _PIPELINED:
            self.transport.close()
        elif self.scope is not scope or (self.cycle and self.cycle.scope is scope):
            self._head_bytes = 0
        else:
            self._head_bytes += len(data)
            if self._head_bytes > HEAD_BYTES:
                self.send_400_response(f"The headers are over the limit of {HEAD_BYTES:,} bytes.")

    def on_body(self, body: bytes) -> None:
        """Hand a piece straight to its reader, which saves two copies and a turn of the loop."""
        if SINK in self.scope and not self.cycle.body:
            with suppress(Refusal):  # The reader meets it again when the piece comes the usual way.
                self.scope[SINK](body)  # type: ignore[literal-required]
                return
        super().on_body(body)

    def on_message_complete(self) -> None:
        self.scope[ARRIVED] = self._reply_at_once  # type: ignore[literal-required]
        super().on_message_complete()

    def on_response_complete(self) -> None:
        """Starts no keep-alive timer, as `_watch` does that job without one for each request."""
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()

    def _reply_at_once(self, status: int, headers: Headers, body: bytes) -> bool:
        """Write a whole reply of our own, unchecked. False where it has to go the usual way."""
        cycle = self.cycle
        if self.pipeline or self.flow.write_paused or not cycle.keep_alive:
            return False
        cycle.response_started = cycle.response_complete = True
        lines = [b"%b: %b\r\n" % header for header in cycle.default_headers + headers]
        self._outlet.write(b"".join([STATUS_LINE[status], *lines, b"\r\n", body]))
        self.on_response_complete()
        return True

    def _should_upgrade(self) -> bool:
        """True keeps uvicorn from starting the request, which `_decline_upgrade` does instead."""
        return True

    def _decline_upgrade(self, rest: bytes) -> None:
        """Read the request again without `Upgrade`, for which the parser would skip its body.

        Java's HttpClient and `curl --http2` offer HTTP/2 in this way with every first request.
        """
        kept = [name + b": " + value for name, value in self.headers if name != b"upgrade"]
        if len(kept) == len(self.headers):  # CONNECT.
            return self.send_400_response("Invalid HTTP request.")
        line = b"%s %s HTTP/1.1" % (self.parser.get_method(), self.url)
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"\r\n".join([line, *kept, b"", rest]))

    def _watch(self, before: object) -> None:
        """Drop a connection that has gone a whole period with no request being served.

        That covers one that is idle, one that trickles its headers, and one that never reads.
        """
        served = self.cycle and not (self.cycle.response_complete or self.transport.is_closing())
        now = None if served else (self.cycle,)
        if now is not None and now == before:
            self.transport.abort()
        else:
            self._watchdog = self.loop.call_later(self.timeout_keep_alive, self._watch, now)


class _Outlet:
    """A transport that sends small writes together, once the loop has served what is ready.

    A reply's head and body then take one system call and one packet, where they took two.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self._pending = transport, loop, b""
        self.mid_request = self._lingering = False

    def is_closing(self) -> bool:
        return self._lingering or self._transport.is_closing()

    def write(self, data: bytes) -> None:
        if len(self._pending) + len(data) > _GATHERED:
            self._flush()
        if not self._pending:
            self._loop.call_soon(self._flush)
        self._pending += data
        if len(data) > _GATHERED:  # At once, so that the transport can push back.
            self._flush()

    def close(self) -> None:
        """A client that is still sending gets time to finish, or a reset would lose its reply."""
        self._flush()
        if not self.mid_request:
            self._transport.close()
        elif not self.is_closing():
            self._lingering = True
            self._transport.write_eof()
            self._transport.resume_reading()
            self._loop.call_later(_LINGER, self._transport.close)

    def _flush(self) -> None:
        if self._pending and not self.is_closing():
            self._transport.write(self._pending)
        self._pending = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
