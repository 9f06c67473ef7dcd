"""uvicorn's HTTP/1.1 connection, with the bounds that it lacks and fewer system calls.

This leans on the internals of `HttpToolsProtocol`, so pyproject.toml caps uvicorn's version.
"""

import asyncio
import socket
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from gapweight.service.process.gathering import GatheringTransport

HEAD_BYTES = 65_536
"""A request whose line and headers are still arriving after this many bytes is refused."""
_PIPELINED = 128  # Requests sent ahead of their replies, which would otherwise pile up unbounded.
_RESET_POLL = 0.05  # Seconds.


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._direct = transport
        self._gathering = GatheringTransport(transport, self.loop, self._client_is_sending)
        self.transport = cast(asyncio.Transport, self._gathering)
        self._head_bytes = 0
        self._watch(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._gathering.lingering:
            return
        scope = self.scope
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            return self.send_400_response("Invalid HTTP request.")
        except httptools.HttpParserUpgrade as upgrade:
            return self._decline_upgrade(data[upgrade.args[0] :])
        if len(self.pipeline) > _PIPELINED:
            self.transport.close()
        elif self.scope is not scope or (self.cycle and self.cycle.scope is scope):
            self._head_bytes = 0
        else:
            self._head_bytes += len(data)
            if self._head_bytes > HEAD_BYTES:
                self.send_400_response(f"The headers are over the limit of {HEAD_BYTES:,} bytes.")

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client that has sent all it will may still be reading, and is owed its reply.

        One that has left looks the same until it is sent a byte, which it answers with a reset.
        """
        if self._client_is_sending():  # Its last request is cut short.
            self._gathering.flush()
            return False
        self.shutdown()  # Closes now, or after the last reply.
        if self.transport.is_closing():
            return False
        if not (self.pipeline or self.cycle.response_started):
            self._gathering.send_ahead(b"H")  # Of "HTTP/1.1".
            self._abort_if_reset()
        return True

    def on_response_complete(self) -> None:
        """Starts no keep-alive timer, as `_watch` does that job without one for each request."""
        if self.pipeline:
            super().on_response_complete()
        elif self.flow.read_paused and not self.transport.is_closing():
            self.flow.resume_reading()

    def _client_is_sending(self) -> bool:
        cycle = self.cycle
        is_whole = cycle is not None and cycle.scope is self.scope and not cycle.more_body
        return self.scope is not None and not is_whole

    def _abort_if_reset(self) -> None:
        if self.transport.is_closing():
            return
        if self._direct.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self._direct.abort()
        else:
            self.loop.call_later(_RESET_POLL, self._abort_if_reset)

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
            self._direct.abort()
        else:
            self._watchdog = self.loop.call_later(self.timeout_keep_alive, self._watch, now)
